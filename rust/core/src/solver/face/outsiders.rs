//! What is known of each column outside a face, and the choice of the one that enters.

use pulp::Simd;

use super::GRAM_PIVOT;
use crate::Result;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{Tagger, lanes, lanes_mut, untag};

/// The barrier of a column that may not enter.
const CLOSED: f64 = 1e300;

// The rows of `Outsiders::table`.
/// Zero or `CLOSED`. It is added to the gradient, so that choosing needs no branch.
const BARRIER: usize = 0;
/// The squared distance of each column from the face's span. It is only tracked with a Gram matrix.
const SQUARED_DISTANCE: usize = 1;
/// For `Vectors`, whose image is not the gradient.
const GRADIENT: usize = 2;

#[derive(Default)]
pub(super) struct Outsiders {
    /// One entry a column in each row.
    table: Matrix,
}

impl Outsiders {
    /// Opens all `count` columns but the `members`.
    #[inline(always)]
    pub fn reset(&mut self, count: usize, members: &[usize]) -> Result<()> {
        self.table.reserve(GRADIENT + 1, count)?;
        let barriers = self.table.padded_mut(BARRIER);
        for (column, barrier) in barriers.iter_mut().enumerate() {
            *barrier = if column < count { 0.0 } else { CLOSED };
        }
        for &member in members {
            barriers[member] = CLOSED;
        }
        // The columns of a cone have unit length, or else are zero and never enter.
        self.squared_distances_mut().fill(1.0);
        Ok(())
    }

    #[inline(always)]
    pub fn is_open(&self, column: usize) -> bool {
        self.table.row(BARRIER)[column] == 0.0
    }

    #[inline(always)]
    pub fn open(&mut self, column: usize) {
        self.table.row_mut(BARRIER)[column] = 0.0;
    }

    #[inline(always)]
    pub fn close(&mut self, column: usize) {
        self.table.row_mut(BARRIER)[column] = CLOSED;
    }

    #[inline(always)]
    pub fn gradient(&self) -> &[f64] {
        self.table.padded(GRADIENT)
    }

    #[inline(always)]
    pub fn gradient_mut(&mut self) -> &mut [f64] {
        self.table.padded_mut(GRADIENT)
    }

    #[inline(always)]
    pub fn squared_distances_mut(&mut self) -> &mut [f64] {
        self.table.padded_mut(SQUARED_DISTANCE)
    }

    /// Adds `factor · products²` to the squared distances. By Pythagoras, the factor is `−1/|v|²`
    /// when the span gains a direction `v` with these inner products, and `1/|v|²` when it loses it.
    #[inline(always)]
    pub fn update_distances<S: Simd>(&mut self, simd: S, factor: f64, products: &[f64]) {
        let factor = simd.splat_f64s(factor);
        let squares = lanes_mut::<S>(self.squared_distances_mut());
        for (square, &product) in squares.iter_mut().zip(lanes::<S>(products)) {
            *square = simd.mul_add_e_f64s(simd.mul_f64s(factor, product), product, *square);
        }
    }

    /// Of the open columns whose `gradient` is below `−threshold`, the one that lowers the
    /// objective most. A column lowers it by `gradient² / distance_to_span²`.
    #[inline(always)]
    pub fn best<S: Simd>(&self, simd: S, gradient: &[f64], threshold: f64) -> Option<usize> {
        let zero = simd.splat_f64s(0.0);
        let least_square = simd.splat_f64s(GRAM_PIVOT);
        let limit = simd.splat_f64s(-threshold);
        // Keeps a fall that underflows above zero.
        let least_fall = simd.splat_f64s(f64::MIN_POSITIVE);
        let barriers = lanes::<S>(self.table.padded(BARRIER));
        let squares = lanes::<S>(self.table.padded(SQUARED_DISTANCE));
        let mut tagger = Tagger::new(simd);
        let mut best = zero;
        for ((&slope, &barrier), &square) in lanes::<S>(gradient).iter().zip(barriers).zip(squares)
        {
            let descends = simd.less_than_f64s(simd.add_f64s(slope, barrier), limit);
            let step = simd.div_f64s(slope, simd.max_f64s(square, least_square));
            let fall = tagger.tag(simd.mul_add_e_f64s(slope, step, least_fall));
            best = simd.max_f64s(best, simd.select_f64s(descends, fall, zero));
        }
        let best = simd.reduce_max_f64s(best);
        (best > 0.0).then_some(untag(best).index)
    }
}
