//! NumPy arrays as the core's samples.

use ndarray::{ArrayView2, Axis};
use nearhull_core::Samples;
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::to_python;

/// The core keeps small records for each row, which must fit in memory, and indexes them in 32 bits.
const LONGEST_SIDE: usize = 100_000_000;

/// An aligned float32 or float64 array of two dimensions, or of one, which is then a column.
pub enum Floats<'py> {
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
}

fn borrow<'py, T: Element>(
    array: &Bound<'py, PyArrayDyn<T>>,
) -> PyResult<PyReadonlyArrayDyn<'py, T>> {
    if !array.is_aligned() || !(1..=2).contains(&array.ndim()) {
        return Err(PyValueError::new_err("expected an aligned array of one or two dimensions"));
    }
    if let Some(side) = array.shape().iter().find(|&&side| side > LONGEST_SIDE) {
        return Err(PyValueError::new_err(format!(
            "an array has {side} rows or columns, but the limit is {LONGEST_SIDE}"
        )));
    }
    Ok(array.try_readonly()?)
}

fn as_matrix<'a, T: Element>(array: &'a PyReadonlyArrayDyn<T>) -> ArrayView2<'a, T> {
    let view = array.as_array();
    let view = if view.ndim() == 1 { view.insert_axis(Axis(1)) } else { view };
    view.into_dimensionality().expect("`borrow` admits two dimensions at most")
}

impl<'py> FromPyObject<'_, 'py> for Floats<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyArrayDyn<f64>>() {
            Ok(array) => borrow(&array).map(Self::F64),
            Err(_) => borrow(&*object.cast::<PyArrayDyn<f32>>()?).map(Self::F32),
        }
    }
}

impl Floats<'_> {
    pub fn samples(&self) -> Samples<'_> {
        match self {
            Self::F32(array) => Samples::F32(as_matrix(array)),
            Self::F64(array) => Samples::F64(as_matrix(array)),
        }
    }
}

pub fn samples_of<'a>(arrays: &'a [Floats]) -> Vec<Samples<'a>> {
    arrays.iter().map(Floats::samples).collect()
}

pub fn entries(samples: &Samples) -> f64 {
    samples.count() as f64 * samples.features() as f64
}

#[pyfunction]
pub fn validate(py: Python, array: Floats, name: &str) -> PyResult<()> {
    let samples = array.samples();
    py.detach(|| samples.validate(name)).map_err(to_python)
}
