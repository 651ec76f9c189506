//! The factorisation of the passive set, updated as columns enter and leave.
//!
//! The face is held as an orthonormal basis of its directions. A vector `v = Σ wⱼ aⱼ` is stored as
//! one row `[image | w]`, where the image is `v` itself or, with a Gram matrix, its inner product
//! with every column. The optimum is stored alike, with the image of its residual: the gradient.
//! Every update is then a sum of rows, with no triangular solve and its chain of latencies.
//!
//! In a simplex, directions start at one member, the anchor, so their weights sum to zero. Inner
//! products are shifted to be zero at the anchor.
//!
//! This file lays a face out and starts one. `update` admits and removes members, `outsiders` picks
//! the column to admit, `warm_start` moves a face to a related problem, and `drift` clears the
//! rounding errors that updates leave.

mod drift;
mod outsiders;
#[cfg(test)]
mod tests;
mod update;
mod warm_start;

use pulp::Simd;

use self::outsiders::Outsiders;
use super::active_set::{Member, ROUNDING};
use super::problem::Problem;
use crate::Result;
use crate::linalg::matrix::{Matrix, padded};
use crate::linalg::simd::{add_scaled_with, combine_with, dot_with, lanes_mut};

/// With a Gram matrix, a column is dependent when its squared distance from the face's span is
/// below this, relative to the squared weights that cancel.
const GRAM_PIVOT: f64 = 1e-12;

// The rows of `Face::points`.
const OPTIMUM: usize = 0;
const SCRATCH: usize = 1;
/// The first of the rows that hold the image of each simplex's anchor.
const ANCHORS: usize = 2;

#[derive(Default)]
pub(super) struct Face {
    /// The members' columns, in the order of their weights.
    passive: Vec<usize>,
    /// The anchor of each simplex.
    anchors: Vec<usize>,
    /// One row a direction, and then the direction last proposed.
    basis: Matrix,
    /// The number of directions.
    rank: usize,
    points: Matrix,
    /// The length of an image with its padding, and so where a row's weights start.
    image_width: usize,
    outsiders: Outsiders,
    /// The squared length of the direction last proposed.
    pivot: f64,
    /// The objective's slope along the direction last proposed.
    slope: f64,
    /// For `Vectors`: the sum of the lengths of the residual's terms.
    size: f64,
    /// Scratch: one coefficient for each direction.
    factors: Vec<f64>,
    /// Scratch for `carry_over`.
    old_basis: Matrix,
    member_images: Matrix,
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
    pub fn is_open(&self, column: usize) -> bool {
        self.outsiders.is_open(column)
    }

    /// Lets `column` enter again.
    #[inline(always)]
    pub fn open(&mut self, column: usize) {
        self.outsiders.open(column);
    }

    /// Keeps `column` from entering.
    #[inline(always)]
    pub fn close(&mut self, column: usize) {
        self.outsiders.close(column);
    }

    /// The weights of the face's optimum, which may be negative.
    #[inline(always)]
    pub fn weights(&self) -> &[f64] {
        &self.points.row(OPTIMUM)[self.image_width..][..self.passive.len()]
    }

    /// The image of the optimum's residual, `Σ wⱼ aⱼ − b`.
    #[inline(always)]
    pub fn image(&self) -> &[f64] {
        &self.points.row(OPTIMUM)[..self.image_width]
    }

    /// How the members' weights change along the direction last proposed.
    #[inline(always)]
    pub fn proposed_weights(&self) -> &[f64] {
        &self.basis.row(self.rank)[self.image_width..][..self.passive.len()]
    }

    /// Where the anchor of `column`'s simplex is in the passive set.
    #[inline(always)]
    pub fn anchor_position(&self, problem: &Problem, column: usize) -> Option<usize> {
        let anchor = self.anchors[problem.simplex_of(column)?];
        self.passive.iter().position(|&member| member == anchor)
    }

    /// Whether the member at `position` may leave: a simplex keeps at least one.
    #[inline(always)]
    pub fn can_spare(&self, problem: &Problem, position: usize) -> bool {
        let Some(simplex) = problem.simplex_of(self.passive[position]) else { return true };
        let columns = problem.columns_of(simplex);
        self.passive.iter().filter(|member| columns.contains(member)).count() > 1
    }

    /// For `Vectors`: the length beside which gradients count. In a hull, a sample far from the
    /// face must not blunt the search among the near ones.
    #[inline(always)]
    pub fn gradient_scale(&self, problem: &Problem) -> f64 {
        if problem.simplices.is_empty() { 1.0 } else { self.size.min(1.0) }
    }

