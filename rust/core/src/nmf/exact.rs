//! Alternating non-negative least squares with every half-step solved exactly by an active set: the
//! method of Kim and Park (2008). No half-step can raise the error.

use ndarray::ArrayView2;

use super::{Descent, Ending, Errors};
use crate::linalg::matrix::{Matrix, Real};
use crate::linalg::samples::as_mat;
use crate::linalg::simd::normalise;
use crate::models::polytope::nnls;
use crate::{Result, Run, Samples, Stopping};

/// Improves `components` in float64 for `data` times `unit`.
pub(super) fn alternate<T: Real>(
    data: ArrayView2<T>,
    unit: f64,
    components: &mut Matrix,
    stopping: Stopping,
    run: &Run,
) -> Result<Descent> {
    let mut scaled = Matrix::zeros(data.nrows(), data.ncols())?;
    for (row, sample) in scaled.padded_rows_mut().zip(data.rows()) {
        for (out, &entry) in row.iter_mut().zip(sample) {
            *out = entry.into() * unit;
        }
    }
    let mut errors = Errors::new::<f64>(scaled.view().squared_norm_l2());
    let data = Samples::F64(scaled.array_view());
    for iteration in 1..=stopping.max_iter {
        let basis = Samples::F64(components.array_view()).transposed();
        let (weights, _) = nnls(basis, data.transposed(), Stopping::EXACT, run)?;
        let (found, norms) = nnls(Samples::F64(weights.t()), data, Stopping::EXACT, run)?;
        for row in 0..components.rows() {
            // Any component is optimal for weights of zero. The old one may be taken up again.
            if weights.row(row).iter().any(|&weight| weight > 0.0) {
                components.view_mut().row_mut(row).copy_from(as_mat(found.view()).row(row));
                normalise(components.row_mut(row));
            }
        }
        run.advance(1);
        errors.record(norms.dot(&norms));
        if errors.have_settled(stopping.tol) {
            return Ok(Descent { iterations: iteration, ending: Ending::Settled, errors });
        }
    }
    Ok(Descent { iterations: stopping.max_iter, ending: Ending::OutOfIterations, errors })
}
