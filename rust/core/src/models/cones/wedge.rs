//! A cone that is deflated by its own rays, held as a subspace plus a cone orthogonal to that.
//!
//! Once a ray is projected to zero, the opposite of each of its members is a positive sum of the
//! others, so the cone holds all their span. As generators, those members would be dependent, and
//! the rounding of that would grow from level to level until it passed for a direction. As a
//! subspace they need no solver either.

use faer::MatRef;

use super::rays::{Rays, deflate_rows};
use super::subspace::Subspace;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, combine, dot, normalise};
use crate::solver::active_set::Member;
use crate::{Result, Run};

/// A member of a ray with less than this share of its weight may be there only because the
/// search stopped short of the limit.
const LEAST_SHARE: f64 = 1e-7;
/// A generator with more than this left is still a start. A start need not be exact, and without a
/// short one, a line may be searched from only one of its ends.
const SHORTEST_START: f64 = 1e-6;

/// Members are rows of `axes`. Those of the subspace come first, and their weights have any sign.
pub(super) struct Wedge {
    /// The given generators, deflated and at unit length, less those that have vanished.
    pub generators: Matrix,
    /// The lines that the cone is known to hold.
    pub lines: Subspace,
    /// What the other generators have outside those.
    rest: Rays,
    /// The basis of `lines`, and then the generators of `rest`.
    pub axes: Matrix,
    /// The last projection.
    members: Vec<Member>,
}

impl Wedge {
    /// The cone of the rows of `generators`, padded with zeros to `width`.
    pub fn new(generators: MatRef<f64>, width: usize) -> Result<Self> {
        let rest = Rays::new(generators, width)?;
        let mut wedge = Self {
            generators: Matrix::zeros(rest.count(), width)?,
            lines: Subspace::origin(rest.count().min(width), width)?,
            rest,
            axes: Matrix::default(),
            members: Vec::new(),
        };
        wedge.generators.view_mut().copy_from(wedge.rest.generators.view());
        wedge.gather_axes()?;
        Ok(wedge)
    }

    /// The number of generators.
    pub fn count(&self) -> usize {
        self.generators.rows()
    }

    pub fn is_subspace(&self) -> bool {
        self.rest.count() == 0
    }

    pub fn is_deflated(&self) -> bool {
        self.rest.is_deflated
    }

    /// Whether the last projection ended short of its optimum.
    pub fn is_stalled(&self) -> bool {
        !self.is_subspace() && self.rest.is_stalled
    }

    /// Projects the cone onto the complement of the orthonormal `directions`, whose span holds the
    /// unit `ray` along `members`.
    pub fn deflate(
        &mut self,
        members: &[Member],
        ray: &[f64],
        directions: &[&[f64]],
    ) -> Result<()> {
        let n_lines = self.lines.rank();
        let total: f64 = members.iter().map(|member| member.1.abs()).sum();
        for &(member, weight) in members {
            if member >= n_lines && weight > LEAST_SHARE * total {
                self.lines.extend(self.axes.padded(member));
            }
        }
        self.lines.deflate(ray, directions);
        deflate_rows(&mut self.generators, directions, SHORTEST_START);
        let all: Vec<&[f64]> = directions.iter().copied().chain(self.lines.axes()).collect();
        self.rest.deflate(&all)?;
        self.gather_axes()
    }

    fn gather_axes(&mut self) -> Result<()> {
        self.axes.reshape(self.lines.rank() + self.rest.count(), self.generators.columns())?;
        let rest = (0..self.rest.count()).map(|row| self.rest.generators.padded(row));
        for (row, axis) in self.axes.padded_rows_mut().zip(self.lines.axes().chain(rest)) {
            row.copy_from_slice(axis);
        }
        Ok(())
    }

    /// Makes the next projection start from nothing, which also clears rounding errors.
    pub fn reset_warm_start(&mut self) {
        self.rest.reset_warm_start();
    }

    /// The inner product of each axis with `vector`.
    pub fn products(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.axes.rows()).map(|row| dot(self.axes.padded(row), vector)).collect()
    }

    /// Projects the unit vector that has these inner `products` with the axes, and returns the
    /// length of its projection.
    pub fn project(&mut self, products: &[f64], run: &Run) -> Result<f64> {
        let (along_lines, with_rest) = products.split_at(self.lines.rank());
        let length = if self.is_subspace() { 0.0 } else { self.rest.project(with_rest, run)? };
        Ok(self.join(along_lines, length))
    }

    /// Replaces the padded unit vector `ray` with the direction of its projection, and returns the
    /// length of that. This is slower than `project`, but resolves generators that nearly cancel.
    pub fn project_by_vectors(&mut self, ray: &mut [f64], run: &Run) -> Result<f64> {
        let along_lines: Vec<f64> = self.lines.axes().map(|axis| dot(axis, ray)).collect();
        let mut projection = vec![0.0; ray.len()];
        combine(&mut projection, along_lines.iter().copied().zip(self.lines.axes()));
        let mut length = 0.0;
        if !self.is_subspace() {
            length = self.rest.project_by_vectors(ray, run)?;
            add_scaled(&mut projection, length, ray);
        }
        normalise(&mut projection);
        ray.copy_from_slice(&projection);
        Ok(self.join(&along_lines, length))
    }

    /// Records a projection whose part in `rest` has this `length`. Returns the whole length.
    fn join(&mut self, along_lines: &[f64], length: f64) -> f64 {
        self.members.clear();
        self.members.extend(along_lines.iter().copied().enumerate());
        if !self.is_subspace() {
            let rest = self.rest.members();
            self.members.extend(rest.map(|(member, weight)| (along_lines.len() + member, weight)));
        }
        along_lines.iter().fold(length * length, |sum, weight| sum + weight * weight).sqrt()
    }

    /// The last projection.
    pub fn members(&self) -> impl ExactSizeIterator<Item = Member> + Clone {
        self.members.iter().copied()
    }

    /// The axes of the last projection.
    pub fn face(&self) -> impl Iterator<Item = usize> + Clone {
        self.members().map(|member| member.0)
    }

    /// Writes the `weights` of a projection onto the span of `face`. Says whether that is the
    /// projection onto the cone.
    pub fn project_on_face(&mut self, products: &[f64], weights: &mut [f64]) -> bool {
        let (along_lines, with_rest) = products.split_at(self.lines.rank());
        weights[..along_lines.len()].copy_from_slice(along_lines);
        if self.is_subspace() {
            return true;
        }
        let (of_rest, is_optimal) = self.rest.project_on_face(with_rest);
        weights[along_lines.len()..].copy_from_slice(of_rest);
        is_optimal
    }

    /// The padded unit vector along `members`.
    pub fn direction(&self, members: &[Member]) -> Vec<f64> {
        let mut sum = vec![0.0; self.axes.width()];
        combine(&mut sum, members.iter().map(|&(row, weight)| (weight, self.axes.padded(row))));
        normalise(&mut sum);
        sum
    }
}