    /// The open column that promises the largest fall in the objective, if any does.
    #[inline(always)]
    pub fn best_column<S: Simd>(&mut self, simd: S, problem: &Problem) -> Option<usize> {
        let image = &self.points.row(OPTIMUM)[..self.image_width];
        let Some(vectors) = problem.vectors() else {
            return self.outsiders.best(simd, image, problem.threshold);
        };
        let residual_length = dot_with(simd, image, image).sqrt();
        if residual_length <= ROUNDING * self.size {
            return None;
        }
        let threshold = problem.threshold * (residual_length * self.gradient_scale(problem));
        let gradient = self.outsiders.gradient_mut();
        gradient.fill(0.0);
        for (column, slope) in gradient[..vectors.rows()].iter_mut().enumerate() {
            *slope = dot_with(simd, vectors.padded(column), image);
        }
        problem.zero_at_anchors(&self.anchors, gradient);
        self.outsiders.best(simd, self.outsiders.gradient(), threshold)
    }

    /// Becomes the origin of a cone, or the vertex of the heaviest starting member of each simplex.
    #[inline(always)]
    pub fn reset<S: Simd>(&mut self, simd: S, problem: &Problem, start: &[Member]) -> Result<()> {
        self.reserve(problem)?;
        self.rank = 0;
        self.anchors.clear();
        for simplex in 0..problem.simplices.len() {
            let columns = problem.columns_of(simplex);
            let members = start.iter().filter(|(column, _)| columns.contains(column));
            let heaviest = members.max_by(|(_, left), (_, right)| left.total_cmp(right));
            self.anchors.push(heaviest.map_or(columns.start, |&(column, _)| column));
        }
        self.passive.clone_from(&self.anchors);
        self.describe_columns::<S>(problem)?;
        self.go_to_anchors(simd, problem);
        Ok(())
    }

    /// The length of the part of a row in use. Weights past the passive set are zero up to its end.
    #[inline(always)]
    fn used(&self) -> usize {
        self.image_width + padded(self.passive.len() + 1)
    }

    #[inline(always)]
    fn reserve(&mut self, problem: &Problem) -> Result<()> {
        let count = problem.count();
        let dimension = problem.vectors().map_or(count, Matrix::columns);
        self.image_width = padded(dimension);
        let row_length = self.image_width + padded(count + 1);
        self.basis.reserve(count.min(dimension) + 1, row_length)?;
        self.points.reserve(ANCHORS + problem.simplices.len(), row_length)
    }

    /// Closes the members, loads the anchors, and measures each column from its anchor.
    #[inline(always)]
    fn describe_columns<S: Simd>(&mut self, problem: &Problem) -> Result<()> {
        self.outsiders.reset(problem.count(), &self.passive)?;
        let squared_distances = self.outsiders.squared_distances_mut();
        for (simplex, &anchor) in self.anchors.iter().enumerate() {
            let image = self.points.row_mut(ANCHORS + simplex);
            problem.write_image::<S>(anchor, &mut image[..self.image_width]);
            if problem.has_gram() {
                for column in problem.columns_of(simplex) {
                    squared_distances[column] =
                        problem.squared_length(column) + image[anchor] - 2.0 * image[column];
                }
            }
        }
        Ok(())
    }

    /// Puts the optimum where only the anchors have weight: for a cone, at the origin.
    #[inline(always)]
    fn go_to_anchors<S: Simd>(&mut self, simd: S, problem: &Problem) {
        let used = self.used();
        let mut rows = self.points.padded_rows_mut();
        let Some(optimum) = rows.next() else { return };
        let (image, weights) = optimum[..used].split_at_mut(self.image_width);
        write_negated(simd, problem.target, image);
        weights.fill(0.0);
        for (anchor, anchor_image) in self.anchors.iter().zip(rows.skip(ANCHORS - 1)) {
            add_scaled_with(simd, image, 1.0, anchor_image);
            for (weight, member) in weights.iter_mut().zip(&self.passive) {
                *weight += if member == anchor { 1.0 } else { 0.0 };
            }
        }
        if problem.has_gram() {
            problem.zero_at_anchors(&self.anchors, image);
        }
    }
}

/// Writes `−values` to the padded `out`, and zeros after them.
#[inline(always)]
fn write_negated<S: Simd>(simd: S, values: &[f64], out: &mut [f64]) {
    let (whole, mut rest) = S::as_simd_f64s(values);
    let mut registers = lanes_mut::<S>(out).iter_mut();
    for (&value, out) in whole.iter().zip(&mut registers) {
        *out = simd.neg_f64s(value);
    }
    for out in registers {
        *out = simd.neg_f64s(simd.partial_load_f64s(rest));
        rest = &[];
    }
}

/// Takes from `row` its parts along `directions`, where images are the vectors themselves.
#[inline(always)]
fn project_out<'a, S: Simd>(
    simd: S,
    row: &mut [f64],
    image_width: usize,
    directions: impl Iterator<Item = &'a [f64]> + Clone,
    factors: &mut Vec<f64>,
) {
    factors.clear();
    for direction in directions.clone() {
        factors.push(-dot_with(simd, &row[..image_width], direction));
    }
    combine_with(simd, row, factors.iter().copied().zip(directions));
}
