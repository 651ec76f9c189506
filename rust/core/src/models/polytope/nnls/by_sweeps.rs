//! A shortcut for many columns that are nearly orthogonal.
//!
//! About half of such columns are in a solution, and an active set pays for each with a pass over
//! its face. Coordinate descent reaches the same point in a few dozen passes over those columns.
//!
//! A right side that is a mix of only a few columns is the exception, and goes to an active set.

use std::sync::OnceLock;

use faer::MatRef;
use ndarray::{ArrayView2, Axis};

use super::{Answers, project_from};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, Real};
use crate::linalg::simd::{dot, norm, scale, sum_of, vectorised};
use crate::models::polytope::{FEW_GENERATORS, Polytope};
use crate::solver::active_set::ROUNDING;
use crate::solver::sweeps::{Descent, correct, largest_violation};
use crate::{Member, Result, Run, Samples, Status, Stopping};

/// The columns from which their overlap is estimated.
const PROBES: usize = 12;
/// The most that a column's squared cosines with all others may sum to, on average. For random
/// columns that sum is their number over their length.
const MOST_OVERLAP: f64 = 1.25;
/// Whatever `tol` allows, sweeps go on to this cosine, so that weights have a direct solve's
/// digits.
const FINAL_COSINE: f64 = 1e-12;
/// Two corrections give all digits. The others are for columns that were left out too early.
const MOST_CORRECTIONS: usize = 5;
/// A right side that seems to be a mix of up to this many columns is first tried by an active set.
const FEW_PARTS: f64 = 24.0;
/// The steps of that try. They allow for some wrong columns, but noise would need far more.
const BRIEF_STEPS: usize = 48;
/// Beside the right side's length, a shorter residual is too blurred by rounding to be certified.
const LEAST_DISTANCE: f64 = 1e-4;
/// Beside the right side's length, a smaller weight may be only the rounding of float32.
const LEAST_WEIGHT: f64 = 1e-5;
/// The float32 entries of a cache line.
const LINE: usize = 16;

pub(super) struct Sweeps<'a> {
    cone: Polytope<'a>,
    /// The generators, a row each. Rounding them takes as long as several sweeps, so it waits.
    columns: OnceLock<Result<Matrix<f32>>>,
}

/// How the sweeps for one right side ended.
enum Swept {
    /// The weights are optimal, and leave this distance.
    Certified(f64),
    /// They leave next to nothing, so only an active set tells a zero weight from a tiny one.
    NearTarget,
    GivenUp,
}

impl<'a> Sweeps<'a> {
    /// The shortcut, if it suits the cone.
    pub fn new(cone: Polytope<'a>) -> Result<Option<Self>> {
        let count = cone.samples.count();
        // Two random columns have a squared cosine of one over their length, and few have less.
        let may_suit = count as f64 <= MOST_OVERLAP * cone.samples.features() as f64;
        if count <= FEW_GENERATORS || !may_suit || overlap(cone)? > MOST_OVERLAP {
            return Ok(None);
        }
        Ok(Some(Self { cone, columns: OnceLock::new() }))
    }

