//! The factorisation of the passive set, updated as columns enter and leave.
//!
//! The face is held as an orthonormal basis of its directions. A vector `v = Σ wⱼ aⱼ` is stored as
//! one row `[image | w]`, where the image is `v` itself or, with a Gram matrix, its inner product
//! with every column. The optimum is stored alike, with the image of its residual: the gradient.
//! Every update is then a sum of rows, with no triangular solve and its chain of latencies.
//!
//! In a simplex, directions start at one member, the anchor, so their weights sum to zero, and
//! inner products are levelled to be zero at the anchor.

use pulp::Simd;

use super::active_set::{Member, ROUNDING};
use super::problem::Problem;
use crate::Result;
use crate::linalg::matrix::{LANES, Matrix, multiply, padded};
use crate::linalg::simd::{
    Tagger, add_scaled_with, combine_with, dot_with, lanes, lanes_mut, untag,
};

/// A column is dependent when its squared distance from the face's span is below these, relative
/// to the squared weights that cancel (with a Gram matrix) or to its own square.
const GRAM_PIVOT: f64 = 1e-12;
const VECTOR_PIVOT: f64 = 1e-24;
/// A sum of weights that is off by less than this can wait for the end of the solve.
const DRIFT: f64 = 1e-13;
/// Added to the gradient of the columns that may not enter.
const CLOSED: f64 = 1e300;

// The rows of `Face::per_column`.
const BARRIER: usize = 0;
/// The squared distance of each column from the face's span.
const ALTITUDE: usize = 1;
/// For `Vectors`, whose image is not the gradient.
const GRADIENT: usize = 2;

// The rows of `Face::points`.
const OPTIMUM: usize = 0;
/// After one row of scratch, the image of each simplex's anchor.
const ANCHORS: usize = 2;

/// What a column would do for the face.
pub(super) struct Proposal {
    pub independent: bool,
    pub descends: bool,
    /// The weight up to which a dependent column is sure to lower the objective.
    pub linear_range: f64,
}

#[derive(Default)]
pub(super) struct Face {
    passive: Vec<usize>,
    anchors: Vec<usize>,
    /// One row a direction, and then the direction last proposed.
    basis: Matrix,
    rank: usize,
    /// Scratch for `carry_over`.
    old_basis: Matrix,
    member_images: Matrix,
    points: Matrix,
    per_column: Matrix,
    image_width: usize,
    factors: Vec<f64>,
    /// Of the direction last proposed: its squared length, and the objective's slope along it.
    pivot: f64,
    slope: f64,
    /// For `Vectors`: the sum of the lengths of the residual's terms.
    size: f64,
}

impl Face {
    pub fn capacity(&self) -> usize {
        self.basis.capacity() + self.old_basis.capacity()
    }

    #[inline(always)]
    pub fn passive_set(&self) -> &[usize] {
        &self.passive
    }

    #[inline(always)]
    pub fn contains(&self, column: usize) -> bool {
        self.per_column.row(BARRIER)[column] > 0.0
    }

    #[inline(always)]
    pub fn set_open(&mut self, column: usize, open: bool) {
        self.per_column.row_mut(BARRIER)[column] = if open { 0.0 } else { CLOSED };
    }

    /// The weights of the face's optimum, which may be negative.
    #[inline(always)]
    pub fn weights(&self) -> &[f64] {
        &self.points.row(OPTIMUM)[self.image_width..][..self.passive.len()]
    }

    #[inline(always)]
    pub fn image(&self) -> &[f64] {
        &self.points.row(OPTIMUM)[..self.image_width]
    }

    /// How the members' weights change along the direction last proposed.
    #[inline(always)]
    pub fn proposed_weights(&self) -> &[f64] {
        &self.basis.row(self.rank)[self.image_width..][..self.passive.len()]
    }

    #[inline(always)]
    pub fn anchor_position(&self, problem: &Problem, column: usize) -> Option<usize> {
        let anchor = self.anchors[problem.simplex_of(column)?];
        self.passive.iter().position(|&member| member == anchor)
    }

    /// Whether the member at `position` may leave: a simplex keeps at least one.
    #[inline(always)]
    pub fn can_spare(&self, problem: &Problem, position: usize) -> bool {
        let simplex = problem.simplex_of(self.passive[position]);
        let mates = self.passive.iter().filter(|&&member| problem.simplex_of(member) == simplex);
        simplex.is_none() || mates.count() > 1
    }

