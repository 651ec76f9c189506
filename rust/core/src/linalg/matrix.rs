//! Scratch matrices whose rows are aligned and padded for SIMD, and their products.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayView2, ShapeBuilder};

use crate::{Error, Result};

/// The float64 lanes of the widest SIMD register, which is also a cache line.
pub(crate) const LANES: usize = 8;
pub(crate) const LINE_BYTES: usize = 64;
const PAGE_BYTES: usize = 4096;

/// `count` rounded up to whole SIMD registers.
#[inline(always)]
pub(crate) fn padded(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

/// float32 or float64.
pub trait Real:
    faer::traits::RealField + num_traits::Float + Default + Into<f64> + 'static
{
    fn from_double(value: f64) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn from_double(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn from_double(value: f64) -> Self {
        value
    }
}

/// A row-major matrix. Each row starts on a cache line and is padded to the next with zeros.
#[derive(Debug, Default)]
pub(crate) struct Matrix<T = f64> {
    storage: Vec<T>,
    /// The first entry of `storage` that is on a cache line.
    start: usize,
    rows: usize,
    columns: usize,
    /// The length of a row with its padding.
    width: usize,
    /// The entries from one row to the next.
    stride: usize,
}

impl<T: Real> Matrix<T> {
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns)?;
        Ok(matrix)
    }

    /// Takes a new shape and reuses the storage: the padding is zero, the entries are arbitrary.
    pub fn reshape(&mut self, rows: usize, columns: usize) -> Result<()> {
        self.reserve(rows, columns)?;
        if self.width > columns {
            for row in 0..rows {
                self.padded_mut(row)[columns..].fill(T::default());
            }
        }
        Ok(())
    }

    /// As `reshape`, but the padding is arbitrary too.
    #[inline]
    pub fn reserve(&mut self, rows: usize, columns: usize) -> Result<()> {
        let line = LINE_BYTES / size_of::<T>();
        let width = columns.next_multiple_of(line);
        // Rows a whole number of pages apart would compete for the same cache sets.
        let fills_pages = (width * size_of::<T>()).is_multiple_of(PAGE_BYTES);
        let stride = if fills_pages { width + line } else { width };
        let needed = rows.saturating_mul(stride).saturating_add(line);
        if needed > self.storage.len() {
            self.storage.clear();
            self.storage.try_reserve(needed).map_err(|_| Error::OutOfMemory { rows, columns })?;
            self.storage.resize(needed, T::default());
            self.start = self.storage.as_ptr().align_offset(LINE_BYTES);
        }
        self.rows = rows;
        self.columns = columns;
        self.width = width;
        self.stride = stride;
        Ok(())
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
    }

    pub fn copy_row(&mut self, from: usize, to: usize) {
        let from = self.start + from * self.stride;
        self.storage.copy_within(from..from + self.width, self.start + to * self.stride);
    }

    /// The length of a row with its padding.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The entries that the storage holds.
    pub fn capacity(&self) -> usize {
        self.storage.len()
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.storage[self.start + row * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.storage[self.start + row * self.stride..][..self.columns]
    }

    /// A row with its padding.
    #[inline(always)]
    pub fn padded(&self, row: usize) -> &[T] {
        &self.storage[self.start + row * self.stride..][..self.width]
    }

    #[inline(always)]
    pub fn padded_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.storage[self.start + row * self.stride..][..self.width]
    }

    /// The padded rows above `row`, and that row to write to.
    #[inline(always)]
    pub fn split_at_row(&mut self, row: usize) -> (std::slice::ChunksExact<'_, T>, &mut [T]) {
        let (above, rest) = self.storage[self.start..].split_at_mut(row * self.stride);
        (above.chunks_exact(self.stride), &mut rest[..self.width])
    }

    /// Two padded rows to write to, of which `first` is above `second`.
    #[inline(always)]
    pub fn two_rows_mut(&mut self, first: usize, second: usize) -> (&mut [T], &mut [T]) {
        let (above, rest) = self.storage[self.start..].split_at_mut(second * self.stride);
        (&mut above[first * self.stride..][..self.width], &mut rest[..self.width])
    }

    /// The padded rows, all to write to at once.
    #[inline(always)]
    pub fn padded_rows_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let width = self.width;
        let rows = self.storage[self.start..].chunks_exact_mut(self.stride).take(self.rows);
        rows.map(move |row| &mut row[..width])
    }

    pub fn view(&self) -> MatRef<'_, T> {
        let entries = &self.storage[self.start..];
        MatRef::from_row_major_slice_with_stride(entries, self.rows, self.columns, self.stride)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let entries = &mut self.storage[self.start..];
        MatMut::from_column_major_slice_with_stride_mut(
            entries,
            self.columns,
            self.rows,
            self.stride,
        )
        .transpose_mut()
    }

    pub fn array_view(&self) -> ArrayView2<'_, T> {
        let shape = (self.rows, self.columns).strides((self.stride, 1));
        ArrayView2::from_shape(shape, &self.storage[self.start..])
            .expect("the storage holds the shape")
    }

    /// Closes up the padding in place, so that a large result needs no second allocation.
    pub fn into_array(mut self) -> Array2<T> {
        for row in 0..self.rows {
            let from = self.start + row * self.stride;
            self.storage.copy_within(from..from + self.columns, row * self.columns);
        }
        self.storage.truncate(self.rows * self.columns);
        Array2::from_shape_vec((self.rows, self.columns), self.storage)
            .expect("the storage has the shape")
    }

    /// Becomes the inner products of each row of `left` with each row of `right`.
    pub fn set_products(&mut self, left: MatRef<T>, right: MatRef<T>) -> Result<()> {
        self.reshape(left.nrows(), right.nrows())?;
        multiply(self.view_mut(), left, right.transpose());
        Ok(())
    }

    /// Becomes the Gram matrix of the rows of `vectors`.
    pub fn set_gram(&mut self, vectors: MatRef<T>) -> Result<()> {
        self.reshape(vectors.nrows(), vectors.nrows())?;
        lower_gram(self.view_mut(), vectors);
        self.mirror_lower();
        Ok(())
    }

    /// Copies the lower triangle of a square matrix onto the upper.
    pub fn mirror_lower(&mut self) {
        let size = self.rows;
        let stride = self.stride;
        let entries = &mut self.storage[self.start..];
        // A few rows at a time, so that each line written to is filled in one visit.
        for first in (0..size).step_by(LANES) {
            let end = (first + LANES).min(size);
            for column in 0..end {
                for row in first.max(column + 1)..end {
                    entries[column * stride + row] = entries[row * stride + column];
                }
            }
        }
    }
}

/// An array for a result, or an error if it cannot be had.
pub(crate) fn zeros(rows: usize, columns: usize) -> Result<Array2<f64>> {
    let count = rows.saturating_mul(columns);
    let mut entries = Vec::new();
    entries.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { rows, columns })?;
    entries.resize(count, 0.0);
    Ok(Array2::from_shape_vec((rows, columns), entries).expect("the entries have the shape"))
}

/// `out = left · right`, on the calling thread.
pub(crate) fn multiply<T: Real>(out: MatMut<T>, left: MatRef<T>, right: MatRef<T>) {
    faer::linalg::matmul::matmul(out, Accum::Replace, left, right, T::from_double(1.0), Par::Seq);
}

/// Writes the lower triangle of the Gram matrix of the rows of `vectors`.
pub(crate) fn lower_gram<T: Real>(out: MatMut<T>, vectors: MatRef<T>) {
    let lower = BlockStructure::TriangularLower;
    let full = BlockStructure::Rectangular;
    let columns = vectors.transpose();
    let one = T::from_double(1.0);
    triangular::matmul(out, lower, Accum::Replace, vectors, full, columns, full, one, Par::Seq);
}
