//! Some columns of one factor, and the coordinate sweeps that improve them.
//!
//! Each column is an NNLS problem with the same Gram matrix, so SIMD runs across the columns.

use std::ops::Range;

use pulp::{Arch, Simd};

use super::registers::Packed;
use crate::Result;
use crate::linalg::matrix::{LANES, Matrix};
use crate::linalg::simd::vectorised;

/// The registers of a row that are swept together. So many sums hide the latency of an addition.
const WIDEST_TILE: usize = 8;

/// What all panels do in one half-step.
pub(super) struct HalfStep<'a, T> {
    /// The Gram matrix of the other factor.
    pub gram: &'a Matrix<T>,
    pub sweeps: usize,
    pub momentum: T,
    pub measures_error: bool,
}

pub(super) struct Panel<T> {
    pub columns: Range<usize>,
    pub data: Matrix<T>,
    /// The right sides: the other factor times `data`.
    pub products: Matrix<T>,
    /// The last solution.
    pub solution: Matrix<T>,
    /// That solution carried along its last change, and its Gram matrix.
    pub ahead: Matrix<T>,
    pub gram: Matrix<T>,
    /// One row that holds the columns being swept, so that they lie close together.
    tile: Matrix<T>,
    /// Minus the gradient at `solution`, if the half-step measures the error.
    slopes: Matrix<T>,
}

impl<T: Packed> Panel<T> {
    /// It has no components until `set_rank`.
    pub fn new(columns: Range<usize>, data: Matrix<T>) -> Self {
        Self {
            columns,
            data,
            products: Matrix::default(),
            solution: Matrix::default(),
            ahead: Matrix::default(),
            gram: Matrix::default(),
            tile: Matrix::default(),
            slopes: Matrix::default(),
        }
    }

    /// Leaves the entries of the factor arbitrary.
    pub fn set_rank(&mut self, rank: usize) -> Result<()> {
        for part in [&mut self.products, &mut self.solution, &mut self.ahead, &mut self.slopes] {
            part.reshape(rank, self.columns.len())?;
        }
        self.tile.reshape(1, rank * self.ahead.width())
    }

    /// Sweeps from `ahead` to a new `solution`, and extrapolates that. If the step measures it,
    /// returns the solution's squared error less the square of the data.
    pub fn sweep(&mut self, step: &HalfStep<T>) -> f64 {
        sweep(self, step);
        if step.measures_error { -self.explained_square() } else { 0.0 }
    }

    /// With products `p` and slopes `s = p − G h`, `|x|² − |x − W h|² = h·(p + s)`. This is summed
    /// in float64, since the error is what little it leaves of `|x|²`.
    fn explained_square(&self) -> f64 {
        vectorised(
            #[inline(always)]
            || {
                let mut sums = [0.0; LANES];
                for row in 0..self.solution.rows() {
                    let [entries, products, slopes] =
                        [&self.solution, &self.products, &self.slopes]
                            .map(|matrix| matrix.padded(row).as_chunks::<LANES>().0);
                    for ((entries, products), slopes) in entries.iter().zip(products).zip(slopes) {
                        for lane in 0..LANES {
                            let both = products[lane].into() + slopes[lane].into();
                            sums[lane] += entries[lane].into() * both;
                        }
                    }
                }
                sums.iter().sum()
            },
        )
    }
}

#[pulp::with_simd(sweep = Arch::new())]
#[inline(always)]
fn sweep_with<S: Simd, T: Packed>(simd: S, panel: &mut Panel<T>, step: &HalfStep<'_, T>) {
    let done = sweep_tiles::<S, T, WIDEST_TILE>(simd, panel, 0, step);
    let done = sweep_tiles::<S, T, 4>(simd, panel, done, step);
    let done = sweep_tiles::<S, T, 3>(simd, panel, done, step);
    let done = sweep_tiles::<S, T, 2>(simd, panel, done, step);
    sweep_tiles::<S, T, 1>(simd, panel, done, step);
}

/// Takes `N` registers of columns at a time from `start`, and returns where the whole tiles end.
#[inline(always)]
fn sweep_tiles<S: Simd, T: Packed, const N: usize>(
    simd: S,
    panel: &mut Panel<T>,
    mut start: usize,
    step: &HalfStep<T>,
) -> usize {
    let Panel { products, solution, ahead, tile, slopes, .. } = panel;
    let gram = step.gram;
    while start + N <= T::registers::<S>(ahead.padded(0)).len() {
        let tile = &mut T::registers_mut::<S>(tile.padded_mut(0)).as_chunks_mut().0[..gram.rows()];
        for (row, entries) in tile.iter_mut().enumerate() {
            *entries = load::<S, T, N>(ahead.padded(row), start);
        }
        for _ in 0..step.sweeps {
            for row in 0..tile.len() {
                let overlaps = gram.row(row);
                // A component that the other factor does not use stays, and may be taken up again.
                if overlaps[row] <= T::min_positive_value() {
                    continue;
                }
                let right_sides = load::<S, T, N>(products.padded(row), start);
                let slopes = slopes_at::<S, T, N>(simd, right_sides, overlaps, tile);
                let length = overlaps[row].recip();
                for (entry, slope) in tile[row].iter_mut().zip(slopes) {
                    *entry = T::feasible_step(simd, *entry, length, slope);
                }
            }
        }
        if step.measures_error {
            for row in 0..tile.len() {
                let right_sides = load::<S, T, N>(products.padded(row), start);
                let found = slopes_at::<S, T, N>(simd, right_sides, gram.row(row), tile);
                store::<S, T, N>(slopes.padded_mut(row), start, found);
            }
        }
        for (row, &now) in tile.iter().enumerate() {
            let mut carried = load::<S, T, N>(solution.padded(row), start);
            for (entry, now) in carried.iter_mut().zip(now) {
                let change = T::difference(simd, now, *entry);
                *entry = T::feasible_step(simd, now, step.momentum, change);
            }
            store::<S, T, N>(ahead.padded_mut(row), start, carried);
            store::<S, T, N>(solution.padded_mut(row), start, now);
        }
        start += N;
    }
    start
}

/// Minus the gradient of one component: `right_sides − Σ overlaps[l] tile[l]`.
#[inline(always)]
fn slopes_at<S: Simd, T: Packed, const N: usize>(
    simd: S,
    right_sides: [T::Register<S>; N],
    overlaps: &[T],
    tile: &[[T::Register<S>; N]],
) -> [T::Register<S>; N] {
    let mut slopes = right_sides;
    for (&overlap, entries) in overlaps.iter().zip(tile) {
        for at in 0..N {
            slopes[at] = T::scaled_sum(simd, slopes[at], -overlap, entries[at]);
        }
    }
    slopes
}

#[inline(always)]
fn load<S: Simd, T: Packed, const N: usize>(row: &[T], start: usize) -> [T::Register<S>; N] {
    *T::registers::<S>(row)[start..].first_chunk().expect("a tile lies within its row")
}

#[inline(always)]
fn store<S: Simd, T: Packed, const N: usize>(
    row: &mut [T],
    start: usize,
    values: [T::Register<S>; N],
) {
    T::registers_mut::<S>(row)[start..start + N].copy_from_slice(&values);
}