    /// For `Vectors`: the length beside which gradients count. In a hull, a sample far from the
    /// face must not blunt the search among the near ones.
    #[inline(always)]
    pub fn reach(&self, problem: &Problem) -> f64 {
        if problem.simplices.is_empty() { 1.0 } else { self.size.min(1.0) }
    }

    /// The part of a row in use. Weights past the passive set are zero up to its end.
    #[inline(always)]
    fn used(&self) -> usize {
        self.image_width + padded(self.passive.len() + 1)
    }

    /// Becomes the origin of a cone, or the vertex of the heaviest starting member of each simplex.
    #[inline(always)]
    pub fn reset<S: Simd>(&mut self, simd: S, problem: &Problem, start: &[Member]) -> Result<()> {
        self.reserve(problem)?;
        self.rank = 0;
        self.anchors.clear();
        for simplex in 0..problem.simplices.len() {
            let members =
                start.iter().filter(|member| problem.simplex_of(member.0) == Some(simplex));
            let heaviest = members.max_by(|left, right| left.1.total_cmp(&right.1));
            self.anchors
                .push(heaviest.map_or(problem.columns_of(simplex).start, |member| member.0));
        }
        self.passive.clone_from(&self.anchors);
        self.describe_columns::<S>(problem);
        self.go_to_anchors(simd, problem);
        Ok(())
    }

    #[inline(always)]
    fn reserve(&mut self, problem: &Problem) -> Result<()> {
        let count = problem.count();
        let dimension = problem.vectors().map_or(count, Matrix::columns);
        self.image_width = padded(dimension);
        let row_length = self.image_width + padded(count + 1);
        self.basis.reserve(count.min(dimension) + 1, row_length)?;
        self.points.reserve(ANCHORS + problem.simplices.len(), row_length)?;
        self.per_column.reserve(GRADIENT + 1, count)
    }

    /// Closes the members, loads the anchors, and measures each column from its anchor.
    #[inline(always)]
    fn describe_columns<S: Simd>(&mut self, problem: &Problem) {
        let count = problem.count();
        let barriers = self.per_column.padded_mut(BARRIER);
        for (column, barrier) in barriers.iter_mut().enumerate() {
            *barrier = if column < count { 0.0 } else { CLOSED };
        }
        for &member in &self.passive {
            barriers[member] = CLOSED;
        }
        let altitudes = self.per_column.padded_mut(ALTITUDE);
        // The columns of a cone have unit length, or else are zero and never enter.
        altitudes.fill(1.0);
        for (simplex, &anchor) in self.anchors.iter().enumerate() {
            let image = self.points.row_mut(ANCHORS + simplex);
            problem.write_image::<S>(anchor, &mut image[..self.image_width]);
            if problem.vectors().is_none() {
                for column in problem.columns_of(simplex) {
                    altitudes[column] =
                        problem.squared_length(column) + image[anchor] - 2.0 * image[column];
                }
            }
        }
    }

    /// Puts the optimum where only the anchors have weight: for a cone, at the origin.
    #[inline(always)]
    fn go_to_anchors<S: Simd>(&mut self, simd: S, problem: &Problem) {
        let (width, used) = (self.image_width, self.used());
        let mut rows = self.points.padded_rows_mut();
        let Some(optimum) = rows.next() else { return };
        let (image, weights) = optimum[..used].split_at_mut(width);
        let (whole, rest) = S::as_simd_f64s(problem.target);
        let mut registers = lanes_mut::<S>(image).iter_mut();
        for (&value, out) in whole.iter().zip(&mut registers) {
            *out = simd.neg_f64s(value);
        }
        for (index, out) in registers.enumerate() {
            *out = simd.neg_f64s(simd.partial_load_f64s(if index == 0 { rest } else { &[] }));
        }
        weights.fill(0.0);
        for (anchor, anchor_image) in self.anchors.iter().zip(rows.skip(ANCHORS - 1)) {
            add_scaled_with(simd, image, 1.0, anchor_image);
            for (weight, member) in weights.iter_mut().zip(&self.passive) {
                *weight += f64::from(u8::from(member == anchor));
            }
        }
        if problem.vectors().is_none() {
            problem.level(&self.anchors, image);
        }
    }

    /// With a Gram matrix: finds the optimum of the face for the problem's target.
    #[inline(always)]
    pub fn retarget<S: Simd>(&mut self, simd: S, problem: &Problem) {
        let (width, used) = (self.image_width, self.used());
        self.go_to_anchors(simd, problem);
        let mut rows = self.points.padded_rows_mut();
        let (Some(optimum), Some(slopes)) = (rows.next(), rows.next()) else { return };
        let slopes = &mut slopes[width..used];
        slopes.fill(0.0);
        for (slope, &member) in slopes.iter_mut().zip(&self.passive) {
            *slope = optimum[member];
        }
        let (directions, _) = self.basis.split_at_row(self.rank);
        self.factors.clear();
        for direction in directions.clone() {
            self.factors.push(-dot_with(simd, &direction[width..], slopes));
        }
        combine_with(simd, &mut optimum[..used], self.factors.iter().copied().zip(directions));
    }

