//! The deterministic start: each leading singular pair gives the larger of its positive and
//! negative parts (NNDSVD, Boutsidis and Gallopoulos 2008).

use faer::Side::Lower;

use super::registers::Packed;
use super::side::Side;
use crate::linalg::matrix::{Matrix, Real};
use crate::linalg::simd::{add_scaled, norm, scale};
use crate::{Error, Result, Run};

/// The subspace iteration carries this many spare directions, for this many rounds.
struct Effort {
    spare_directions: usize,
    rounds: usize,
}

const FIRST_START: Effort = Effort { spare_directions: 8, rounds: 2 };
/// Components that are added to a fit need only a rough start.
const LATER_START: Effort = Effort { spare_directions: 2, rounds: 1 };
/// Squared singular values this small beside the largest are rounding noise.
const NEGLIGIBLE: f64 = 1e-13;

/// A fixed number in `[-1, 1)` for each `index` that looks random (the SplitMix64 finaliser).
pub(crate) fn scrambled(index: usize) -> f64 {
    let mut bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ (bits >> 31)) as i64 as f64 / i64::MAX as f64
}

pub(super) fn converted<From: Real, To: Real>(matrix: &Matrix<From>) -> Result<Matrix<To>> {
    let mut out = Matrix::zeros(matrix.rows(), matrix.columns())?;
    for (row, entries) in out.padded_rows_mut().enumerate() {
        entries
            .iter_mut()
            .zip(matrix.row(row))
            .for_each(|(out, &entry)| *out = To::from_double(entry.into()));
    }
    Ok(out)
}

/// The rotation of `rows` to their singular directions, largest first, and the singular values.
fn principal_axes(rows: &Matrix) -> Result<(Matrix, Vec<f64>)> {
    let mut gram = Matrix::default();
    gram.set_gram(rows.view())?;
    let eigen = gram
        .view()
        .self_adjoint_eigen(Lower)
        .map_err(|_| Error::Solver("the start of NMF failed".into()))?;
    let squares: Vec<f64> = eigen.S().column_vector().iter().rev().copied().collect();
    let values: Vec<f64> = squares
        .iter()
        .take_while(|&&square| square > NEGLIGIBLE * squares[0])
        .map(|square| square.sqrt())
        .collect();
    let mut axes = Matrix::zeros(values.len(), rows.rows())?;
    axes.view_mut().copy_from(eigen.U().reverse_cols().subcols(0, values.len()).transpose());
    Ok((axes, values))
}

fn rotated(axes: &Matrix, rows: &Matrix) -> Result<Matrix> {
    let mut out = Matrix::default();
    out.set_products(axes.view(), rows.view().transpose())?;
    Ok(out)
}

fn orthonormal(rows: &Matrix) -> Result<Matrix> {
    let (mut axes, values) = principal_axes(rows)?;
    axes.padded_rows_mut().zip(values).for_each(|(axis, value)| scale(axis, 1.0 / value));
    rotated(&axes, rows)
}

/// The factors `H` and `Wᵀ` that the sides hold.
pub(super) fn factors<T: Packed>(sides: &[Side<T>; 2]) -> Result<[Matrix; 2]> {
    Ok([converted(sides[0].factor())?, converted(sides[1].factor())?])
}

pub(super) fn set_factors<T: Packed>(
    sides: &mut [Side<T>; 2],
    factors: &[Matrix; 2],
) -> Result<()> {
    for (side, factor) in sides.iter_mut().zip(factors) {
        side.set_factor(&converted(factor)?)?;
    }
    Ok(())
}

/// Restarts the sides of `H` and of `Wᵀ` with `rank` components: those `kept`, and then a start for
/// what they leave of the data. Components past the data's rank are zero.
pub(super) fn start<T: Packed>(
    sides: &mut [Side<T>; 2],
    kept: Option<&[Matrix; 2]>,
    rank: usize,
    run: &Run,
) -> Result<()> {
    let lengths = sides.each_ref().map(|side| side.factor().columns());
    let first_new = kept.map_or(0, |kept| kept[0].rows());
    let wanted = rank - first_new;
    let effort = if kept.is_some() { LATER_START } else { FIRST_START };
    let mut times = |side: usize, left: &Matrix| -> Result<Matrix> {
        let mut product: Matrix = converted(&sides[side].times(converted(left)?.view(), run)?)?;
        if let Some(kept) = kept {
            let mut overlaps = Matrix::default();
            overlaps.set_products(left.view(), kept[1 - side].view())?;
            let explained = rotated(&overlaps, &kept[side])?;
            for (row, entries) in product.padded_rows_mut().enumerate() {
                add_scaled(entries, -1.0, explained.padded(row));
            }
        }
        Ok(product)
    };
    // The first directions are drawn among the features, so the order of the samples plays no part.
    let mut right = Matrix::zeros((wanted + effort.spare_directions).min(lengths[0]), lengths[0])?;
    for row in 0..right.rows() {
        right
            .row_mut(row)
            .iter_mut()
            .enumerate()
            .for_each(|(at, entry)| *entry = scrambled(row * lengths[0] + at));
    }
    let mut left = orthonormal(&times(1, &right)?)?;
    for _ in 0..effort.rounds {
        right = orthonormal(&times(0, &left)?)?;
        left = orthonormal(&times(1, &right)?)?;
    }
    right = times(0, &left)?;
    let axes = principal_axes(&right)?.0;
    let singular = [rotated(&axes, &right)?, rotated(&axes, &left)?];

    let mut factors = [Matrix::zeros(rank, lengths[0])?, Matrix::zeros(rank, lengths[1])?];
    for (factor, kept) in factors.iter_mut().zip(kept.into_iter().flatten()) {
        factor.view_mut().subrows_mut(0, first_new).copy_from(kept.view());
    }
    for row in 0..wanted.min(axes.rows()) {
        let part = |side: usize, sign: f64| -> Vec<f64> {
            singular[side].row(row).iter().map(|entry| (sign * entry).max(0.0)).collect()
        };
        let [positive, negative] = [1.0, -1.0].map(|sign| [part(0, sign), part(1, sign)]);
        let weight = |parts: &[Vec<f64>; 2]| norm(&parts[0]) * norm(&parts[1]);
        let parts = if weight(&positive) >= weight(&negative) { positive } else { negative };
        for (factor, part) in factors.iter_mut().zip(&parts) {
            let balance = weight(&parts).sqrt() / norm(part).max(f64::MIN_POSITIVE);
            factor
                .row_mut(first_new + row)
                .iter_mut()
                .zip(part)
                .for_each(|(out, entry)| *out = entry * balance);
        }
    }
    set_factors(sides, &factors)
}
