//! Coordinate descent on `|Σ wⱼ aⱼ − b|²` over `w ≥ 0`, for columns that are nearly orthogonal.
//!
//! The sweeps read float32 columns and gain about six digits. So they only find a correction to a
//! point whose slopes the caller has taken in float64, as in iterative refinement.

use pulp::{Arch, Simd};

use crate::linalg::matrix::Matrix;
use crate::{Result, Run};

/// Over-relaxation. On random columns, two to four times as long as they are many, it saves about a
/// quarter of the sweeps.
const RELAXATION: f64 = 1.15;
/// The share of its steepest slope to which float32 can take a correction.
const SINGLE_GAIN: f64 = 3e-7;
/// Descent is given up when its slopes shrink more slowly than this a sweep, from a head start.
const SLOWEST_RATE: f64 = 0.85;
const HEAD_START: f64 = 4.0;
/// A column with no weight is left out once its slope is below minus this many steepest slopes.
const SHRINKING_MARGIN: f64 = 2.0;

/// How a correction ended. The weights are feasible in both cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Descent {
    Converged,
    TooSlow,
}

/// By how much a column's `slope`, `a·(b − Σ wⱼ aⱼ)`, violates the optimality conditions.
#[inline(always)]
fn violation(weight: f64, slope: f64) -> f64 {
    if weight > 0.0 { slope.abs() } else { slope.max(0.0) }
}

/// The largest [`violation`] of any column.
#[inline(always)]
pub(crate) fn largest_violation(weights: &[f64], slopes: &[f64]) -> f64 {
    // The bits of a magnitude are in its order, with NaN the largest, and integers vectorise.
    let mut largest = 0;
    for (&weight, &slope) in weights.iter().zip(slopes) {
        largest = violation(weight, slope).abs().to_bits().max(largest);
    }
    f64::from_bits(largest)
}

/// Improves `weights`, at which the unit-length rows of `columns` have these `slopes`, until no
/// violation is above `goal` or float32 has no more digits to give.
pub(crate) fn correct(
    columns: &Matrix<f32>,
    weights: &mut [f64],
    slopes: &[f64],
    goal: f64,
    run: &Run,
) -> Result<Descent> {
    let first = largest_violation(weights, slopes);
    let goal = goal.max(SINGLE_GAIN * first);
    // The change of `Σ wⱼ aⱼ` so far, in units of `first`, which keeps it in the range of float32.
    let mut change = Matrix::<f32>::zeros(1, columns.columns())?;
    let change = change.padded_mut(0);
    let mut in_play: Vec<usize> = (0..weights.len()).collect();
    let mut latest_slopes = slopes.to_vec();
    let mut steepest = first;
    let mut allowed = HEAD_START * first;
    while steepest > goal {
        run.check()?;
        if steepest > allowed {
            return Ok(Descent::TooSlow);
        }
        allowed *= SLOWEST_RATE;
        let floor = -SHRINKING_MARGIN * steepest;
        in_play.retain(|&column| weights[column] > 0.0 || latest_slopes[column] > floor);

        steepest = 0.0;
        for &column in &in_play {
            let vector = columns.padded(column);
            let slope = slopes[column] - first * f64::from(single_dot(vector, change));
            latest_slopes[column] = slope;
            steepest = steepest.max(violation(weights[column], slope));
            let step = (RELAXATION * slope).max(-weights[column]);
            if step != 0.0 {
                weights[column] += step;
                single_add_scaled(change, (step / first) as f32, vector);
            }
        }
    }
    Ok(Descent::Converged)
}

/// The inner product of two padded rows.
#[pulp::with_simd(single_dot = Arch::new())]
#[inline(always)]
fn single_dot_with<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let (left, left_rest) = S::as_simd_f32s(left).0.as_chunks::<4>();
    let (right, right_rest) = S::as_simd_f32s(right).0.as_chunks::<4>();
    let mut sums = [simd.splat_f32s(0.0); 4];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..4 {
            sums[lane] = simd.mul_add_e_f32s(left[lane], right[lane], sums[lane]);
        }
    }
    let mut sum = simd.add_f32s(simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3]));
    for (&left, &right) in left_rest.iter().zip(right_rest) {
        sum = simd.mul_add_e_f32s(left, right, sum);
    }
    simd.reduce_sum_f32s(sum)
}

/// `out += factor * row` for two padded rows.
#[pulp::with_simd(single_add_scaled = Arch::new())]
#[inline(always)]
fn single_add_scaled_with<S: Simd>(simd: S, out: &mut [f32], factor: f32, row: &[f32]) {
    let factor = simd.splat_f32s(factor);
    for (out, &value) in S::as_mut_simd_f32s(out).0.iter_mut().zip(S::as_simd_f32s(row).0) {
        *out = simd.mul_add_e_f32s(factor, value, *out);
    }
}
