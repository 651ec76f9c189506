//! Inner products in float32, at twice the speed, for searches that only need to find the nearest class.
//!
//! Both sides are scaled to length 1 at most, so a product is off by no more than `(d + 4) u` of the
//! query's length, where `u` is the unit roundoff (Higham, Accuracy and Stability, section 3.1).
//! Bounds are widened by that, and a search that they leave open is finished in float64.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::{Polytope, Projection, SharedRow};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::run::blocks;
use crate::search::driver::{Block, Search};
use crate::{Result, Run, Status};

/// With fewer queries than this, converting costs more than it saves.
const LEAST_QUERIES: usize = 16;
/// With fewer features that is so too, and with more the error is too large to prune by.
const FEATURES: RangeInclusive<usize> = 64..=16_384;
/// The samples converted at a time.
const PANEL_ROWS: usize = 128;

impl Polytope<'_> {
    /// Whether to screen a block of this many queries.
    pub(super) fn screening_pays(&self, queries: usize) -> bool {
        let can_prune = self.prepared.largest_max_weight().is_some();
        can_prune
            && !self.prepared.is_centred()
            && FEATURES.contains(&self.samples.features())
            && queries >= LEAST_QUERIES
    }

    /// The error of a screened product for a query of unit length.
    pub(super) fn screening_error(&self) -> f64 {
        let unit_roundoff = f64::from(f32::EPSILON) / 2.0;
        1.01 * (self.samples.features() + 4) as f64 * unit_roundoff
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
        let mut panel = Matrix::default();
        let mut products = Matrix::default();
        for samples in blocks(self.samples.count(), PANEL_ROWS) {
            run.check()?;
            self.samples.round_rows(samples.clone(), |row| self.prepared.scale(row), &mut panel)?;
            products.set_products(directions, panel.view())?;
            for (slot, query) in rows.clone().enumerate() {
                let out = &mut out.row_mut(slot)[samples.clone()];
                let length = block.squares[query].sqrt() * self.prepared.unit;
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

    /// Gives exact products to the screened searches that the Gram matrix can still serve.
    pub(super) fn replace_screened_products<'a>(
        &self,
        block: &Block,
        searches: impl Iterator<Item = &'a mut Search<Projection>>,
        run: &Run,
    ) -> Result<()> {
        let is_due = |search: &&mut Search<Projection>| {
            search.state.product_error > 0.0 && search.state.status() != Status::Escalated
        };
        let searches: Vec<_> = searches.filter(is_due).collect();
        if searches.is_empty() || self.prepared.gram.is_none() {
            return Ok(());
        }
        let rows: Vec<usize> = searches.iter().map(|search| search.query).collect();
        let mut queries = Matrix::default();
        Embedded::new(block.queries, &self.prepared.centre).gather(&rows, &mut queries)?;
        let mut products = Matrix::default();
        self.exact_products(queries.view(), &mut products, run)?;
        let products = Arc::new(products);
        for (row, search) in searches.into_iter().enumerate() {
            search.state.products = Some(SharedRow { matrix: products.clone(), row });
            search.state.product_error = 0.0;
        }
        Ok(())
    }
}