    /// With a Gram matrix: carries the face over to a problem whose first columns are its members,
    /// in order. Only the directions' inner products with the new columns are worked out.
    #[inline(always)]
    pub fn carry_over<S: Simd>(&mut self, simd: S, problem: &Problem) -> Result<()> {
        let (members, old_width) = (self.passive.len(), self.image_width);
        std::mem::swap(&mut self.basis, &mut self.old_basis);
        self.reserve(problem)?;
        let (width, used) = (self.image_width, self.used());
        for anchor in &mut self.anchors {
            *anchor = self.passive.iter().position(|member| member == anchor).unwrap_or(0);
        }
        self.member_images.reserve(members, width)?;
        for (member, image) in self.member_images.padded_rows_mut().enumerate() {
            problem.write_image::<S>(member, image);
            problem.level(&self.anchors, image);
        }
        for (row, direction) in self.basis.padded_rows_mut().take(self.rank).enumerate() {
            let old = self.old_basis.row(row);
            for (product, &member) in direction.iter_mut().zip(&self.passive) {
                *product = old[member];
            }
            direction[width..used].copy_from_slice(&old[old_width..][..used - width]);
        }
        multiply(
            self.basis.view_mut().submatrix_mut(0, members, self.rank, width - members),
            self.old_basis.view().submatrix(0, old_width, self.rank, members),
            self.member_images.view().subcols(members, width - members),
        );
        self.passive.iter_mut().enumerate().for_each(|(position, member)| *member = position);
        self.describe_columns::<S>(problem);
        for row in 0..self.rank {
            add_squares(simd, self.per_column.padded_mut(ALTITUDE), -1.0, self.basis.row(row));
        }
        Ok(())
    }

    /// Makes the optimum's simplices sum to one again, from which rounding lets them drift.
    ///
    /// A target `L` times farther than the columns are long gives weights of about `L`, so a sum is
    /// off by `ε L` and may even be negative. The weight of largest size takes up the difference,
    /// which costs it the fewest digits. A simplex's last member gets exactly 1, and so never
    /// leaves.
    #[inline(always)]
    pub fn balance(&mut self, problem: &Problem) {
        let weights = &mut self.points.row_mut(OPTIMUM)[self.image_width..];
        for simplex in 0..self.anchors.len() {
            let columns = problem.columns_of(simplex);
            let positions =
                (0..self.passive.len()).filter(|&at| columns.contains(&self.passive[at]));
            // The bits of a magnitude are in its order, and integers compare without branches.
            let largest = positions.clone().max_by_key(|&at| weights[at].abs().to_bits());
            let Some(largest) = largest else { continue };
            weights[largest] = 0.0;
            weights[largest] = 1.0 - positions.map(|position| weights[position]).sum::<f64>();
        }
    }

    /// Balances only if the weights have drifted by more than a solve near the columns lets them.
    #[inline(always)]
    pub fn balance_if_drifted(&mut self, problem: &Problem) {
        let has_drifted = match self.anchors.len() {
            0 => false,
            1 => (self.weights().iter().sum::<f64>() - 1.0).abs() > DRIFT,
            _ => true,
        };
        if has_drifted {
            self.balance(problem);
        }
    }

    /// For `Vectors`: one step of iterative refinement of the optimum, from its true residual.
    #[inline(always)]
    pub fn refine<S: Simd>(&mut self, simd: S, problem: &Problem) {
        let Some(vectors) = problem.vectors() else { return };
        self.balance(problem);
        let (width, used) = (self.image_width, self.used());
        let optimum = &mut self.points.row_mut(OPTIMUM)[..used];
        let (residual, weights) = optimum.split_at_mut(width);
        residual.iter_mut().zip(problem.target).for_each(|(out, value)| *out = -value);
        let target_length = dot_with(simd, residual, residual).sqrt();
        let members = self.passive.iter().map(|&member| vectors.padded(member));
        self.size = target_length;
        for (weight, member) in weights.iter().zip(members.clone()) {
            self.size += weight.abs() * dot_with(simd, member, member).sqrt();
        }
        combine_with(simd, residual, weights.iter().copied().zip(members));
        let (directions, _) = self.basis.split_at_row(self.rank);
        project_out(simd, optimum, width, directions, &mut self.factors);
    }

