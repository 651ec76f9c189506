//! Inner products in float32, at twice the speed, for searches that only need to find the nearest class.
//!
//! Both sides are scaled to length 1 at most, so a product is off by no more than `(d + 4) u` of the
//! query's length, where `u` is the unit roundoff (Higham, Accuracy and Stability, section 3.1).
//! Bounds are widened by that, and a search that they leave open is finished in float64.

use std::ops::{Range, RangeInclusive};

use super::Polytope;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::run::blocks;
use crate::search::driver::Block;
use crate::{Result, Run};

/// With fewer queries or features than this, converting costs more than it saves.
const LEAST_QUERIES: usize = 16;
const FEATURES: RangeInclusive<usize> = 64..=16_384;
const PANEL_ROWS: usize = 128;

impl Polytope<'_> {
    /// The error of a screened product for a query of unit length, if screening suits this block.
    pub(super) fn screening_error(&self, block: &Block) -> Option<f64> {
        let features = self.samples.features();
        let suits = self.prepared.centre.is_empty()
            && FEATURES.contains(&features)
            && block.queries.count() >= LEAST_QUERIES;
        suits.then(|| 1.01 * (features + 4) as f64 * f64::from(f32::EPSILON) / 2.0)
    }

    /// Makes `out` the scaled problem's inner products for the queries `rows`.
    pub(super) fn screened_products(
        &self,
        block: &Block,
        rows: Range<usize>,
        out: &mut Matrix,
        run: &Run,
    ) -> Result<()> {
        let directions = block.directions()?.view().subrows(rows.start, rows.len());
        out.reshape(rows.len(), self.samples.count())?;
        let (mut panel, mut products) = (Matrix::default(), Matrix::default());
        for samples in blocks(self.samples.count(), PANEL_ROWS) {
            run.check()?;
            self.samples.round_rows(
                samples.clone(),
                |row| self.prepared.scales[row],
                &mut panel,
            )?;
            products.set_products(directions, panel.view())?;
            for (slot, query) in rows.clone().enumerate() {
                let (out, length) = (
                    &mut out.row_mut(slot)[samples.clone()],
                    block.squares[query].sqrt() * self.prepared.unit,
                );
                vectorised(
                    #[inline(always)]
                    || {
                        for (out, &product) in out.iter_mut().zip(products.row(slot)) {
                            *out = f64::from(product) * length
                        }
                    },
                );
            }
        }
        Ok(())
    }
}
