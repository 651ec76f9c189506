//! NumPy arrays as the core's samples, and the core's results as NumPy arrays.

use ndarray::{ArrayView2, Axis};
use nearhull_core::Samples;
use nearhull_core::search::Neighbours;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::to_python;

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub type Rows<'py> = Bound<'py, PyArray2<f64>>;

/// The core keeps small records for each row, which must fit in memory, and indexes them in 32 bits.
const LONGEST_SIDE: usize = 100_000_000;

/// An aligned float32 or float64 array of two dimensions, or of one, which is then a column.
///
/// rust-numpy's borrows are not used: each is checked against all others on the same base array,
/// which is quadratic in a list of views. They would only guard against writes from Rust, and this
/// module writes to no array that it is given.
pub struct Floats {
    view: Samples<'static>,
    _owner: Py<PyAny>,
}

fn view_of<T: Element>(array: &Bound<PyArrayDyn<T>>) -> PyResult<ArrayView2<'static, T>> {
    if !array.is_aligned() || !(1..=2).contains(&array.ndim()) {
        return Err(PyValueError::new_err("expected an aligned array of one or two dimensions"));
    }
    if let Some(side) = array.shape().iter().find(|&&side| side > LONGEST_SIDE) {
        return Err(PyValueError::new_err(format!(
            "an array has {side} rows or columns, but the limit is {LONGEST_SIDE}"
        )));
    }
    // SAFETY: the array is aligned, and `Floats` keeps a reference to it for as long as it keeps
    // the view. NumPy neither frees nor resizes an array that is referred to.
    let view = unsafe { array.as_raw_array().deref_into_view() };
    let view = if view.ndim() == 1 { view.insert_axis(Axis(1)) } else { view };
    Ok(view.into_dimensionality().expect("there are two dimensions now"))
}

impl<'py> FromPyObject<'_, 'py> for Floats {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let view = match object.cast::<PyArrayDyn<f64>>() {
            Ok(array) => Samples::F64(view_of(&array)?),
            Err(_) => Samples::F32(view_of(&*object.cast::<PyArrayDyn<f32>>()?)?),
        };
        Ok(Self { view, _owner: object.to_owned().unbind() })
    }
}

impl Floats {
    pub fn samples(&self) -> Samples<'_> {
        self.view
    }

    /// The samples, for a structure that outlives this call.
    ///
    /// # Safety
    ///
    /// `self` has to outlive every use of the result.
    pub unsafe fn lasting_samples(&self) -> Samples<'static> {
        self.view
    }
}

pub fn samples_of(arrays: &[Floats]) -> Vec<Samples<'_>> {
    arrays.iter().map(Floats::samples).collect()
}

pub fn entries(samples: &Samples) -> f64 {
    samples.count() as f64 * samples.features() as f64
}

/// Places or offsets from an array of `intp`.
pub struct Indices(pub Vec<usize>);

impl<'py> FromPyObject<'_, 'py> for Indices {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArray1<isize>>()?.to_owned_array();
        let indices = array.iter().map(|&index| usize::try_from(index));
        Ok(Self(indices.collect::<Result<_, _>>()?))
    }
}

impl Indices {
    /// Those given, or else all places up to `count`.
    pub fn or_all(given: Option<Self>, count: usize) -> Vec<usize> {
        given.map_or_else(|| (0..count).collect(), |indices| indices.0)
    }
}

pub fn index_array(py: Python<'_>, indices: impl Iterator<Item = usize>) -> Vector<'_, isize> {
    PyArray1::from_iter(py, indices.map(|index| index as isize))
}

/// The offsets, classes and distances of `nearhull.models.base.Candidates`.
pub type Candidates<'py> = (Vector<'py, isize>, Vector<'py, isize>, Vector<'py>);

pub fn candidates<'py>(py: Python<'py>, found: &Neighbours) -> Candidates<'py> {
    let ends = found.iter().scan(0, |end, neighbours| {
        *end += neighbours.len();
        Some(*end)
    });
    (
        index_array(py, std::iter::once(0).chain(ends)),
        index_array(py, found.iter().flatten().map(|neighbour| neighbour.class)),
        PyArray1::from_iter(py, found.iter().flatten().map(|neighbour| neighbour.distance)),
    )
}

#[pyfunction]
pub fn validate(py: Python, array: Floats, name: &str) -> PyResult<()> {
    let samples = array.samples();
    py.detach(|| samples.validate(name)).map_err(to_python)
}
