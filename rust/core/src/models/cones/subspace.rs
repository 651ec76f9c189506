//! An orthonormal basis that is kept up to date as its span is deflated.

use faer::MatRef;

use super::rays::VANISHED;
use super::span::IN_SPAN;
use crate::Result;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, combine, dot, normalise};

pub(super) struct Subspace {
    /// The first `rank` rows are orthonormal, and the others are room to grow.
    rows: Matrix,
    rank: usize,
}

impl Subspace {
    /// The origin of a space of `width` dimensions, with room for `most` of them.
    pub fn origin(most: usize, width: usize) -> Result<Self> {
        Ok(Self { rows: Matrix::zeros(most, width)?, rank: 0 })
    }

    /// The span of the orthonormal rows of `basis`.
    pub fn of(basis: MatRef<f64>) -> Result<Self> {
        let mut rows = Matrix::zeros(basis.nrows(), basis.ncols())?;
        rows.view_mut().copy_from(basis);
        Ok(Self { rows, rank: basis.nrows() })
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The orthonormal rows, padded.
    pub fn axes(&self) -> impl Iterator<Item = &[f64]> + Clone {
        (0..self.rank).map(|row| self.rows.padded(row))
    }

    fn view(&self) -> MatRef<'_, f64> {
        self.rows.view().subrows(0, self.rank)
    }

    /// Takes the padded unit `vector` into the span.
    pub fn extend(&mut self, vector: &[f64]) {
        let mut outside = vector.to_vec();
        // Twice is enough to be orthogonal to working precision.
        for _ in 0..2 {
            let inside = self.combination(&self.coordinates(&outside));
            add_scaled(&mut outside, -1.0, &inside);
        }
        if normalise(&mut outside) > IN_SPAN && self.rank < self.rows.rows() {
            self.rows.padded_mut(self.rank).copy_from_slice(&outside);
            self.rank += 1;
        }
    }

    /// Projects the span onto the complement of the orthonormal `directions`, whose span holds this
    /// one's unit `ray`. Returns the factor by which that shrinks volumes orthogonal to the ray.
    pub fn deflate(&mut self, ray: &[f64], directions: &[&[f64]]) -> f64 {
        self.remove(ray);
        directions.iter().map(|direction| self.project_off(direction)).product()
    }

    /// The canonical angles with `other`, rising, or `None` if an SVD fails.
    pub fn angles(&self, other: &Self) -> Option<Vec<f64>> {
        if self.rank > other.rank {
            return other.angles(self);
        }
        let inside = self.view() * other.view().transpose();
        let outside = self.view() - &inside * other.view();
        // Cosines resolve the large angles and sines the small. Both come in falling order.
        let cosines = inside.singular_values().ok()?;
        let sines = outside.singular_values().ok()?;
        Some(sines.iter().rev().zip(cosines).map(|(sine, cosine)| sine.atan2(cosine)).collect())
    }

    /// Leaves the part of the span that is orthogonal to `ray`. A Householder reflection turns the
    /// last row into the ray's projection.
    fn remove(&mut self, ray: &[f64]) {
        let mut reflector = self.coordinates(ray);
        normalise(&mut reflector);
        let Some(last) = reflector.last_mut() else { return };
        *last += last.signum();
        let factor = -1.0 / last.abs();
        let image = self.combination(&reflector);
        self.rank -= 1;
        self.add_to_axes(reflector.iter().map(|entry| factor * entry), &image);
    }

    /// Projects the span off the unit `direction`, and returns the sine between the two.
    ///
    /// Only the span's nearest direction `u` changes, to `(u − cosine · direction) / sine`.
    fn project_off(&mut self, direction: &[f64]) -> f64 {
        let mut weights = self.coordinates(direction);
        let cosine = normalise(&mut weights);
        if cosine < f64::EPSILON {
            return 1.0;
        }
        let nearest = self.combination(&weights);
        let mut change = nearest.clone();
        add_scaled(&mut change, -cosine, direction);
        let sine = normalise(&mut change);
        if sine > VANISHED {
            add_scaled(&mut change, -1.0, &nearest);
            self.add_to_axes(weights.into_iter(), &change);
        } else {
            self.remove(direction);
        }
        sine
    }

    fn coordinates(&self, vector: &[f64]) -> Vec<f64> {
        self.axes().map(|axis| dot(axis, vector)).collect()
    }

    fn combination(&self, weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.rows.width()];
        combine(&mut sum, weights.iter().copied().zip(self.axes()));
        sum
    }

    fn add_to_axes(&mut self, factors: impl Iterator<Item = f64>, vector: &[f64]) {
        for (axis, factor) in self.rows.padded_rows_mut().take(self.rank).zip(factors) {
            add_scaled(axis, factor, vector);
        }
    }
}
