//! A gallery of hulls, cones, regions or flats, and the queries to it.

use std::sync::Arc;

use nearhull_core::models::region::Metric;
use nearhull_core::search::{self, Kind, Queries, Wanted, route};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{
    Candidates, Floats, Indices, Rows, Vector, candidates, entries, index_array, samples_of,
};
use crate::call::{Call, to_python};
use crate::solvers::{PASSES, projection_work};

/// How many times the work of a hull a region takes, roughly.
const REGION_WORK: f64 = 50.0;
/// About the passes over the samples that preparing them takes, beside their Gram matrices.
const PREPARING_PASSES: f64 = 40.0;
/// A scan of a few queries takes this share of the work of projecting them.
const SCAN_WORK: f64 = 0.5;

#[pyclass(frozen, module = "nearhull._core")]
pub struct Shape(Kind);

#[pymethods]
impl Shape {
    #[staticmethod]
    #[pyo3(signature = (*, ridge = 0.0, size_charge = 0.0))]
    fn hull(ridge: f64, size_charge: f64) -> PyResult<Self> {
        if ![ridge, size_charge].iter().all(|value| (0.0..f64::INFINITY).contains(value)) {
            return Err(PyValueError::new_err("ridge and size_charge must not be negative"));
        }
        Ok(Self(Kind::Hull { ridge, size_charge }))
    }

    #[staticmethod]
    fn cone() -> Self {
        Self(Kind::Cone)
    }

    #[staticmethod]
    #[pyo3(signature = (*, extended, metric))]
    fn region(extended: bool, metric: &str) -> PyResult<Self> {
        match metric {
            "l1" => Ok(Self(Kind::Region { extended, metric: Metric::L1 })),
            "l2" => Ok(Self(Kind::Region { extended, metric: Metric::L2 })),
            _ => Err(PyValueError::new_err(format!("there is no metric {metric}"))),
        }
    }

    #[staticmethod]
    fn hull_pair() -> Self {
        Self(Kind::HullPair)
    }
}

#[pyfunction]
#[pyo3(signature = (call, sizes, n_rows, n_features, n_queries = None))]
pub fn gram_limit(
    call: &Call,
    sizes: Vec<usize>,
    n_rows: usize,
    n_features: usize,
    n_queries: Option<usize>,
) -> usize {
    route::gram_limit(sizes, n_rows, n_features, n_queries, call.forced())
}

/// The prepared classes come first, so that they are dropped before the array that they view.
#[pyclass(frozen, module = "nearhull._core")]
pub struct Segment {
    classes: Arc<search::Segment<'static>>,
    _samples: Floats,
}

#[pyfunction]
#[pyo3(signature = (call, shape, segments, gram_limit, *, is_searched = true))]
pub fn prepare(
    py: Python,
    call: &Call,
    shape: &Shape,
    segments: Vec<(Floats, Indices)>,
    gram_limit: usize,
    is_searched: bool,
) -> PyResult<Vec<Segment>> {
    let (arrays, offsets): (Vec<_>, Vec<_>) = segments.into_iter().unzip();
    let mut work = 0.0;
    let mut parts = Vec::with_capacity(arrays.len());
    for (array, Indices(offsets)) in arrays.iter().zip(offsets) {
        // SAFETY: each `Segment` owns its array, and each `Store` owns its `Segment`s.
        let samples = unsafe { array.lasting_samples() };
        let class_size = samples.count() / offsets.len().saturating_sub(1).max(1);
        work += entries(&samples) * (PREPARING_PASSES + class_size.min(gram_limit) as f64);
        parts.push((samples, offsets));
    }
    let prepared = call
        .run(py, work, |run| search::Segment::each(shape.0, parts, gram_limit, is_searched, run))?;
    let pairs = prepared.into_iter().zip(arrays);
    Ok(pairs
        .map(|(classes, samples)| Segment { classes: Arc::new(classes), _samples: samples })
        .collect())
}

#[pyfunction]
#[pyo3(signature = (call, segments, *, are_subspaces))]
pub fn prepare_flats(
    py: Python,
    call: &Call,
    segments: Vec<(Floats, Indices, Vec<f64>)>,
    are_subspaces: bool,
) -> PyResult<Vec<Segment>> {
    let prepare_one = |(array, Indices(offsets), radii): (Floats, Indices, Vec<f64>)| {
        // SAFETY: each `Segment` owns its array, and each `Store` owns its `Segment`s.
        let frames = unsafe { array.lasting_samples() };
        let classes = call.run(py, entries(&frames) * PREPARING_PASSES, |run| {
            search::Segment::of_flats(are_subspaces, frames, offsets, radii, run)
        })?;
        Ok(Segment { classes: Arc::new(classes), _samples: array })
    };
    segments.into_iter().map(prepare_one).collect()
}

