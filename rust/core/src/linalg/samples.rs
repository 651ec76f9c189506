//! Borrowed samples of either float type, read as float64.

use std::ops::Range;

use faer::{ContiguousFwd, MatRef};
use ndarray::{ArrayBase, ArrayView1, ArrayView2, Axis, Ix2, ViewRepr};

use crate::error::ensure;
use crate::linalg::direct;
use crate::linalg::matrix::{Matrix, Real};
use crate::linalg::simd::{add_scaled_unpadded, sum_of, vectorised};
use crate::{Error, Result};

/// Entries are at most this large, and an array's largest is zero or at least its inverse, so that
/// squares neither overflow nor vanish.
pub const MAGNITUDE_LIMIT: f64 = 1e100;

/// `ArrayView2` with its element type spelled out, which lets its lifetime shrink.
type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;

/// One sample a row, with any strides.
#[derive(Debug, Clone, Copy)]
pub enum Samples<'a> {
    F32(View<'a, f32>),
    F64(View<'a, f64>),
}

macro_rules! with_view {
    ($samples:expr, $view:ident => $body:expr) => {
        match $samples {
            Samples::F32($view) => $body,
            Samples::F64($view) => $body,
        }
    };
}

impl<'a> Samples<'a> {
    pub fn count(&self) -> usize {
        with_view!(self, view => view.nrows())
    }

    pub fn features(&self) -> usize {
        with_view!(self, view => view.ncols())
    }

    pub fn transposed(self) -> Self {
        match self {
            Self::F32(view) => Self::F32(view.reversed_axes()),
            Self::F64(view) => Self::F64(view.reversed_axes()),
        }
    }

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        match self {
            Self::F32(view) => Self::F32(view.slice_axis_move(Axis(0), rows.into())),
            Self::F64(view) => Self::F64(view.slice_axis_move(Axis(0), rows.into())),
        }
    }

    /// The samples as they lie in memory, if they are float64.
    pub(crate) fn in_place(&self) -> Option<MatRef<'a, f64>> {
        match self {
            Self::F32(_) => None,
            Self::F64(view) => Some(as_mat(*view)),
        }
    }

    pub(crate) fn has_contiguous_rows(&self) -> bool {
        self.features() <= 1 || with_view!(self, view => view.strides()[1] == 1)
    }

    /// Writes sample `row` less `centre`, which may be empty, to the start of `out`.
    #[inline]
    pub(crate) fn load(&self, row: usize, centre: &[f64], out: &mut [f64]) {
        with_view!(self, view => load_row(view.row(row), centre, out));
    }

    /// Writes the samples `rows`, less `centre`, to the start of the rows of `out`.
    pub(crate) fn gather(&self, rows: &[usize], centre: &[f64], out: &mut Matrix) {
        if self.has_contiguous_rows() {
            for (slot, &row) in rows.iter().enumerate() {
                self.load(row, centre, out.row_mut(slot));
            }
        } else {
            with_view!(self, view => gather_strided(*view, rows, centre, out));
        }
    }

    /// Writes the product of each of `directions` with the samples `rows` to its row of `out`.
    /// The samples' rows must be contiguous.
    pub(crate) fn products(&self, rows: Range<usize>, directions: &[&[f64]], out: &mut Matrix) {
        with_view!(self, view => {
            let samples = contiguous(*view);
            direct::products(|row| samples.row(row).as_slice(), rows, directions, out);
        });
    }

    /// Adds the samples `rows` to `sum`. They must be contiguous.
    pub(crate) fn add_rows(&self, rows: Range<usize>, sum: &mut [f64]) {
        with_view!(self, view => {
            let samples = contiguous(*view);
            rows.for_each(|row| add_scaled_unpadded(sum, 1.0, samples.row(row).as_slice()));
        });
    }

    /// Makes `out` the samples `rows`, each times its `factor`, in float32.
    pub(crate) fn round_rows(
        &self,
        rows: Range<usize>,
        factor: impl Fn(usize) -> f64,
        out: &mut Matrix<f32>,
    ) -> Result<()> {
        out.reshape(rows.len(), self.features())?;
        for (slot, row) in rows.enumerate() {
            with_view!(self, view => round_row(view.row(row), factor(row), out.row_mut(slot)));
        }
        Ok(())
    }

    /// The squared length of each sample, in one pass through memory.
    pub(crate) fn squared_lengths(&self) -> Vec<f64> {
        with_view!(self, view => squared_lengths(*view))
    }

    /// Refuses NaN, infinity and magnitudes past [`MAGNITUDE_LIMIT`], naming the place.
    pub fn validate(&self, name: &str) -> Result<()> {
        with_view!(self, view => validate_view(*view, name))
    }

    /// Validates only if the `squares` of the samples `rows` give cause, which saves a pass.
    pub(crate) fn validate_by(
        &self,
        name: &str,
        rows: Range<usize>,
        squares: &[f64],
    ) -> Result<()> {
        let limit = MAGNITUDE_LIMIT * MAGNITUDE_LIMIT;
        let total: f64 = squares.iter().sum();
        let entries = (rows.len() * self.features()) as f64;
        // With `m` the largest magnitude, m² ≤ total ≤ entries · m².
        if (entries / limit..=limit).contains(&total) {
            return Ok(());
        }
        // Tiny rows are fine in an array that has larger ones, and an error names a row of the whole.
        self.slice(rows).validate(name).or_else(|_| self.validate(name))
    }

    pub(crate) fn expect_features(&self, features: usize) -> Result<()> {
        let found = self.features();
        ensure(found == features, || format!("expected {features} features, but got {found}"))
    }
}

