//! A shortcut for many columns that are nearly orthogonal.
//!
//! About half of such columns are in a solution, and an active set pays for each with a pass over
//! its face. Coordinate descent reaches the same point in a few dozen passes over those columns.

use faer::MatRef;
use ndarray::{ArrayView2, Axis};

use super::{Answers, is_certified};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, Real};
use crate::linalg::simd::{dot, norm, scale, vectorised};
use crate::models::polytope::{FEW_GENERATORS, Polytope};
use crate::solver::column_generation::TRUSTED_DISTANCE;
use crate::solver::sweeps::{Descent, correct, largest_violation};
use crate::{Result, Run, Samples, Stopping};

/// The columns from which their overlap is estimated.
const PROBES: usize = 12;
/// The most that a column's squared cosines with all others may sum to, on average. For random
/// columns that sum is their number over their length.
const MOST_OVERLAP: f64 = 1.25;
/// Whatever `tol` allows, sweeps go on to this cosine, so that weights have a direct solve's digits.
const FINAL_COSINE: f64 = 1e-12;
/// Two corrections give all digits. The others are for columns that were left out too early.
const MOST_CORRECTIONS: usize = 5;
/// The float32 entries of a cache line.
const LINE: usize = 16;

pub(super) struct Sweeps<'a> {
    cone: Polytope<'a>,
    /// The generators, a row each.
    columns: Matrix<f32>,
}

impl<'a> Sweeps<'a> {
    /// The shortcut, if it suits the cone.
    pub fn new(cone: Polytope<'a>, run: &Run) -> Result<Option<Self>> {
        let count = cone.samples.count();
        // Two random columns have a squared cosine of one over their length, and few have less.
        let may_suit = count as f64 <= MOST_OVERLAP * cone.samples.features() as f64;
        if count <= FEW_GENERATORS || !may_suit || overlap(cone)? > MOST_OVERLAP {
            return Ok(None);
        }
        let scales: Vec<f64> = (0..count).map(|column| cone.prepared.scale(column)).collect();
        let mut columns = Matrix::default();
        match cone.samples.transposed() {
            _ if cone.samples.has_contiguous_rows() => {
                cone.samples.round_rows(0..count, |column| scales[column], &mut columns)?;
            }
            Samples::F32(matrix) => round_columns(matrix, &scales, &mut columns, run)?,
            Samples::F64(matrix) => round_columns(matrix, &scales, &mut columns, run)?,
        }
        Ok(Some(Self { cone, columns }))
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
        let mut weights = vec![0.0; self.columns.rows()];
        for query in 0..queries.count() {
            queries.load(query, &[], &mut target);
            let Some(distance) = self.project(&target, &mut weights, stopping, run)? else {
                // What defeats one right side is likely to defeat the next.
                return Ok((query..queries.count()).collect());
            };
            answers.write(query, self.cone, &weights, distance);
        }
        Ok(Vec::new())
    }

    /// Writes the generators' optimal `weights` and returns the distance, unless it gives up.
    fn project(
        &self,
        target: &[f64],
        weights: &mut [f64],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Option<f64>> {
        let tol = stopping.tol.min(FINAL_COSINE);
        let target_length = norm(target);
        let mut residual = target.to_vec();
        let mut slopes = Matrix::default();
        weights.fill(0.0);
        for _ in 0..MOST_CORRECTIONS {
            let distance = norm(&residual);
            // Only an active set tells a weight of zero from a tiny one when nothing is left over.
            if distance <= TRUSTED_DISTANCE * target_length {
                break;
            }
            self.cone.exact_products(as_row(&residual), &mut slopes, run)?;
            let violation = largest_violation(weights, slopes.row(0));
            if is_certified(violation, distance, target_length, tol) {
                return Ok(Some(distance));
            }
            let goal = tol * distance / 2.0;
            if correct(&self.columns, weights, slopes.row(0), goal, run)? == Descent::TooSlow {
                break;
            }
            self.write_residual(target, weights, &mut residual, run)?;
        }
        Ok(None)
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

/// An estimate of the sum of a generator's squared cosines with all others.
fn overlap(cone: Polytope) -> Result<f64> {
    let count = cone.samples.count();
    // Neighbours are often the most alike, so the probes come in runs. These are also quick to read.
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