    /// The open column that promises the largest fall in the objective, if any does.
    #[inline(always)]
    pub fn best_column<S: Simd>(&mut self, simd: S, problem: &Problem) -> Option<usize> {
        let mut gradient = &self.points.row(OPTIMUM)[..self.image_width];
        let mut threshold = problem.threshold;
        if let Some(vectors) = problem.vectors() {
            let residual_length = dot_with(simd, gradient, gradient).sqrt();
            if residual_length <= ROUNDING * self.size {
                return None;
            }
            threshold *= residual_length * self.reach(problem);
            let products = self.per_column.padded_mut(GRADIENT);
            products.fill(0.0);
            for (column, product) in products.iter_mut().enumerate().take(vectors.rows()) {
                *product = dot_with(simd, vectors.padded(column), gradient);
            }
            problem.level(&self.anchors, products);
            gradient = self.per_column.padded(GRADIENT);
        }
        let (zero, floor) = (simd.splat_f64s(0.0), simd.splat_f64s(GRAM_PIVOT));
        let (limit, least) = (simd.splat_f64s(-threshold), simd.splat_f64s(f64::MIN_POSITIVE));
        let barriers = lanes::<S>(self.per_column.padded(BARRIER));
        let altitudes = lanes::<S>(self.per_column.padded(ALTITUDE));
        let (mut tagger, mut best) = (Tagger::new(simd), zero);
        for ((&slope, &barrier), &altitude) in
            lanes::<S>(gradient).iter().zip(barriers).zip(altitudes)
        {
            let descends = simd.less_than_f64s(simd.add_f64s(slope, barrier), limit);
            let step = simd.div_f64s(slope, simd.max_f64s(altitude, floor));
            let fall = tagger.tag(simd.mul_add_e_f64s(slope, step, least));
            best = simd.max_f64s(best, simd.select_f64s(descends, fall, zero));
        }
        let best = simd.reduce_max_f64s(best);
        (best > 0.0).then_some(untag(best).0)
    }

    /// Orthogonalises `column` against the face, into the spare row of the basis.
    #[inline(always)]
    pub fn propose<S: Simd>(&mut self, simd: S, problem: &Problem, column: usize) -> Proposal {
        let (width, used) = (self.image_width, self.used());
        let anchor_position = self.anchor_position(problem, column);
        let (directions, new) = self.basis.split_at_row(self.rank);
        let new = &mut new[..used];
        problem.write_image::<S>(column, &mut new[..width]);
        let (position, weights) = (self.passive.len(), &mut new[width..]);
        for (index, weight) in weights.iter_mut().enumerate() {
            *weight =
                f64::from(i8::from(index == position) - i8::from(Some(index) == anchor_position));
        }
        if let Some(simplex) = problem.simplex_of(column) {
            add_scaled_with(simd, &mut new[..width], -1.0, self.points.row(ANCHORS + simplex));
        }
        let optimum = self.points.row(OPTIMUM);
        let (least_pivot, least_slope);
        if let Some(vectors) = problem.vectors() {
            let square = dot_with(simd, &new[..width], &new[..width]);
            // Twice is enough to be orthogonal to working precision.
            for _ in 0..2 {
                project_out(simd, new, width, directions.clone(), &mut self.factors);
            }
            self.pivot = dot_with(simd, &new[..width], &new[..width]);
            self.slope = dot_with(simd, &new[..width], optimum);
            least_pivot =
                if self.rank < vectors.columns() { VECTOR_PIVOT * square } else { f64::INFINITY };
            least_slope = ROUNDING * self.size * self.pivot.sqrt();
        } else {
            problem.level(&self.anchors, new);
            combine_with(simd, new, directions.map(|direction| (-direction[column], direction)));
            (self.pivot, self.slope) = (new[column], optimum[column]);
            let weights = &new[width..];
            (least_pivot, least_slope) = (GRAM_PIVOT * dot_with(simd, weights, weights), 0.0);
        }
        Proposal {
            independent: self.pivot > least_pivot,
            descends: self.slope < -least_slope,
            linear_range: -self.slope / least_pivot,
        }
    }