/// The fields of `nearhull.models.base.Wanted`.
pub struct WantedArgument(pub Wanted);

impl<'py> FromPyObject<'_, 'py> for WantedArgument {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (count, slack, needs_distances): (usize, f64, bool) = object.extract()?;
        Ok(Self(Wanted { count: count.max(1), slack, needs_distances }))
    }
}

#[derive(FromPyObject)]
enum QueriesArgument {
    Vectors(Floats),
    Tracks(Floats, Indices),
    Hulls(Vec<Floats>),
}

impl QueriesArgument {
    fn with<T>(&self, work: impl FnOnce(Queries) -> T) -> T {
        match self {
            Self::Vectors(vectors) => work(Queries::Vectors(vectors.samples())),
            Self::Tracks(frames, offsets) => {
                work(Queries::Tracks { frames: frames.samples(), offsets: &offsets.0 })
            }
            Self::Hulls(sets) => work(Queries::Hulls(&samples_of(sets))),
        }
    }
}

#[pyclass(frozen, module = "nearhull._core")]
pub struct Store {
    classes: search::Store<'static>,
    _segments: Vec<Py<Segment>>,
}

impl Store {
    /// About the multiplications that the distances from `queries` to so many classes take.
    fn work(&self, queries: Queries, classes: usize) -> f64 {
        let (rows, largest) = self.classes.rows();
        let features = self.classes.features();
        let typical = projection_work(rows.div_ceil(self.classes.classes()), features);
        let one_query =
            projection_work(largest, features) + classes.saturating_sub(1) as f64 * typical;
        let passes = match self.classes.kind() {
            Kind::Region { .. } => REGION_WORK,
            Kind::HullPair => PASSES,
            Kind::Cone | Kind::Hull { .. } | Kind::Flat { .. } => 1.0,
        };
        passes * one_query * queries.rows() as f64
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(segments: Vec<Py<Segment>>) -> PyResult<Self> {
        let parts = segments.iter().map(|segment| segment.get().classes.clone()).collect();
        Ok(Self { classes: search::Store::new(parts).map_err(to_python)?, _segments: segments })
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        queries: QueriesArgument,
        classes: Option<Indices>,
    ) -> PyResult<Rows<'py>> {
        let classes = Indices::or_all(classes, self.classes.classes());
        let found = queries.with(|queries| {
            let work = self.work(queries, classes.len());
            call.run(py, work, |run| self.classes.distances(queries, &classes, call.stopping, run))
        })?;
        Ok(found.into_pyarray(py))
    }

    fn lower_bounds<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        queries: QueriesArgument,
        classes: Indices,
    ) -> PyResult<Rows<'py>> {
        let found = queries.with(|queries| {
            let work = SCAN_WORK * self.work(queries, classes.0.len());
            call.run(py, work, |run| {
                self.classes.lower_bounds(queries, &classes.0, call.stopping, run)
            })
        })?;
        Ok(found.into_pyarray(py))
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        queries: QueriesArgument,
        wanted: WantedArgument,
    ) -> PyResult<Candidates<'py>> {
        let found = queries.with(|queries| {
            let work = SCAN_WORK * self.work(queries, self.classes.classes());
            call.run(py, work, |run| self.classes.nearest(queries, wanted.0, call.stopping, run))
        })?;
        Ok(candidates(py, &found))
    }

    fn project<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        queries: QueriesArgument,
        place: usize,
    ) -> PyResult<(Vector<'py>, Vector<'py>, Vector<'py, isize>, Vector<'py, isize>)> {
        let found = queries.with(|queries| {
            call.run(py, self.work(queries, 1), |run| {
                self.classes.project(queries, place, call.stopping, run)
            })
        })?;
        Ok((
            found.distances.into_pyarray(py),
            PyArray1::from_iter(py, found.members.iter().map(|member| member.1)),
            index_array(py, found.members.iter().map(|member| member.0)),
            index_array(py, std::iter::once(0).chain(found.ends)),
        ))
    }

    fn separator<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        query: Floats,
    ) -> PyResult<(Vector<'py>, f64, f64)> {
        let query = query.samples();
        let work = self.work(Queries::Vectors(query), 1);
        let found = call.run(py, work, |run| self.classes.separator(query, call.stopping, run))?;
        Ok((found.slopes.into_pyarray(py), found.offset, found.distance))
    }
}