    fn columns(&self, run: &Run) -> Result<&Matrix<f32>> {
        self.columns
            .get_or_init(|| rounded_generators(self.cone, run))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// See [`Shortcut::solve`](super::Shortcut::solve).
    pub fn solve(
        &self,
        queries: Samples,
        answers: &mut Answers,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<usize>> {
        if queries.validate("b").is_err() {
            return Ok((0..queries.count()).collect());
        }
        let mut target = vec![0.0; queries.features()];
        let mut weights = vec![0.0; self.cone.samples.count()];
        let mut slopes = Matrix::default();
        // What defeats a method on one right side is likely to defeat it on the next.
        let mut tries_active_set = true;
        for query in 0..queries.count() {
            queries.load(query, &[], &mut target);
            let target_length = norm(&target);
            self.cone.exact_products(as_row(&target), &mut slopes, run)?;

            if tries_active_set && apparent_parts(slopes.row(0), target_length) <= FEW_PARTS {
                let brief = Stopping { max_iter: BRIEF_STEPS, ..stopping };
                // A run of its own keeps a failure from being reported as an early stop.
                let found =
                    project_from(self.cone, queries, query, &[], brief, &Run::sequential())?;
                if found.status() == Status::Optimal {
                    answers.write_projection(query, self.cone, &found);
                    continue;
                }
                tries_active_set = false;
            }
            match self.sweep(&target, &mut slopes, &mut weights, stopping, run)? {
                Swept::Certified(distance) => answers.write(query, self.cone, &weights, distance),
                Swept::NearTarget => {
                    let mut start: Vec<Member> = weights.iter().copied().enumerate().collect();
                    start.retain(|&(_, weight)| weight > LEAST_WEIGHT * target_length);
                    let found = project_from(self.cone, queries, query, &start, stopping, run)?;
                    answers.write_projection(query, self.cone, &found);
                }
                Swept::GivenUp => return Ok((query..queries.count()).collect()),
            }
        }
        Ok(Vec::new())
    }

    /// Writes the generators' `weights`. At first `slopes` holds their products with `target`.
    fn sweep(
        &self,
        target: &[f64],
        slopes: &mut Matrix,
        weights: &mut [f64],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Swept> {
        let target_length = norm(target);
        let mut residual = target.to_vec();
        weights.fill(0.0);
        for correction in 0..MOST_CORRECTIONS {
            let distance = norm(&residual);
            if distance <= LEAST_DISTANCE * target_length {
                return Ok(Swept::NearTarget);
            }
            if correction > 0 {
                self.cone.exact_products(as_row(&residual), slopes, run)?;
            }
            // The residual is off by the rounding of terms about as long as the target.
            let reachable = (FINAL_COSINE * distance).max(ROUNDING * target_length);
            let allowed = reachable.min(stopping.tol * distance);
            if largest_violation(weights, slopes.row(0)) <= allowed {
                return Ok(Swept::Certified(distance));
            }
            let goal = allowed / 2.0;
            if correct(self.columns(run)?, weights, slopes.row(0), goal, run)? == Descent::TooSlow {
                break;
            }
            self.write_residual(target, weights, &mut residual, run)?;
        }
        Ok(Swept::GivenUp)
    }

    /// Writes `target − Σ wⱼ aⱼ`, from the matrix as it was given.
    fn write_residual(
        &self,
        target: &[f64],
        weights: &[f64],
        residual: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        let mut solution = weights.to_vec();
        self.cone.prepared.scale_products(&mut solution, 1.0);
        let mut point = Matrix::default();
        let matrix = Embedded::new(self.cone.samples.transposed(), &[]);
        matrix.products(as_row(&solution), &mut point, run)?;
        for ((out, wanted), reached) in residual.iter_mut().zip(target).zip(point.row(0)) {
            *out = wanted - reached;
        }
        Ok(())
    }
}

fn as_row(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, 1, values.len())
}

/// About how many columns a target of this `length` is a mix of, by its `products` with them.
///
/// An even mix of `k` orthogonal columns has a cosine of `1/√k` with each, so the fourth powers of
/// the cosines sum to `1/k`. Those of chance add little.
fn apparent_parts(products: &[f64], length: f64) -> f64 {
    let inverse_length = length.max(f64::MIN_POSITIVE).recip();
    sum_of(products, |product| (product * inverse_length).max(0.0).powi(4)).recip()
}

/// An estimate of the sum of a generator's squared cosines with all others.
fn overlap(cone: Polytope) -> Result<f64> {
    let count = cone.samples.count();
    // Neighbours are often the most alike, so the probes come in runs. These are also quick to
    // read.
    let half = PROBES / 2;
    let probes: Vec<usize> = (0..half).chain(count - half..count).collect();
    let mut vectors = Matrix::default();
    cone.embedded().gather(&probes, &mut vectors)?;
    for (vector, &probe) in vectors.padded_rows_mut().zip(&probes) {
        scale(vector, cone.prepared.scale(probe));
    }
    let mut sum = 0.0;
    for first in 0..PROBES {
        for second in 0..first {
            sum += dot(vectors.padded(first), vectors.padded(second)).powi(2);
        }
    }
    let pairs = PROBES * (PROBES - 1) / 2;
    Ok(sum / pairs as f64 * count as f64)
}

/// The generators in float32, a row each.
fn rounded_generators(cone: Polytope, run: &Run) -> Result<Matrix<f32>> {
    let count = cone.samples.count();
    let scales: Vec<f64> = (0..count).map(|column| cone.prepared.scale(column)).collect();
    let mut rows = Matrix::default();
    if cone.samples.has_contiguous_rows() {
        cone.samples.round_rows(0..count, |column| scales[column], &mut rows)?;
        return Ok(rows);
    }
    match cone.samples.transposed() {
        Samples::F32(matrix) => round_columns(matrix, &scales, &mut rows, run)?,
        Samples::F64(matrix) => round_columns(matrix, &scales, &mut rows, run)?,
    }
    Ok(rows)
}

/// Makes the rows of `out` the columns of `matrix`, each times its scale, in float32.
fn round_columns<T: Real>(
    matrix: ArrayView2<T>,
    scales: &[f64],
    out: &mut Matrix<f32>,
    run: &Run,
) -> Result<()> {
    out.reshape(matrix.ncols(), matrix.nrows())?;
    // A strip of rows gives each row of `out` one whole cache line.
    let mut lines = vec![[0.0; LINE]; matrix.ncols()];
    for (index, strip) in matrix.axis_chunks_iter(Axis(0), LINE).enumerate() {
        run.check()?;
        if strip.nrows() < LINE {
            lines.fill([0.0; LINE]);
        }
        for (lane, row) in strip.rows().into_iter().enumerate() {
            let row = row.as_standard_layout();
            let row = row.as_slice().unwrap_or_default();
            for ((line, &entry), scale) in lines.iter_mut().zip(row).zip(scales) {
                line[lane % LINE] = (entry.into() * scale) as f32;
            }
        }
        vectorised(
            #[inline(always)]
            || {
                for (column, line) in out.padded_rows_mut().zip(&lines) {
                    column[index * LINE..][..LINE].copy_from_slice(line);
                }
            },
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;
    use crate::models::polytope::Prepared;

    #[test]
    fn only_a_mix_of_many_columns_needs_the_rounded_matrix() {
        let mut rng = fastrand::Rng::with_seed(0);
        let generators = Array2::from_shape_simple_fn((150, 400), || rng.f64() - 0.5);
        let samples = Samples::F64(generators.view());
        let run = Run::sequential();
        let prepared = Prepared::cone("A", samples, false, &run).unwrap();
        for (n_parts, is_swept) in [(5, false), (100, true)] {
            let parts = generators.slice(ndarray::s![..n_parts, ..]);
            let mix = parts.sum_axis(Axis(0)).insert_axis(Axis(0));
            let mut solutions = Array2::zeros((150, 1));
            let mut norms = Array1::zeros(1);
            let mut answers = Answers { solutions: solutions.view_mut(), norms: norms.view_mut() };
            let sweeps = Sweeps::new(Polytope { samples, prepared: &prepared }).unwrap().unwrap();
            sweeps.solve(Samples::F64(mix.view()), &mut answers, Stopping::EXACT, &run).unwrap();
            assert_eq!(sweeps.columns.get().is_some(), is_swept);
            assert!((solutions.sum() - n_parts as f64).abs() < 1e-10);
        }
    }
}
