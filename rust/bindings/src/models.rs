//! Single queries against cones, hulls, regions and balls.

use ndarray::Axis;
use nearhull_core::Samples;
use nearhull_core::models::ball;
use nearhull_core::models::polytope::{self, Polytope, Prepared, Shape};
use nearhull_core::models::region::{Metric, Region};
use nearhull_core::search::driver::{self, Wanted};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Floats, entries, samples_of};
use crate::call::Call;

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// How many times the work of a hull a region takes, roughly.
const REGION_WORK: f64 = 50.0;

/// About the multiplications that projecting `queries` onto `samples` takes, solver included.
pub fn projection_work(samples: &Samples, queries: usize) -> f64 {
    let (count, features) = (samples.count() as f64, samples.features() as f64);
    // The last term is for the hard queries, whose faces grow as large as they can.
    let query = count * (features + 400.0) + 1e4 + count * count.min(features).powi(2) / 8.0;
    queries as f64 * query
}

#[pyclass(frozen, module = "nearhull._core")]
pub struct Model {
    samples: Py<PyAny>,
    prepared: Prepared,
    region: Option<(Vec<f64>, bool, Metric)>,
}

impl Model {
    fn polytope<'a>(&'a self, samples: &'a Floats) -> Polytope<'a> {
        Polytope { samples: samples.samples(), prepared: &self.prepared }
    }

    fn region<'a>(&'a self, samples: &'a Floats) -> Option<Region<'a>> {
        let (vertex, extended, metric) = self.region.as_ref()?;
        Some(Region { hull: self.polytope(samples), vertex, extended: *extended, metric: *metric })
    }

    fn work(&self, samples: &Floats, queries: usize) -> f64 {
        projection_work(&samples.samples(), queries)
            * if self.region.is_some() { REGION_WORK } else { 1.0 }
    }
}

#[pyfunction]
pub fn gram_pays(samples: usize, features: usize, queries: usize) -> bool {
    polytope::gram_pays(samples, features, queries)
}

#[pyfunction]
#[pyo3(signature = (call, classes, keep_grams, hull, region = None))]
pub fn prepare<'py>(
    py: Python<'py>,
    call: &Call,
    classes: Vec<Bound<'py, PyAny>>,
    keep_grams: Vec<bool>,
    hull: bool,
    region: Option<(PyReadonlyArray2<f64>, bool, bool)>,
) -> PyResult<Vec<Model>> {
    let arrays = classes.iter().map(|class| class.extract()).collect::<PyResult<Vec<Floats>>>()?;
    let specs: Vec<_> = samples_of(&arrays).into_iter().zip(keep_grams).collect();
    let passes =
        |samples: &Samples, keep_gram| 40.0 + if keep_gram { samples.count() as f64 } else { 0.0 };
    let work = specs
        .iter()
        .map(|(samples, keep_gram)| entries(samples) * passes(samples, *keep_gram))
        .sum();
    let shape = if hull { Shape::Hull } else { Shape::Cone };
    let prepared = call.run(py, work, |run| Prepared::classes(&specs, shape, run))?;
    let models =
        classes.into_iter().zip(prepared).enumerate().map(|(index, (samples, prepared))| {
            let region = region.as_ref().map(|(vertices, extended, l1)| {
                (
                    vertices.as_array().row(index).to_vec(),
                    *extended,
                    if *l1 { Metric::L1 } else { Metric::L2 },
                )
            });
            Model { samples: samples.unbind(), prepared, region }
        });
    Ok(models.collect())
}

#[pyfunction]
pub fn distances(
    py: Python,
    call: &Call,
    models: Vec<Bound<Model>>,
    queries: Floats,
    nearest_only: bool,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let arrays = models
        .iter()
        .map(|model| model.get().samples.extract(py))
        .collect::<PyResult<Vec<Floats>>>()?;
    let pairs = || models.iter().map(Bound::get).zip(&arrays);
    let (queries, out, stopping) = (queries.samples(), out.as_array_mut(), call.stopping);
    let work = pairs().map(|(model, samples)| model.work(samples, queries.count())).sum();
    let wanted = if nearest_only { Wanted::Nearest } else { Wanted::All };
    match pairs().map(|(model, samples)| model.region(samples)).collect::<Option<Vec<_>>>() {
        Some(regions) => call
            .run(py, work, |run| driver::distances(&regions, queries, wanted, stopping, out, run)),
        None => {
            let polytopes: Vec<_> =
                pairs().map(|(model, samples)| model.polytope(samples)).collect();
            call.run(py, work, |run| {
                driver::distances(&polytopes, queries, wanted, stopping, out, run)
            })
        }
    }
}

#[pyfunction]
pub fn project<'py>(
    py: Python<'py>,
    call: &Call,
    model: &Model,
    queries: Floats,
) -> PyResult<(Vector<'py>, Vector<'py>, Vector<'py, i64>, Vector<'py, i64>)> {
    let (samples, queries, stopping) =
        (model.samples.extract(py)?, queries.samples(), call.stopping);
    let (polytope, region) = (model.polytope(&samples), model.region(&samples));
    let found = call.run(py, model.work(&samples, queries.count()), |run| match region {
        Some(region) => driver::project(&region, queries, stopping, run),
        None => driver::project(&polytope, queries, stopping, run),
    })?;
    Ok((
        found.distances.into_pyarray(py),
        PyArray1::from_iter(py, found.members.iter().map(|member| member.1)),
        PyArray1::from_iter(py, found.members.iter().map(|member| member.0 as i64)),
        PyArray1::from_iter(py, [0].iter().chain(&found.ends).map(|&end| end as i64)),
    ))
}

#[pyfunction]
pub fn separator<'py>(
    py: Python<'py>,
    call: &Call,
    model: &Model,
    query: Floats,
) -> PyResult<(Vector<'py>, f64, f64)> {
    let (samples, query) = (model.samples.extract(py)?, query.samples());
    let region =
        model.region(&samples).ok_or_else(|| PyValueError::new_err("the model is no region"))?;
    let found =
        call.run(py, model.work(&samples, 1), |run| region.separator(query, call.stopping, run))?;
    Ok((found.slopes.into_pyarray(py), found.offset, found.distance))
}

#[pyfunction]
pub fn nnls<'py>(
    py: Python<'py>,
    call: &Call,
    matrix: Floats,
    right_sides: Floats,
    is_single: bool,
) -> PyResult<Bound<'py, PyTuple>> {
    let (matrix, right_sides) = (matrix.samples(), right_sides.samples());
    let work = projection_work(&matrix.transposed(), right_sides.features());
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
pub fn enclosing_balls<'py>(
    py: Python<'py>,
    call: &Call,
    classes: Vec<Floats>,
) -> PyResult<Vec<(Vector<'py>, f64)>> {
    let classes = samples_of(&classes);
    let work = classes.iter().map(|class| projection_work(class, 100)).sum();
    let balls = call.run(py, work, |run| ball::enclosing_balls(&classes, call.stopping, run))?;
    Ok(balls.into_iter().map(|ball| (ball.centre.into_pyarray(py), ball.radius)).collect())
}
