//! Admitting a column to a face, and removing one.

use pulp::Simd;

use super::{ANCHORS, Face, GRAM_PIVOT, OPTIMUM, SCRATCH, project_out};
use crate::linalg::matrix::LANES;
use crate::linalg::simd::{add_scaled_with, combine_with, dot_with, lanes_mut};
use crate::solver::active_set::ROUNDING;
use crate::solver::problem::Problem;

/// For `Vectors`, a column is dependent when its squared distance from the face's span is below
/// this, relative to its own square.
const VECTOR_PIVOT: f64 = 1e-24;

/// What a column would do for the face.
pub(in crate::solver) struct Proposal {
    pub is_independent: bool,
    pub descends: bool,
    /// The weight up to which a dependent column is sure to lower the objective.
    pub linear_range: f64,
}

impl Face {
    /// Orthogonalises `column` against the face, into the spare row of the basis.
    #[inline(always)]
    pub fn propose<S: Simd>(&mut self, simd: S, problem: &Problem, column: usize) -> Proposal {
        let width = self.image_width;
        let used = self.used();
        let position = self.passive.len();
        let anchor_position = self.anchor_position(problem, column);
        let (directions, new) = self.basis.split_at_row(self.rank);
        let new = &mut new[..used];

        // The direction starts as the column less its anchor.
        problem.write_image::<S>(column, &mut new[..width]);
        for (index, weight) in new[width..].iter_mut().enumerate() {
            let is_column = i8::from(index == position);
            let is_anchor = i8::from(Some(index) == anchor_position);
            *weight = f64::from(is_column - is_anchor);
        }
        if let Some(simplex) = problem.simplex_of(column) {
            add_scaled_with(simd, &mut new[..width], -1.0, self.points.row(ANCHORS + simplex));
        }

        let optimum = self.points.row(OPTIMUM);
        let least_pivot;
        let least_slope;
        if let Some(vectors) = problem.vectors() {
            let square = dot_with(simd, &new[..width], &new[..width]);
            // Twice is enough to be orthogonal to working precision.
            for _ in 0..2 {
                project_out(simd, new, width, directions.clone(), &mut self.factors);
            }
            self.pivot = dot_with(simd, &new[..width], &new[..width]);
            self.slope = dot_with(simd, &new[..width], optimum);
            let spans_all = self.rank >= vectors.columns();
            least_pivot = if spans_all { f64::INFINITY } else { VECTOR_PIVOT * square };
            least_slope = ROUNDING * self.size * self.pivot.sqrt();
        } else {
            problem.zero_at_anchors(&self.anchors, new);
            combine_with(simd, new, directions.map(|direction| (-direction[column], direction)));
            self.pivot = new[column];
            self.slope = optimum[column];
            least_pivot = GRAM_PIVOT * dot_with(simd, &new[width..], &new[width..]);
            least_slope = 0.0;
        }
        Proposal {
            is_independent: self.pivot > least_pivot,
            descends: self.slope < -least_slope,
            linear_range: -self.slope / least_pivot,
        }
    }

    /// Adds the column last proposed, which is independent, and moves to the new optimum.
    #[inline(always)]
    pub fn admit<S: Simd>(&mut self, simd: S, problem: &Problem, column: usize) {
        let used = self.used();
        let new = &mut self.basis.row_mut(self.rank)[..used];
        let optimum = &mut self.points.row_mut(OPTIMUM)[..used];
        add_scaled_with(simd, optimum, -self.slope / self.pivot, new);
        if problem.has_gram() {
            self.outsiders.update_distances(simd, -1.0 / self.pivot, new);
        }
        let unit = simd.splat_f64s(1.0 / self.pivot.sqrt());
        for value in lanes_mut::<S>(new) {
            *value = simd.mul_f64s(*value, unit);
        }
        self.rank += 1;
        self.passive.push(column);
        self.outsiders.close(column);

        if self.passive.len().is_multiple_of(LANES) {
            // The part of each row in use has grown by a register.
            let fresh = used..used + LANES;
            self.points.row_mut(OPTIMUM)[fresh.clone()].fill(0.0);
            for row in 0..self.rank {
                self.basis.row_mut(row)[fresh.clone()].fill(0.0);
            }
        }
    }

    /// Drops the member at `position`, whose place the last member takes, and moves to the optimum
    /// of what is left.
    ///
    /// A Householder reflection turns the last direction into the only one that uses the member.
    #[inline(always)]
    pub fn remove<S: Simd>(&mut self, simd: S, problem: &Problem, position: usize) {
        let column = self.passive[position];
        // The outsiders' distances must be measured from an anchor that stays.
        if let Some(simplex) = self.anchors.iter().position(|&anchor| anchor == column) {
            self.move_anchor::<S>(problem, simplex);
        }
        let used = self.used();
        let last = self.rank - 1;
        // Where a row holds the weights of the member that leaves, and of the last member.
        let leaving = self.image_width + position;
        let moving = self.image_width + self.passive.len() - 1;
        let (optimum, reflector) = self.points.two_rows_mut(OPTIMUM, SCRATCH);
        let optimum = &mut optimum[..used];
        let reflector = &mut reflector[..used];

        // This is the direction in the face that is orthogonal to all that is left of it.
        let (directions, _) = self.basis.split_at_row(self.rank);
        reflector.fill(0.0);
        combine_with(simd, reflector, directions.map(|direction| (direction[leaving], direction)));
        let squared_length = reflector[leaving];
        add_scaled_with(simd, optimum, -optimum[leaving] / squared_length, reflector);
        if problem.has_gram() {
            self.outsiders.update_distances(simd, 1.0 / squared_length, reflector);
        }

        let dropped = self.basis.row(last);
        let signed_length = squared_length.sqrt().copysign(dropped[leaving]);
        let factor = -1.0 / (squared_length + signed_length * dropped[leaving]);
        add_scaled_with(simd, reflector, signed_length, dropped);
        for direction in self.basis.padded_rows_mut().take(last) {
            let share = factor * direction[leaving];
            add_scaled_with(simd, &mut direction[..used], share, reflector);
            direction[leaving] = direction[moving];
            direction[moving] = 0.0;
        }
        optimum[leaving] = optimum[moving];
        optimum[moving] = 0.0;

        self.rank = last;
        self.passive.swap_remove(position);
        self.outsiders.open(column);
    }

    /// Makes another of a simplex's members its anchor.
    #[inline(always)]
    fn move_anchor<S: Simd>(&mut self, problem: &Problem, simplex: usize) {
        let columns = problem.columns_of(simplex);
        let is_other =
            |member: &&usize| columns.contains(member) && **member != self.anchors[simplex];
        let Some(&anchor) = self.passive.iter().find(is_other) else { return };
        self.anchors[simplex] = anchor;
        let image = &mut self.points.row_mut(ANCHORS + simplex)[..self.image_width];
        problem.write_image::<S>(anchor, image);
        if problem.has_gram() {
            problem.zero_at_anchors(&self.anchors, self.points.row_mut(OPTIMUM));
            for direction in self.basis.padded_rows_mut().take(self.rank) {
                problem.zero_at_anchors(&self.anchors, direction);
            }
        }
    }
}