pub(crate) fn as_mat<T>(view: ArrayView2<'_, T>) -> MatRef<'_, T> {
    let (rows, columns) = view.dim();
    let strides = view.strides();
    // SAFETY: the pointer, shape and strides come from a view that is borrowed for as long.
    unsafe { MatRef::from_raw_parts(view.as_ptr(), rows, columns, strides[0], strides[1]) }
}

fn contiguous<T>(view: ArrayView2<'_, T>) -> MatRef<'_, T, usize, usize, isize, ContiguousFwd> {
    as_mat(view).try_as_row_major().expect("the rows are contiguous")
}

#[inline]
fn load_row<T: Real>(sample: ArrayView1<T>, centre: &[f64], out: &mut [f64]) {
    match sample.as_slice() {
        Some(values) => vectorised(
            #[inline(always)]
            || subtract(values.iter(), centre, out),
        ),
        None => subtract(sample.iter(), centre, out),
    }
}

fn round_row<T: Real>(sample: ArrayView1<T>, factor: f64, out: &mut [f32]) {
    let values = sample.as_standard_layout();
    let values = values.as_slice().unwrap_or_default();
    vectorised(
        #[inline(always)]
        || {
            for (out, &value) in out.iter_mut().zip(values) {
                *out = (value.into() * factor) as f32
            }
        },
    );
}

#[inline(always)]
fn subtract<'a, T: Real>(values: impl Iterator<Item = &'a T>, centre: &[f64], out: &mut [f64]) {
    let pairs = out.iter_mut().zip(values);
    if centre.is_empty() {
        for (out, &value) in pairs {
            *out = value.into();
        }
    } else {
        for ((out, &value), centre) in pairs.zip(centre) {
            *out = value.into() - centre;
        }
    }
}

/// Takes a few features of every sample at a time, which keeps both sides in the cache.
fn gather_strided<T: Real>(view: ArrayView2<T>, rows: &[usize], centre: &[f64], out: &mut Matrix) {
    const STRIP: usize = 8;
    let source = as_mat(view);
    for first in (0..view.ncols()).step_by(STRIP) {
        let strip = first..(first + STRIP).min(view.ncols());
        for (slot, &row) in rows.iter().enumerate() {
            let values = source.row(row).subcols(first, strip.len());
            let centre = centre.get(strip.clone()).unwrap_or_default();
            subtract(values.iter(), centre, &mut out.row_mut(slot)[strip.clone()]);
        }
    }
}

fn squared_lengths<T: Real>(view: ArrayView2<T>) -> Vec<f64> {
    let square = |value: T| value.into() * value.into();
    let is_column_major = view.strides()[0] == 1 && view.nrows() != 1;
    if !is_column_major {
        let length = |row: ArrayView1<T>| match row.as_slice() {
            Some(values) => sum_of(values, square),
            None => row.iter().copied().map(square).sum(),
        };
        return view.rows().into_iter().map(length).collect();
    }
    let mut squares = vec![0.0; view.nrows()];
    for feature in view.columns().into_iter().filter_map(|feature| feature.to_slice()) {
        vectorised(
            #[inline(always)]
            || {
                for (sum, &value) in squares.iter_mut().zip(feature) {
                    *sum += square(value)
                }
            },
        );
    }
    squares
}

fn validate_view<T: Real>(view: ArrayView2<T>, name: &str) -> Result<()> {
    // Compared as integers, magnitudes keep their order and NaN is the largest.
    #[inline(always)]
    fn peak_bits<'a, T: Real>(values: impl Iterator<Item = &'a T>) -> u64 {
        let mut peak = 0;
        for &value in values {
            peak = Into::<f64>::into(value).abs().to_bits().max(peak);
        }
        peak
    }
    let peak = f64::from_bits(match view.as_slice_memory_order() {
        Some(values) => vectorised(
            #[inline(always)]
            || peak_bits(values.iter()),
        ),
        None => peak_bits(view.iter()),
    });
    if peak == 0.0 || (1.0 / MAGNITUDE_LIMIT..=MAGNITUDE_LIMIT).contains(&peak) {
        return Ok(());
    }
    let is_peak = |value: T| peak_bits([value].iter()) == peak.to_bits();
    let place = view.indexed_iter().find(|&(_, &value)| is_peak(value));
    let (row, column) = place.map_or((0, 0), |(place, _)| place);
    let found = if peak.is_nan() {
        "NaN".into()
    } else if peak.is_infinite() {
        "infinity".into()
    } else {
        let least = 1.0 / MAGNITUDE_LIMIT;
        format!(
            "a largest magnitude of {peak:e}, outside the limits of {least:e} to {MAGNITUDE_LIMIT:e},"
        )
    };
    Err(Error::InvalidInput(format!("{name} contains {found} at row {row}, column {column}")))
}
