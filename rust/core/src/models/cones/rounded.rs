//! Orthonormal bases in float32 and in 16 bits, each with a bound on its error.

use pulp::{Arch, Simd};

use super::span::SpannedCone;
use crate::linalg::embedded::largest_gain;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::{Result, Run};

/// The relative error of one rounding to float32, with room for the errors of second order.
const SINGLE_ROUNDING: f64 = 0.51 * f32::EPSILON as f64;
/// The rows and columns of products that are summed together. They fit in 16 registers.
const TILE_ROWS: usize = 2;
const TILE_COLUMNS: usize = 5;

/// A basis in float32, an axis in each row.
#[derive(Default)]
pub(crate) struct SingleBasis {
    axes: Matrix<f32>,
    /// A bound on the spectral norm of its difference from the exact basis.
    error: f64,
}

/// A basis in 16 bits. A gallery's bases are too large for the cache, so each byte costs time.
#[derive(Debug)]
pub(super) struct PackedBasis {
    /// Row by row, as multiples of the row's step.
    entries: Vec<i16>,
    steps: Vec<f32>,
    features: usize,
    /// The error of the basis that `unpack` gives.
    error: f64,
}

impl SingleBasis {
    pub fn new(cone: &SpannedCone) -> Result<Self> {
        let mut axes = Matrix::zeros(cone.rank(), cone.features())?;
        for (rounded, exact) in axes.padded_rows_mut().zip(cone.basis()) {
            rounded.iter_mut().zip(exact).for_each(|(out, &entry)| *out = entry as f32);
        }
        // The Frobenius norm of the basis is the root of its rank.
        Ok(Self { axes, error: SINGLE_ROUNDING * (cone.rank() as f64).sqrt() })
    }

    /// Writes the inner products of the two bases, and returns a bound on the spectral norm of
    /// their error. Shorter vectors count as padded with zeros.
    pub fn write_products(&self, other: &Self, out: &mut Matrix) -> Result<f64> {
        out.reshape(self.axes.rows(), other.axes.rows())?;
        let n_roundings = write_products(&self.axes, &other.axes, out);
        // Each product of unit vectors is off by at most that many roundings, and the spectral norm
        // is at most the Frobenius norm.
        let n_products = (out.rows() * out.columns()) as f64;
        let from_sums = n_roundings as f64 * SINGLE_ROUNDING * n_products.sqrt();
        Ok((1.0 + self.error) * (1.0 + other.error) * (1.0 + from_sums) - 1.0)
    }
}

impl PackedBasis {
    pub fn new(cone: &SpannedCone) -> Result<Self> {
        let features = cone.features();
        let mut entries = vec![0; cone.rank() * features];
        let mut steps = Vec::with_capacity(cone.rank());
        let mut errors = Matrix::zeros(cone.rank(), features)?;
        for (row, axis) in cone.basis().enumerate() {
            let peak = axis.iter().fold(0.0, |peak: f64, entry| peak.max(entry.abs()));
            let step = (peak / f64::from(i16::MAX)) as f32;
            steps.push(step);
            let steps_in_one = f64::from(step).recip();
            let outputs = entries[row * features..].iter_mut().zip(errors.row_mut(row));
            vectorised(
                #[inline(always)]
                || {
                    for (&exact, (packed, error)) in axis.iter().zip(outputs) {
                        *packed = (exact * steps_in_one).round_ties_even() as i16;
                        *error = exact - f64::from(unpacked(*packed, step));
                    }
                },
            );
        }
        let error = largest_gain(&errors, &Run::sequential())?;
        Ok(Self { entries, steps, features, error })
    }

    pub fn unpack(&self, out: &mut SingleBasis) -> Result<()> {
        out.error = self.error;
        out.axes.reshape(self.steps.len(), self.features)?;
        vectorised(
            #[inline(always)]
            || {
                for (row, &step) in self.steps.iter().enumerate() {
                    let packed = &self.entries[row * self.features..];
                    for (out, &entry) in out.axes.row_mut(row).iter_mut().zip(packed) {
                        *out = unpacked(entry, step);
                    }
                }
            },
        );
        Ok(())
    }
}

#[inline(always)]
fn unpacked(entry: i16, step: f32) -> f32 {
    f32::from(entry) * step
}

