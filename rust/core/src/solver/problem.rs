//! A problem for the active-set solver, and the images of its columns.

use std::ops::Range;

use pulp::Simd;

use crate::linalg::matrix::{LANES, Matrix, padded};
use crate::linalg::simd::{lanes, lanes_mut};

/// How the solver sees the columns.
#[derive(Clone, Copy)]
pub(crate) enum Columns<'a> {
    /// By their Gram matrix. This is fast, but halves the digits of small distances.
    Gram(&'a Matrix),
    /// By some rows and columns of a Gram matrix.
    Subset(&'a Matrix, &'a [usize]),
    /// As the rows of a matrix. The face is then a QR factorisation, which keeps all digits.
    Vectors(&'a Matrix),
}

#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub columns: Columns<'a>,
    /// `b` for `Vectors`, and otherwise its inner product with each column.
    pub target: &'a [f64],
    /// Where each run of weights that sums to one ends. They cover all columns, or there are none.
    pub simplices: &'a [usize],
    /// A column enters when its gradient is below minus this; for `Vectors`, times the residual.
    pub threshold: f64,
}

impl Problem<'_> {
    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        match self.columns {
            Columns::Gram(matrix) | Columns::Vectors(matrix) => matrix.rows(),
            Columns::Subset(_, indices) => indices.len(),
        }
    }

    #[inline(always)]
    pub(super) fn vectors(&self) -> Option<&Matrix> {
        match self.columns {
            Columns::Vectors(vectors) => Some(vectors),
            _ => None,
        }
    }

    /// Whether images are inner products, and not the vectors themselves.
    #[inline(always)]
    pub(super) fn has_gram(&self) -> bool {
        self.vectors().is_none()
    }

    #[inline(always)]
    pub(super) fn simplex_of(&self, column: usize) -> Option<usize> {
        self.simplices.iter().position(|&end| column < end)
    }

    #[inline(always)]
    pub(super) fn columns_of(&self, simplex: usize) -> Range<usize> {
        let start = if simplex == 0 { 0 } else { self.simplices[simplex - 1] };
        start..self.simplices[simplex]
    }

    /// Writes to the padded `out` the column itself, or its inner product with every column.
    #[inline(always)]
    pub(super) fn write_image<S: Simd>(&self, column: usize, out: &mut [f64]) {
        match self.columns {
            Columns::Gram(matrix) | Columns::Vectors(matrix) => {
                let source = lanes::<S>(matrix.padded(column));
                for (out, &value) in lanes_mut::<S>(out).iter_mut().zip(source) {
                    *out = value;
                }
            }
            Columns::Subset(gram, indices) => {
                let row = gram.row(indices[column]);
                if let Some(padding) = out.last_chunk_mut::<LANES>() {
                    *padding = [0.0; LANES];
                }
                for (out, &index) in out.iter_mut().zip(indices) {
                    *out = row[index];
                }
            }
        }
    }

    /// From a Gram matrix. For `Vectors` it is only the bound 1.
    #[inline(always)]
    pub(super) fn squared_length(&self, column: usize) -> f64 {
        match self.columns {
            Columns::Gram(gram) => gram.row(column)[column],
            Columns::Subset(gram, indices) => gram.row(indices[column])[indices[column]],
            Columns::Vectors(_) => 1.0,
        }
    }

    /// Shifts the inner products in each simplex to be zero at its anchor.
    #[inline(always)]
    pub(super) fn zero_at_anchors(&self, anchors: &[usize], products: &mut [f64]) {
        for (simplex, &anchor) in anchors.iter().enumerate() {
            let at_anchor = products[anchor];
            let Range { start, end } = self.columns_of(simplex);
            // The last simplex takes the padding too, to end on a whole register.
            let end = if simplex + 1 == anchors.len() { padded(end) } else { end };
            for product in &mut products[start..end] {
                *product -= at_anchor;
            }
        }
    }
}
