//! What the shortcuts for many right sides share: the products, and the check of their weights.

use super::Answers;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::models::polytope::Polytope;
use crate::solver::column_generation::TRUSTED_DISTANCE;
use crate::solver::sweeps::largest_violation;
use crate::{Result, Run, Samples, Stopping};

/// A column nearer than this to the span of the others leaves an inverse too few digits.
pub(super) const LEAST_DISTANCE_TO_SPAN: f64 = 1e-3;

/// Whether a shortcut's point is the answer: no generator's cosine with the residual violates the
/// optimality conditions by more than `tol`, and the distance, a sum of terms of this `size`, has
/// kept its digits. NaN is never certified.
#[inline(always)]
fn is_certified(violation: f64, distance: f64, size: f64, tol: f64) -> bool {
    violation <= tol * distance && distance > TRUSTED_DISTANCE * size
}

/// See [`Shortcut::solve`](super::Shortcut::solve).
///
/// From their products with the generators and their squared lengths, `propose` gives non-negative
/// weights for each.
pub(super) fn solve(
    cone: Polytope,
    queries: Samples,
    propose: impl FnOnce(&Matrix, &[f64]) -> Result<Matrix>,
    answers: &mut Answers,
    stopping: Stopping,
    run: &Run,
) -> Result<Vec<usize>> {
    let gram = cone.prepared.gram.as_ref().expect("a shortcut was made from the Gram matrix");
    let mut products = Matrix::default();
    let mut scratch = Matrix::default();
    let embedded = Embedded::new(queries, &[]);
    let panel = embedded.panel(0..queries.count(), &mut scratch)?;
    cone.exact_products(panel, &mut products, run)?;
    // The product goes first, since its arithmetic hides the wait for memory.
    let squares = queries.squared_lengths();
    if queries.validate_by("b", 0..queries.count(), &squares).is_err() {
        // Only the whole array tells whether tiny right sides are valid.
        return Ok((0..queries.count()).collect());
    }

    let weights = propose(&products, &squares)?;
    let mut slopes = Matrix::default();
    slopes.set_products(weights.view(), gram.view())?;
    let mut unanswered = Vec::new();
    vectorised(
        #[inline(always)]
        || {
            for (query, &query_square) in squares.iter().enumerate() {
                let weights = weights.row(query);
                let slopes = slopes.row_mut(query);
                // |x − p|² = |x|² − p·x − p·(x − p).
                let mut square = query_square;
                let mut size = query_square.sqrt();
                let terms = slopes.iter_mut().zip(products.row(query)).zip(weights);
                for ((slope, product), weight) in terms {
                    *slope = product - *slope;
                    square -= weight * (product + *slope);
                    size += weight;
                }
                let distance = square.sqrt();
                let violation = largest_violation(weights, slopes);
                if is_certified(violation, distance, size, stopping.tol) {
                    answers.write(query, cone, weights, distance);
                } else {
                    unanswered.push(query);
                }
            }
        },
    );
    Ok(unanswered)
}
