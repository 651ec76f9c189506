//! The cones of sets, and the angles between them.

use std::sync::Arc;

use nearhull_core::models::cones::{self, SpannedCone};
use nearhull_core::models::views;
use nearhull_core::{Samples, search};
use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Candidates, Floats, Indices, Rows, Vector, candidates, entries, samples_of};
use crate::call::{Call, to_python};
use crate::solvers::PASSES;
use crate::store::WantedArgument;

fn angle_work(cone: &SpannedCone, other: &Samples) -> f64 {
    let fewer = cone.count().min(other.count()) as f64;
    let together = (cone.count() + other.count()) as f64;
    together * (10.0 * entries(other) + 4e3 * fewer * fewer)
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

#[pyclass(frozen, module = "nearhull._core")]
pub struct Cone(Arc<SpannedCone>);

#[pymethods]
impl Cone {
    fn __len__(&self) -> usize {
        self.0.count()
    }

    fn generators<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        Ok(self.0.generators().map_err(to_python)?.into_pyarray(py))
    }
}

#[pyfunction]
pub fn span_cones(py: Python, call: &Call, generators: Vec<Floats>) -> PyResult<Vec<Cone>> {
    let generators = samples_of(&generators);
    let work = generators.iter().map(|cone| 10.0 * entries(cone) * cone.count() as f64).sum();
    let cones = call.run(py, work, |run| SpannedCone::each(&generators, run))?;
    Ok(cones.into_iter().map(|cone| Cone(Arc::new(cone))).collect())
}

#[pyfunction]
pub fn cone_angles<'py>(
    py: Python<'py>,
    call: &Call,
    cone: &Cone,
    other: Floats,
) -> PyResult<Vector<'py>> {
    let other = other.samples();
    let work = angle_work(&cone.0, &other);
    let angles = call.run(py, work, |run| cones::angles(&cone.0, other, call.stopping, run))?;
    Ok(angles.into_pyarray(py))
}

#[pyclass(frozen, module = "nearhull._core")]
pub struct ConeStore(search::ConeStore);

impl ConeStore {
    fn work(&self, queries: &[Samples], classes: usize) -> f64 {
        let largest = self.0.cones().iter().max_by_key(|cone| cone.count());
        let each = |query| largest.map_or(0.0, |cone| angle_work(cone, query));
        classes as f64 * queries.iter().map(each).sum::<f64>()
    }
}

#[pymethods]
impl ConeStore {
    #[new]
    fn new(cones: Vec<Bound<Cone>>) -> Self {
        Self(search::ConeStore::new(cones.iter().map(|cone| cone.get().0.clone()).collect()))
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        queries: Vec<Floats>,
        classes: Option<Indices>,
    ) -> PyResult<Rows<'py>> {
        let queries = samples_of(&queries);
        let classes = Indices::or_all(classes, self.0.cones().len());
        let work = self.work(&queries, classes.len());
        let found =
            call.run(py, work, |run| self.0.distances(&queries, &classes, call.stopping, run))?;
        Ok(found.into_pyarray(py))
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        queries: Vec<Floats>,
        wanted: WantedArgument,
        classes: Option<Indices>,
    ) -> PyResult<Candidates<'py>> {
        let queries = samples_of(&queries);
        let classes = Indices::or_all(classes, self.0.cones().len());
        let work = self.work(&queries, classes.len());
        let found = call.run(py, work, |run| {
            self.0.nearest(&queries, &classes, wanted.0, call.stopping, run)
        })?;
        Ok(candidates(py, &found))
    }
}

#[pyfunction]
pub fn gap_vectors<'py>(py: Python<'py>, call: &Call, classes: Vec<Floats>) -> PyResult<Rows<'py>> {
    let classes = samples_of(&classes);
    let work =
        classes.iter().map(|class| 10.0 * PASSES * entries(class) * class.count() as f64).sum();
    let doubles = classes.into_iter().map(|class| match class {
        Samples::F64(view) => Ok(view),
        Samples::F32(_) => Err(PyValueError::new_err("gap vectors need cones in float64")),
    });
    let classes = doubles.collect::<PyResult<Vec<_>>>()?;
    Ok(call.run(py, work, |run| cones::gap_vectors(&classes, call.stopping, run))?.into_pyarray(py))
}
