//! Keeping a face for another target, or among other columns. Both need a Gram matrix.

use pulp::Simd;

use super::{Face, OPTIMUM, SCRATCH};
use crate::Result;
use crate::linalg::matrix::multiply;
use crate::linalg::simd::{combine_with, dot_with};
use crate::solver::problem::Problem;

impl Face {
    /// Finds the optimum of the face for the problem's target.
    #[inline(always)]
    pub fn retarget<S: Simd>(&mut self, simd: S, problem: &Problem) {
        let width = self.image_width;
        let used = self.used();
        self.go_to_anchors(simd, problem);
        let (optimum, scratch) = self.points.two_rows_mut(OPTIMUM, SCRATCH);
        let member_slopes = &mut scratch[width..used];
        member_slopes.fill(0.0);
        for (slope, &member) in member_slopes.iter_mut().zip(&self.passive) {
            *slope = optimum[member];
        }
        // The directions are orthonormal, so the step along each is minus the slope along it.
        let (directions, _) = self.basis.split_at_row(self.rank);
        self.factors.clear();
        for direction in directions.clone() {
            self.factors.push(-dot_with(simd, &direction[width..], member_slopes));
        }
        combine_with(simd, &mut optimum[..used], self.factors.iter().copied().zip(directions));
    }

    /// Carries the face over to a problem whose first columns are its members, in order. Only the
    /// directions' inner products with the new columns are worked out. `retarget` must follow.
    #[inline(always)]
    pub fn carry_over<S: Simd>(&mut self, simd: S, problem: &Problem) -> Result<()> {
        let members = self.passive.len();
        let old_width = self.image_width;
        std::mem::swap(&mut self.basis, &mut self.old_basis);
        self.reserve(problem)?;
        let width = self.image_width;
        let used = self.used();

        for anchor in &mut self.anchors {
            *anchor = self.passive.iter().position(|member| member == anchor).unwrap_or(0);
        }
        self.member_images.reserve(members, width)?;
        for (member, image) in self.member_images.padded_rows_mut().enumerate() {
            problem.write_image::<S>(member, image);
            problem.zero_at_anchors(&self.anchors, image);
        }
        for (row, direction) in self.basis.padded_rows_mut().take(self.rank).enumerate() {
            let old = self.old_basis.row(row);
            for (product, &member) in direction.iter_mut().zip(&self.passive) {
                *product = old[member];
            }
            direction[width..used].copy_from_slice(&old[old_width..][..used - width]);
        }
        let new_products =
            self.basis.view_mut().submatrix_mut(0, members, self.rank, width - members);
        let weights = self.old_basis.view().submatrix(0, old_width, self.rank, members);
        multiply(
            new_products,
            weights,
            self.member_images.view().subcols(members, width - members),
        );

        self.passive.clear();
        self.passive.extend(0..members);
        self.describe_columns::<S>(problem)?;
        for row in 0..self.rank {
            self.outsiders.update_distances(simd, -1.0, self.basis.row(row));
        }
        Ok(())
    }
}
