//! Inner products in float32, at twice the speed, for searches that only need to find the nearest class.
//!
//! Both sides are scaled to length 1 at most, so a product is off by no more than `(d + 4) u` of the
//! query's length, where `u` is the unit roundoff (Higham, Accuracy and Stability, section 3.1).
//! Bounds are widened by that, and a search that they leave open is finished in float64.

use std::sync::Arc;

use super::{Polytope, Projection, SharedRow};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::run::blocks;
use crate::search::block::Block;
use crate::search::model::Search;
use crate::{Result, Run, Status};

/// The samples converted at a time.
const PANEL_ROWS: usize = 128;

impl Polytope<'_> {
    /// Whether screened products would give lower bounds. They are those of samples as they lie.
    pub(super) fn can_screen(&self) -> bool {
        self.prepared.largest_max_weight().is_some() && !self.prepared.is_centred()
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
        rows: &[usize],
        out: &mut Matrix,
        run: &Run,
    ) -> Result<()> {
        let all = block.directions()?;
        let mut chosen = Matrix::default();
        let directions = if rows.len() == all.rows() {
            all.view()
        } else {
            chosen.reshape(rows.len(), all.columns())?;
            for (slot, &row) in rows.iter().enumerate() {
                chosen.row_mut(slot).copy_from_slice(all.row(row));
            }
            chosen.view()
        };
        out.reshape(rows.len(), self.samples.count())?;
        let mut panel = Matrix::default();
        let mut products = Matrix::default();
        for samples in blocks(self.samples.count(), PANEL_ROWS) {
            run.check()?;
            self.samples.round_rows(samples.clone(), |row| self.prepared.scale(row), &mut panel)?;
            products.set_products(directions, panel.view())?;
            for (slot, &query) in rows.iter().enumerate() {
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
