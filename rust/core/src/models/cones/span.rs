//! Coordinates in the span of two cones, so that the search does not depend on the feature count.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2, s};

use super::sketch::ClassSketch;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{combine, dot, normalise};
use crate::{Result, Run, Samples};

/// A unit vector with less than this outside the span so far adds no direction to it.
pub(super) const IN_SPAN: f64 = 1e-14;
/// With this much of its square inside, taking that away costs the rest a digit.
const MOSTLY_IN_SPAN: f64 = 0.9;

/// A cone as coordinates on an orthonormal basis of its span.
#[derive(Debug, Default)]
pub struct SpannedCone {
    basis: Matrix,
    rank: usize,
    /// A unit row for each generator that is not zero.
    pub(super) coordinates: Matrix,
    /// Made by the first search that bounds this cone.
    sketch: OnceLock<ClassSketch>,
}

impl SpannedCone {
    pub fn new(generators: Samples, run: &Run) -> Result<Self> {
        Self::default().beside(generators, run)
    }

    pub fn each(cones: &[Samples], run: &Run) -> Result<Vec<Self>> {
        run.map(cones, |&generators| Self::new(generators, run))
    }

    /// The number of generators that are not zero.
    pub fn count(&self) -> usize {
        self.coordinates.rows()
    }

    /// An orthonormal basis of the span, in the order of the generators that add to it.
    pub(crate) fn basis(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.rank).map(|row| self.basis.row(row))
    }

    /// The same as the rows of one array.
    pub(crate) fn basis_rows(&self) -> ArrayView2<'_, f64> {
        self.basis.array_view().slice_move(s![..self.rank, ..])
    }

    /// The cosine of each generator with the first.
    pub(crate) fn cosines_with_first(&self) -> impl Iterator<Item = f64> {
        (0..self.count()).map(|generator| self.coordinates.row(generator)[0])
    }

    /// The dimension of the span.
    pub(super) fn rank(&self) -> usize {
        self.rank
    }

    pub(super) fn features(&self) -> usize {
        self.basis.columns()
    }

    pub(super) fn sketch(&self) -> Result<&ClassSketch> {
        if let Some(sketch) = self.sketch.get() {
            return Ok(sketch);
        }
        let sketch = ClassSketch::of_class(self)?;
        Ok(self.sketch.get_or_init(|| sketch))
    }

    /// The generators that are not zero, at unit length.
    pub fn generators(&self) -> Result<Array2<f64>> {
        let mut generators = Matrix::default();
        generators.set_products(
            self.coordinates.view(),
            self.basis.view().subrows(0, self.rank).transpose(),
        )?;
        Ok(generators.into_array())
    }

    /// Another cone, on this basis followed by its own. Shorter vectors count as padded with zeros.
    pub(super) fn beside(&self, generators: Samples, run: &Run) -> Result<Self> {
        let count = generators.count();
        let width = generators.features().max(self.basis.columns());
        let most = count.min(width - self.rank);
        let mut basis = Matrix::zeros(most + 1, width)?;
        let mut coordinates = Matrix::zeros(count, self.rank + most)?;
        let mut rank = 0;
        let mut kept = 0;
        let mut parts = Vec::new();
        for generator in 0..count {
            run.check()?;
            let (own, vector) = basis.split_at_row(rank);
            vector.fill(0.0);
            generators.load(generator, &[], vector);
            if normalise(vector) == 0.0 {
                continue;
            }
            let given = (0..self.rank).map(|row| self.basis.padded(row));
            let row = coordinates.row_mut(kept);
            // After cancellation, a second pass is enough to be orthogonal to working precision.
            for _ in 0..2 {
                parts.clear();
                parts.extend(
                    given.clone().chain(own.clone()).map(|direction| -dot(direction, vector)),
                );
                let (on_given, on_own) = parts.split_at(self.rank);
                combine(
                    &mut vector[..self.basis.width()],
                    on_given.iter().copied().zip(given.clone()),
                );
                combine(vector, on_own.iter().copied().zip(own.clone()));
                row.iter_mut().zip(&parts).for_each(|(coordinate, part)| *coordinate -= part);
                if dot(&parts, &parts) < MOSTLY_IN_SPAN {
                    break;
                }
            }
            let outside = normalise(vector);
            if outside > IN_SPAN && rank < most {
                row[self.rank + rank] = outside;
                rank += 1;
            }
            kept += 1;
        }
        let mut used = Matrix::zeros(kept, self.rank + rank)?;
        used.view_mut().copy_from(coordinates.view().submatrix(0, 0, kept, self.rank + rank));
        Ok(Self { basis, rank, coordinates: used, sketch: OnceLock::new() })
    }
}
