//! A cone that is measured against many others.

use faer::Mat;

use super::span::SpannedCone;
use super::subspace::Subspace;
use super::volume::{DeflatedSpans, Volume, factorise};
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::dot;
use crate::{Result, Run, Samples};

/// A query's generators, and their span.
pub(crate) struct QueryCone<'a> {
    generators: Samples<'a>,
    pub cone: SpannedCone,
}

/// A query on the basis of a class's span, followed by a basis of what it adds to that.
pub(super) struct Placed {
    /// A row for each generator that is not zero.
    pub coordinates: Matrix,
    /// The class's span and the query's, unless they meet.
    pub spans: Option<DeflatedSpans>,
}

impl<'a> QueryCone<'a> {
    pub fn new(generators: Samples<'a>, run: &Run) -> Result<Self> {
        Ok(Self { generators, cone: SpannedCone::new(generators, run)? })
    }

    /// The inner products of the two bases are enough for this, unless the spans meet.
    pub(super) fn beside(&self, class: &SpannedCone, run: &Run) -> Result<Placed> {
        let mut products = Matrix::zeros(self.cone.rank(), class.rank())?;
        for (column, theirs) in class.basis().enumerate() {
            for (row, ours) in self.cone.basis().enumerate() {
                products.row_mut(row)[column] = dot(ours, theirs);
            }
        }
        let mut outside = Matrix::default();
        let Some(volume) = Volume::of(&products, 0.0, &mut outside)? else {
            let coordinates = class.beside(self.generators, run)?.coordinates;
            return Ok(Placed { coordinates, spans: None });
        };
        // With `LLᵀ = I − CCᵀ`, the rows of `[C L]` are the query's basis.
        factorise(&products, 0.0, &mut outside)?;
        let basis = faer::concat![[products.view(), outside.view()]];
        let mut coordinates = Matrix::default();
        coordinates.set_products(self.cone.coordinates.view(), basis.transpose())?;
        let class_basis = Mat::identity(products.columns(), basis.ncols());
        let spans = [Subspace::of(class_basis.as_ref())?, Subspace::of(basis.as_ref())?];
        Ok(Placed { coordinates, spans: Some(DeflatedSpans { volume, spans }) })
    }
}