/// Writes the inner product of each row of `left` with each of `right`. Returns the most roundings
/// that a term goes through.
///
/// Each lane has its own sum. A library's product promises no order, and so many more roundings.
#[pulp::with_simd(write_products = Arch::new())]
#[inline(always)]
fn write_products_with<S: Simd>(
    simd: S,
    left: &Matrix<f32>,
    right: &Matrix<f32>,
    out: &mut Matrix,
) -> usize {
    let length = left.width().min(right.width()) / S::F32_LANES;
    for first_column in (0..right.rows()).step_by(TILE_COLUMNS) {
        let columns = tile_rows::<S, TILE_COLUMNS>(right, first_column, length);
        for first_row in (0..left.rows()).step_by(TILE_ROWS) {
            let rows = tile_rows::<S, TILE_ROWS>(left, first_row, length);
            let mut sums = [[simd.splat_f32s(0.0); TILE_COLUMNS]; TILE_ROWS];
            for at in 0..length {
                for (sums, row) in sums.iter_mut().zip(&rows) {
                    for (sum, column) in sums.iter_mut().zip(&columns) {
                        *sum = simd.mul_add_e_f32s(row[at], column[at], *sum);
                    }
                }
            }
            for (row, sums) in (first_row..left.rows()).zip(sums) {
                for (out, sum) in out.row_mut(row)[first_column..].iter_mut().zip(sums) {
                    *out = simd.reduce_sum_f32s(sum).into();
                }
            }
        }
    }
    length + S::F32_LANES
}

/// The first `length` registers of `N` rows from `first` on. The last row fills a short tile.
#[inline(always)]
fn tile_rows<S: Simd, const N: usize>(
    matrix: &Matrix<f32>,
    first: usize,
    length: usize,
) -> [&[S::f32s]; N] {
    let mut rows: [&[S::f32s]; N] = [&[]; N];
    for (offset, registers) in rows.iter_mut().enumerate() {
        let row = (first + offset).min(matrix.rows() - 1);
        *registers = &S::as_simd_f32s(matrix.padded(row)).0[..length];
    }
    rows
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::Samples;
    use crate::linalg::simd::dot;

    fn span(generators: &Array2<f64>) -> SpannedCone {
        SpannedCone::new(Samples::F64(generators.view()), &Run::sequential()).unwrap()
    }

    fn unpacked_basis(cone: &SpannedCone) -> SingleBasis {
        let mut basis = SingleBasis::default();
        PackedBasis::new(cone).unwrap().unpack(&mut basis).unwrap();
        basis
    }

    /// The spectral norm of the products' error, as a share of its bound.
    fn share_of_bound(query: &SpannedCone, class: &SpannedCone) -> f64 {
        let mut errors = Matrix::default();
        let basis = SingleBasis::new(query).unwrap();
        let bound = basis.write_products(&unpacked_basis(class), &mut errors).unwrap();
        for (row, ours) in query.basis().enumerate() {
            for (error, theirs) in errors.row_mut(row).iter_mut().zip(class.basis()) {
                *error -= dot(ours, theirs);
            }
        }
        errors.view().singular_values().unwrap()[0] / bound
    }

    #[test]
    fn products_of_any_shape_are_within_their_bound() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..500 {
            let [query, class] = [(); 2].map(|()| {
                let shape = (rng.usize(1..13), rng.usize(1..200));
                let power = [1, 2, 15][rng.usize(0..3)];
                span(&Array2::from_shape_simple_fn(shape, || (2.0 * rng.f64() - 1.0).powi(power)))
            });
            assert!(share_of_bound(&query, &class) <= 1.0);
        }
    }

    #[test]
    fn a_query_along_the_rounding_error_needs_most_of_the_bound() {
        let mut rng = fastrand::Rng::with_seed(0);
        let class = span(&Array2::from_shape_simple_fn((1, 100), || rng.f64().powi(8)));
        let rounded = unpacked_basis(&class);
        let exact = class.basis().next().unwrap();
        let error = |(_, at): (usize, usize)| exact[at] - f64::from(rounded.axes.row(0)[at]);
        let share = share_of_bound(&span(&Array2::from_shape_fn((1, 100), error)), &class);
        assert!(share > 0.6 && share <= 1.0, "{share}");
    }
}