    /// Adds the column last proposed, which is independent, and moves to the new optimum.
    #[inline(always)]
    pub fn admit<S: Simd>(&mut self, simd: S, problem: &Problem, column: usize) {
        let (width, used) = (self.image_width, self.used());
        let new = &mut self.basis.row_mut(self.rank)[..used];
        let optimum = &mut self.points.row_mut(OPTIMUM)[..used];
        add_scaled_with(simd, optimum, -self.slope / self.pivot, new);
        if problem.vectors().is_none() {
            add_squares(simd, self.per_column.padded_mut(ALTITUDE), -1.0 / self.pivot, new);
        }
        let unit = simd.splat_f64s(1.0 / self.pivot.sqrt());
        for value in lanes_mut::<S>(new) {
            *value = simd.mul_f64s(*value, unit);
        }
        self.rank += 1;
        self.passive.push(column);
        self.set_open(column, false);
        if self.passive.len().is_multiple_of(LANES) {
            let fresh = width + self.passive.len()..width + self.passive.len() + LANES;
            self.points.row_mut(OPTIMUM)[fresh.clone()].fill(0.0);
            (0..self.rank).for_each(|row| self.basis.row_mut(row)[fresh.clone()].fill(0.0));
        }
    }

    /// Drops the member at `position`, whose place the last member takes, and moves to the optimum
    /// of what is left.
    ///
    /// A Householder reflection turns the last direction into the only one that uses the member.
    #[inline(always)]
    pub fn remove<S: Simd>(&mut self, simd: S, problem: &Problem, position: usize) {
        let (width, used, last) = (self.image_width, self.used(), self.rank - 1);
        let slot = width + position;
        let (directions, _) = self.basis.split_at_row(self.rank);
        let mut rows = self.points.padded_rows_mut();
        let (Some(optimum), Some(reflector)) = (rows.next(), rows.next()) else { return };
        let (optimum, reflector) = (&mut optimum[..used], &mut reflector[..used]);
        reflector.fill(0.0);
        combine_with(simd, reflector, directions.map(|direction| (direction[slot], direction)));
        let squared_length = reflector[slot];
        add_scaled_with(simd, optimum, -optimum[slot] / squared_length, reflector);
        if problem.vectors().is_none() {
            let altitudes = self.per_column.padded_mut(ALTITUDE);
            add_squares(simd, altitudes, 1.0 / squared_length, reflector);
        }

        let dropped = self.basis.row(last);
        let signed_length = squared_length.sqrt().copysign(dropped[slot]);
        let factor = -1.0 / (squared_length + signed_length * dropped[slot]);
        add_scaled_with(simd, reflector, signed_length, dropped);
        let end = width + self.passive.len() - 1;
        for direction in self.basis.padded_rows_mut().take(last) {
            let share = factor * direction[slot];
            add_scaled_with(simd, &mut direction[..used], share, reflector);
            direction[slot] = direction[end];
            direction[end] = 0.0;
        }
        optimum[slot] = optimum[end];
        optimum[end] = 0.0;
        drop(rows);

        self.rank = last;
        let column = self.passive.swap_remove(position);
        self.set_open(column, true);
        if let Some(simplex) = self.anchors.iter().position(|&anchor| anchor == column) {
            self.move_anchor::<S>(problem, simplex);
        }
    }

    #[inline(always)]
    fn move_anchor<S: Simd>(&mut self, problem: &Problem, simplex: usize) {
        let columns = problem.columns_of(simplex);
        let Some(&anchor) = self.passive.iter().find(|member| columns.contains(member)) else {
            return;
        };
        self.anchors[simplex] = anchor;
        let image = &mut self.points.row_mut(ANCHORS + simplex)[..self.image_width];
        problem.write_image::<S>(anchor, image);
        if problem.vectors().is_none() {
            problem.level(&self.anchors, self.points.row_mut(OPTIMUM));
            for direction in self.basis.padded_rows_mut().take(self.rank) {
                problem.level(&self.anchors, direction);
            }
        }
    }
}

/// Takes from `row` its parts along `directions`, where images are the vectors themselves.
#[inline(always)]
fn project_out<'a, S: Simd>(
    simd: S,
    row: &mut [f64],
    width: usize,
    directions: impl Iterator<Item = &'a [f64]> + Clone,
    factors: &mut Vec<f64>,
) {
    factors.clear();
    for direction in directions.clone() {
        factors.push(-dot_with(simd, &row[..width], direction));
    }
    combine_with(simd, row, factors.iter().copied().zip(directions));
}

/// `out += factor * values²`.
#[inline(always)]
fn add_squares<S: Simd>(simd: S, out: &mut [f64], factor: f64, values: &[f64]) {
    let factor = simd.splat_f64s(factor);
    for (out, &value) in lanes_mut::<S>(out).iter_mut().zip(lanes::<S>(values)) {
        *out = simd.mul_add_e_f64s(simd.mul_f64s(factor, value), value, *out);
    }
}
