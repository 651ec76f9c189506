//! Subspaces, affine hulls and disks as class models. A distance takes one pass over the basis.

use crate::linalg::simd::{add_scaled_unpadded, dot, norm};
use crate::search::block::Block;
use crate::search::model::{Aim, ClassModel, Search};
use crate::{Result, Run, Samples, Stopping};

/// A distance below this share of the origin's length is that point's rounding.
const ORIGIN_ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The points `origin + Σ cᵢ bᵢ` within `radius` of the origin.
#[derive(Clone, Copy)]
pub(crate) struct Flat<'a> {
    /// The origin, and then an orthonormal basis.
    pub frame: Samples<'a>,
    pub radius: f64,
}

impl ClassModel<Block<'_>> for Flat<'_> {
    type State = ();
    const STAGES: usize = 1;

    fn batch(&self) -> usize {
        usize::MAX
    }

    fn open(
        &self,
        block: &Block,
        rows: &[usize],
        _: Aim,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<()>>> {
        let frame = self.frame.in_place().and_then(|frame| frame.try_as_row_major());
        let frame = frame.expect("a segment has checked that its frames are rows of float64");
        let origin = frame.row(0).as_slice();
        let origin_rounding = ORIGIN_ROUNDING * norm(origin);
        let mut residual = vec![0.0; origin.len()];
        let mut searches = Vec::with_capacity(rows.len());
        for &query in rows {
            run.check()?;
            block.queries.load(query, origin, &mut residual);
            let zero_level = stopping.tol * norm(&residual) + origin_rounding;
            let mut along_square = 0.0;
            for row in 1..frame.nrows() {
                let axis = frame.row(row).as_slice();
                let coordinate = dot(&residual, axis);
                along_square += coordinate * coordinate;
                add_scaled_unpadded(&mut residual, -coordinate, axis);
            }
            let past_the_rim = (along_square.sqrt() - self.radius).max(0.0);
            let distance = norm(&residual).hypot(past_the_rim);
            let distance = if distance > zero_level { distance } else { 0.0 };
            searches.push(Search { lower: distance, ..Search::new(query, distance, ()) });
        }
        Ok(searches)
    }

    fn refine(&self, _: usize, _: &Block, _: &mut [&mut Search<()>], _: &Run) -> Result<()> {
        Ok(())
    }
}
