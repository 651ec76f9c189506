//! Opens a search for each query: its inner products with the generators, and a first point.

use std::sync::Arc;

use faer::MatRef;

use super::{Polytope, Projection, SharedRow};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::run::block_size;
use crate::search::block::Block;
use crate::search::model::{Aim, ClassModel, Search};
use crate::search::route;
use crate::solver::active_set::ROUNDING;
use crate::solver::column_generation::Progress;
use crate::solver::working_set::WorkingSet;
use crate::solver::workspace::Workspace;
use crate::{Result, Run, Status, Stopping};

/// A query this many times farther than a hull is wide sees a point. Solving could overflow.
const POINT_LIKE: f64 = 1e50;
/// A squared distance that is expanded into inner products is off by less than this, relative to
/// the square of its terms' summed lengths.
pub(super) const CANCELLATION: f64 = 1e3 * ROUNDING;

impl Polytope<'_> {
    pub(super) fn open_searches(
        &self,
        block: &Block,
        rows: &[usize],
        aim: Aim,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Projection>>> {
        let is_screened = aim == Aim::Screening
            && self.can_screen()
            && route::is_screened(rows.len(), run.forced());
        let relative_error = if is_screened { self.screening_error() } else { 0.0 };
        // With a Gram matrix all products are kept, so they may as well be made at once.
        let keeps_products = self.prepared.gram.is_some();
        let batch = if keeps_products { rows.len() } else { self.batch() };

        let mut searches = Vec::with_capacity(rows.len());
        for rows in rows.chunks(block_size(rows.len(), batch)) {
            let mut products = Matrix::default();
            Workspace::with(|workspace| {
                let mut centred_squares = Vec::new();
                if is_screened {
                    self.screened_products(block, rows, &mut products, run)?;
                } else {
                    let queries = Embedded::new(block.queries, &self.prepared.centre);
                    let panel = queries.chosen(rows, &mut workspace.scratch)?;
                    if self.prepared.is_centred() {
                        centred_squares
                            .extend(panel.row_iter().map(|query| query.squared_norm_l2()));
                    }
                    self.exact_products(panel, &mut products, run)?;
                }
                let products = Arc::new(products);
                workspace.scratch.reshape(1, self.samples.count())?;
                for (slot, &query) in rows.iter().enumerate() {
                    let square = *centred_squares.get(slot).unwrap_or(&block.squares[query]);
                    let mut search = self.search_for(query, square, relative_error, aim, stopping);
                    self.start(&mut search, products.row(slot), workspace.scratch.padded_mut(0));
                    search.state.products =
                        keeps_products.then(|| SharedRow { matrix: products.clone(), row: slot });
                    if self.is_hull() && search.state.target_length > POINT_LIKE {
                        // Every point p of the hull has |p| ≤ 1, so ||x − p| − |x|| ≤ 1.
                        search.upper = self.prepared.charged(square.sqrt());
                        search.lower = search.upper;
                        search.state.progress.status = Status::Optimal;
                    }
                    searches.push(search);
                }
                Result::Ok(())
            })?;
        }
        Ok(searches)
    }

    /// Makes `out` the scaled problem's inner products for these centred queries.
    pub(super) fn exact_products(
        &self,
        queries: MatRef<f64>,
        out: &mut Matrix,
        run: &Run,
    ) -> Result<()> {
        self.embedded().products(queries, out, run)?;
        for row in out.padded_rows_mut() {
            self.prepared.scale_products(row, self.prepared.unit);
        }
        Ok(())
    }

    /// The nearest generator. The next nearest become the candidates of `set`, if it needs any.
    fn nearest_generator(
        &self,
        products: &[f64],
        set: &mut WorkingSet,
        scores: &mut [f64],
    ) -> usize {
        // |x − a|² = |x|² − 2 (x·a − |a|²/2), and a ray of unit length is nearer as x·a is larger.
        let share = if self.is_hull() { 0.5 } else { 0.0 };
        let pairs = products.iter().zip(&self.prepared.squares);
        let nearness = pairs.map(|(product, square)| product - share * square);
        if self.is_solved_whole() {
            let mut nearest = 0;
            let mut best = f64::MIN;
            for (sample, score) in nearness.enumerate() {
                if score > best {
                    nearest = sample;
                    best = score;
                }
            }
            return nearest;
        }
        vectorised(
            #[inline(always)]
            || {
                for (score, nearness) in scores.iter_mut().zip(nearness) {
                    *score = nearness;
                }
            },
        );
        set.choose_candidates(scores, products.len(), f64::MIN).sample
    }

    /// A search with no point yet, for a query with this squared distance from the centre.
    #[inline]
    fn search_for(
        &self,
        query: usize,
        square: f64,
        relative_error: f64,
        aim: Aim,
        stopping: Stopping,
    ) -> Search<Projection> {
        let target_square = square * self.prepared.unit * self.prepared.unit;
        let target_length = target_square.sqrt();
        let state = Projection {
            set: WorkingSet::default(),
            progress: Progress::new(stopping),
            aim,
            products: None,
            product_error: relative_error * target_length,
            member_gram: Vec::new(),
            target_square,
            target_length,
            residual_length: target_length,
        };
        let mut search = Search::new(query, f64::INFINITY, state);
        search.lower = self.prepared.charged(0.0);
        search
    }

    /// Starts at the nearest sample of a hull, or at the origin of a cone.
    #[inline]
    fn start(&self, search: &mut Search<Projection>, products: &[f64], scores: &mut [f64]) {
        let state = &mut search.state;
        let nearest = self.nearest_generator(products, &mut state.set, scores);
        let square = if self.is_hull() {
            state.set.members.push((nearest, 1.0));
            state.set.candidates.retain(|&candidate| candidate != nearest);
            let gain = 2.0 * products[nearest] - self.prepared.squares[nearest];
            let margin = CANCELLATION * (state.target_length + 1.0).powi(2);
            (self.base_square(state) - gain).max(0.0) + margin + 2.0 * state.product_error
        } else {
            // The bound is the distance to the point `(x·a) a` of the nearest ray.
            let weight = products[nearest].max(0.0);
            let margin = CANCELLATION * state.target_square;
            (state.target_square - weight * weight).max(0.0)
                + margin
                + 2.0 * state.product_error * weight
        };
        state.residual_length = square.sqrt();
        search.upper = self.prepared.distance(state.residual_length);
        if let Some(ridge) = &self.prepared.ridge
            && search.state.aim != Aim::Distance
        {
            self.bound_by_mean(ridge, search, products, scores);
        }
    }
}
