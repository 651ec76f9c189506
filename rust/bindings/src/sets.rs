//! Factorisations, and whole sets against classes.

use nearhull_core::models::cones::{self, SpannedCone};
use nearhull_core::models::{hull_pair, views};
use nearhull_core::{Member, Samples, nmf};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::arrays::{Floats, entries, samples_of};
use crate::call::Call;
use crate::models::{Vector, projection_work};

type Rows<'py> = Bound<'py, PyArray2<f64>>;

/// About the passes over its data that an iterative solver makes.
const PASSES: f64 = 100.0;

fn angle_work(cone: &SpannedCone, other: &Samples) -> f64 {
    let (count, other_count) = (cone.count() as f64, other.count() as f64);
    let (fewer, together) = (count.min(other_count), count + other_count);
    together * (10.0 * entries(other) + 4e3 * fewer * fewer)
}

#[pyfunction]
pub fn factorise<'py>(
    py: Python<'py>,
    call: &Call,
    data: Floats,
    rank: usize,
) -> PyResult<(Rows<'py>, usize)> {
    let data = data.samples();
    let found = call.run(py, PASSES * entries(&data) * rank as f64, |run| match data {
        Samples::F32(data) => nmf::factorise(data, rank, call.stopping, nmf::Purpose::Fit, run),
        Samples::F64(data) => nmf::factorise(data, rank, call.stopping, nmf::Purpose::Fit, run),
    })?;
    Ok((found.components.into_pyarray(py), found.iterations))
}

#[pyfunction]
pub fn cone_generators<'py>(
    py: Python<'py>,
    call: &Call,
    sets: Vec<Floats>,
    ranks: Vec<usize>,
) -> PyResult<Vec<Rows<'py>>> {
    let sets: Vec<_> = samples_of(&sets).into_iter().zip(ranks).collect();
    let work = sets.iter().map(|(set, rank)| PASSES * entries(set) * *rank as f64).sum();
    let found = call.run(py, work, |run| cones::generators_of_sets(&sets, call.stopping, run))?;
    Ok(found.into_iter().map(|generators| generators.into_pyarray(py)).collect())
}

#[pyfunction]
pub fn view_counts(
    py: Python,
    call: &Call,
    sets: Vec<Floats>,
    most: usize,
) -> PyResult<Vec<usize>> {
    let sets = samples_of(&sets);
    let work = sets.iter().map(entries).sum();
    call.run(py, work, |run| views::view_counts(&sets, most, run))
}

#[pyclass(frozen, module = "nearhull._core")]
pub struct Cone(SpannedCone);

#[pyfunction]
pub fn span_cones(py: Python, call: &Call, generators: Vec<Floats>) -> PyResult<Vec<Cone>> {
    let generators = samples_of(&generators);
    let work = generators.iter().map(|cone| 10.0 * entries(cone) * cone.count() as f64).sum();
    Ok(call
        .run(py, work, |run| SpannedCone::each(&generators, run))?
        .into_iter()
        .map(Cone)
        .collect())
}

#[pyfunction]
pub fn cone_angles<'py>(
    py: Python<'py>,
    call: &Call,
    cone: &Cone,
    other: Floats,
) -> PyResult<Vector<'py>> {
    let other = other.samples();
    let angles = call.run(py, angle_work(&cone.0, &other), |run| {
        cones::angles(&cone.0, other, call.stopping, run)
    })?;
    Ok(angles.into_pyarray(py))
}

#[pyfunction]
pub fn cone_dissimilarities(
    py: Python,
    call: &Call,
    classes: Vec<Bound<Cone>>,
    queries: Vec<Floats>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let classes: Vec<_> = classes.iter().map(|class| &class.get().0).collect();
    let (queries, out) = (samples_of(&queries), out.as_array_mut());
    let work = queries
        .iter()
        .flat_map(|query| classes.iter().map(move |class| angle_work(class, query)))
        .sum();
    call.run(py, work, |run| cones::dissimilarities(&classes, &queries, call.stopping, out, run))
}

#[pyfunction]
pub fn gap_vectors<'py>(
    py: Python<'py>,
    call: &Call,
    classes: Vec<PyReadonlyArray2<f64>>,
) -> PyResult<Rows<'py>> {
    let classes: Vec<_> = classes.iter().map(PyReadonlyArray2::as_array).collect();
    let work =
        classes.iter().map(|class| 10.0 * PASSES * (class.len() * class.nrows()) as f64).sum();
    Ok(call.run(py, work, |run| cones::gap_vectors(&classes, call.stopping, run))?.into_pyarray(py))
}

#[pyfunction]
pub fn hull_distances(
    py: Python,
    call: &Call,
    classes: Vec<Floats>,
    queries: Vec<Floats>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (classes, queries, out) = (samples_of(&classes), samples_of(&queries), out.as_array_mut());
    let total = |sets: &[Samples]| {
        sets.iter().map(|set| projection_work(set, PASSES as usize)).sum::<f64>()
    };
    let work = total(&classes) * queries.len() as f64 + total(&queries) * classes.len() as f64;
    call.run(py, work, |run| hull_pair::hull_distances(&classes, &queries, call.stopping, out, run))
}

#[pyfunction]
pub fn nearest_points(
    py: Python,
    call: &Call,
    samples: Floats,
    query: Floats,
) -> PyResult<Vec<Member>> {
    let hulls = [samples.samples(), query.samples()];
    let work = hulls.iter().map(|hull| projection_work(hull, PASSES as usize)).sum();
    let [members, _] =
        call.run(py, work, |run| hull_pair::nearest_points(hulls, call.stopping, run))?.members;
    Ok(members)
}
