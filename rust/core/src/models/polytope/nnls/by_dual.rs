//! A shortcut for many right sides and a few independent columns, most of which are in a solution.
//!
//! With the Gram matrix `G` and the products `q`, the optimum is `w = G⁻¹ (q + λ)`, where the
//! multipliers `λ ≥ 0` minimise `λᵀ G⁻¹ λ + 2 λᵀ G⁻¹ q`. That is an NNLS problem too, and its
//! members are the columns with no weight. So the fuller a solution is, the fewer steps it takes.

use faer::Side::Lower;
use faer::linalg::solvers::DenseSolveCore;

use super::batch::LEAST_DISTANCE_TO_SPAN;
use super::searches;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::scale_each;
use crate::models::polytope::Polytope;
use crate::solver::active_set::{Columns, Problem, ROUNDING, Reuse, Solver};
use crate::{Result, Run, Samples, Stopping};

/// Fewer right sides do not pay for the inverse.
const LEAST_RIGHT_SIDES: usize = 64;
/// The share of columns with no weight past which the primal problem is the quicker.
const MOST_ZEROS: f64 = 0.6;
/// The right sides from which that share is estimated.
const PROBES: usize = 4;

pub(super) struct Dual {
    /// The root of each diagonal entry of `G⁻¹`. The dual's columns are divided by these lengths.
    lengths: Vec<f64>,
    /// The Gram matrix of the dual's columns.
    dual_gram: Matrix,
    /// The map from a right side's products to those of the dual's target.
    to_dual: Matrix,
}

impl Dual {
    /// The shortcut, if it suits the cone, which has this Gram matrix, and the `queries`.
    pub fn new(cone: Polytope, gram: &Matrix, queries: Samples) -> Result<Option<Self>> {
        let may_pay = cone.is_solved_whole() && queries.count() >= LEAST_RIGHT_SIDES;
        if !may_pay || share_of_zeros(cone, queries)? > MOST_ZEROS {
            return Ok(None);
        }
        let Ok(cholesky) = gram.view().llt(Lower) else { return Ok(None) };
        let inverse = cholesky.inverse();
        let count = gram.rows();
        // Each length is one over a column's distance from the span of the others.
        let lengths: Vec<f64> = (0..count).map(|column| inverse[(column, column)].sqrt()).collect();
        if !lengths.iter().all(|length| length * LEAST_DISTANCE_TO_SPAN <= 1.0) {
            return Ok(None);
        }
        let mut dual_gram = Matrix::zeros(count, count)?;
        let mut to_dual = Matrix::zeros(count, count)?;
        for row in 0..count {
            for column in 0..count {
                let entry = inverse[(row, column)] / lengths[row];
                dual_gram.row_mut(row)[column] = entry / lengths[column];
                to_dual.row_mut(row)[column] = -entry;
            }
        }
        Ok(Some(Self { lengths, dual_gram, to_dual }))
    }

    /// The weights for each row of `products`.
    pub fn weights(
        &self,
        products: &Matrix,
        squares: &[f64],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Matrix> {
        // Each row holds a target, and then its weights.
        let mut rows = Matrix::default();
        rows.set_products(products.view(), self.to_dual.view())?;
        let mut solver = Solver::default();
        let mut reuse = Reuse::Nothing;
        for (query, square) in squares.iter().enumerate() {
            let problem = Problem {
                columns: Columns::Gram(&self.dual_gram),
                target: rows.padded(query),
                simplices: &[],
                threshold: ROUNDING * square.sqrt(),
            };
            // However this ends, the weights are judged by the primal's conditions.
            let mut steps_left = stopping.max_iter;
            solver.solve(&problem, &[], reuse, &mut steps_left, run)?;
            reuse = Reuse::Columns;

            // The dual's gradient is the primal's solution.
            let weights = rows.row_mut(query);
            for (weight, gradient) in weights.iter_mut().zip(solver.residual()) {
                *weight = gradient.max(0.0);
            }
            scale_each(weights, 1.0, &self.lengths);
            for &column in solver.passive_set() {
                weights[column] = 0.0;
            }
        }
        Ok(rows)
    }
}

/// The share of the weights that are zero, for a few evenly spaced `queries`.
fn share_of_zeros(cone: Polytope, queries: Samples) -> Result<f64> {
    // These solves are not the caller's, so they must not count in its run.
    let run = Run::sequential();
    let mut members = 0;
    for probe in 0..PROBES {
        let query = probe * queries.count() / PROBES;
        for search in searches(cone, queries, query..query + 1, Stopping::EXACT, &run)? {
            members += search.state.set.members.len();
        }
    }
    Ok(1.0 - members as f64 / (PROBES * cone.samples.count()) as f64)
}
