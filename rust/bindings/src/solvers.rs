//! The solvers that need no gallery: least squares, factorisations and enclosing balls.

use ndarray::Axis;
use nearhull_core::models::{ball, polytope};
use nearhull_core::{Samples, nmf};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Floats, Rows, Vector, entries, samples_of};
use crate::call::Call;

/// About the passes over its data that an iterative solver makes.
pub const PASSES: f64 = 100.0;

/// About the multiplications that projecting one query onto `count` samples takes.
pub fn projection_work(count: usize, features: usize) -> f64 {
    let count = count as f64;
    let features = features as f64;
    let scoring = count * (features + 400.0) + 1e4;
    // A hard query's face grows as large as it can.
    let faces = count * count.min(features).powi(2) / 8.0;
    scoring + faces
}

#[pyfunction]
pub fn nnls<'py>(
    py: Python<'py>,
    call: &Call,
    matrix: Floats,
    right_sides: Floats,
    is_single: bool,
) -> PyResult<Bound<'py, PyTuple>> {
    let matrix = matrix.samples();
    let right_sides = right_sides.samples();
    let work = projection_work(matrix.features(), matrix.count()) * right_sides.features() as f64;
    let (solutions, norms) =
        call.run(py, work, |run| polytope::nnls(matrix, right_sides, call.stopping, run))?;
    match norms.first() {
        Some(norm) if is_single => {
            (solutions.remove_axis(Axis(1)).into_pyarray(py), norm).into_pyobject(py)
        }
        _ => (solutions.into_pyarray(py), norms.into_pyarray(py)).into_pyobject(py),
    }
}

#[pyfunction]
pub fn factorise<'py>(
    py: Python<'py>,
    call: &Call,
    data: Floats,
    rank: usize,
    exact_steps: bool,
) -> PyResult<(Rows<'py>, usize)> {
    let purpose = if exact_steps { nmf::Purpose::ExactSteps } else { nmf::Purpose::Fit };
    let data = data.samples();
    let found = call.run(py, PASSES * entries(&data) * rank as f64, |run| match data {
        Samples::F32(data) => nmf::factorise(data, rank, call.stopping, purpose, run),
        Samples::F64(data) => nmf::factorise(data, rank, call.stopping, purpose, run),
    })?;
    Ok((found.components.into_pyarray(py), found.iterations))
}

#[pyfunction]
pub fn enclosing_balls<'py>(
    py: Python<'py>,
    call: &Call,
    classes: Vec<Floats>,
) -> PyResult<Vec<(Vector<'py>, f64)>> {
    let classes = samples_of(&classes);
    let work =
        classes.iter().map(|class| PASSES * projection_work(class.count(), class.features()));
    let balls =
        call.run(py, work.sum(), |run| ball::enclosing_balls(&classes, call.stopping, run))?;
    Ok(balls.into_iter().map(|ball| (ball.centre.into_pyarray(py), ball.radius)).collect())
}
