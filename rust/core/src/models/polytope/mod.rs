//! Cones and convex hulls as class models: `min |x − Σ wⱼ aⱼ|` over `w ≥ 0`, with `Σ w = 1` for hulls.

mod by_gram;
mod by_vectors;
mod nnls;
mod prepared;
mod screening;

use std::sync::Arc;

pub use self::nnls::nnls;
pub use self::prepared::{Prepared, Shape, gram_pays};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::vectorised;
use crate::run::blocks;
use crate::search::driver::{Block, ClassModel, Search, Wanted};
use crate::solver::active_set::{Member, ROUNDING, Reuse};
use crate::solver::working_set::{Goal, WorkingSet, Workspace};
use crate::{Result, Run, Samples, Stopping};

/// Up to this many generators are solved for at once, with no working set.
const FEW_GENERATORS: usize = 128;
/// The most searches refined together, and the entries of their scores.
const BATCH: usize = 128;
const BATCH_SCORES: usize = 1 << 22;
/// A query this many times farther than a hull is wide sees a point. Solving could overflow.
const POINT_LIKE: f64 = 1e50;

/// A class's samples with what was prepared from them.
#[derive(Clone, Copy)]
pub struct Polytope<'a> {
    pub samples: Samples<'a>,
    pub prepared: &'a Prepared,
}

/// One query's projection under way. Lengths and weights are those of the scaled problem.
pub struct Projection {
    pub(crate) set: WorkingSet,
    goal: Goal,
    /// The block's inner products with the generators, while the Gram matrix serves this query.
    products: Option<Arc<Matrix>>,
    /// Without that: the Gram matrix of the members, row by row.
    member_gram: Vec<f64>,
    /// Whether the search has taken a round by the samples themselves.
    is_priced: bool,
    target_square: f64,
    target_length: f64,
    /// The most by which each of `products` is off, beyond rounding in float64.
    product_error: f64,
    is_finished: bool,
    /// The distance to the present point, before it is snapped to zero.
    residual_length: f64,
}

impl Polytope<'_> {
    fn embedded(&self) -> Embedded<'_> {
        Embedded::new(self.samples, &self.prepared.centre)
    }

    fn is_hull(&self) -> bool {
        self.prepared.shape == Shape::Hull
    }

    /// The ends of the simplices among `count` columns.
    fn simplices<'a>(&self, count: &'a usize) -> &'a [usize] {
        if self.is_hull() { std::slice::from_ref(count) } else { &[] }
    }

    fn is_small(&self) -> bool {
        self.prepared.gram.is_some() && self.samples.count() <= FEW_GENERATORS
    }

    /// Scales a query's inner products with the samples to those of the scaled problem.
    fn scale_products(&self, products: &mut [f64], factor: f64) {
        let scales = &self.prepared.scales;
        vectorised(
            #[inline(always)]
            || {
                for (product, scale) in products.iter_mut().zip(scales) {
                    *product *= factor * scale;
                }
            },
        );
    }

    /// Starts at the nearest sample or ray, with the next nearest as candidates.
    fn start(
        &self,
        products: &[f64],
        square: f64,
        error: f64,
        stopping: Stopping,
        scores: &mut [f64],
    ) -> Projection {
        let (prepared, half) = (self.prepared, if self.is_hull() { 0.5 } else { 0.0 });
        let mut set = WorkingSet::default();
        let terms =
            products.iter().zip(&prepared.squares).map(|(product, square)| product - half * square);
        let nearest = if self.is_small() {
            let better =
                |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
            terms.enumerate().fold((0, f64::MIN), better).0
        } else {
            vectorised(
                #[inline(always)]
                || {
                    for (score, term) in scores.iter_mut().zip(terms) {
                        *score = term;
                    }
                },
            );
            let nearest = set.choose(scores, products.len(), f64::MIN).0;
            set.candidates.retain(|&candidate| candidate != nearest || !self.is_hull());
            nearest
        };
        let (product, length) = (products[nearest], square.sqrt());
        let (gain, size) = if self.is_hull() {
            set.members.push((nearest, 1.0));
            (2.0 * product - prepared.squares[nearest], length + 1.0)
        } else {
            (product.max(0.0).powi(2), length)
        };
        // The margin keeps this an upper bound in spite of the cancellation and the products' error.
        let margin = 1e3 * ROUNDING * size * size
            + 2.0 * error * length * if self.is_hull() { 1.0 } else { product.max(0.0) };
        let residual_length = ((square - gain).max(0.0) + margin).sqrt();
        let (goal, member_gram) = (Goal::new(stopping), Vec::new());
        Projection {
            set,
            goal,
            products: None,
            member_gram,
            is_priced: false,
            target_square: square,
            target_length: length,
            product_error: error * length,
            is_finished: false,
            residual_length,
        }
    }

    /// The distance that counts as zero.
    fn zero_level(&self, projection: &Projection) -> f64 {
        let squares = &self.prepared.squares;
        let lengths =
            projection.set.members.iter().map(|&(member, weight)| weight * squares[member].sqrt());
        let size = projection.target_length + lengths.sum::<f64>();
        let scale = if self.is_hull() { size } else { projection.target_length };
        projection.goal.tol * scale + ROUNDING * (size + self.prepared.centre_length)
    }

    /// Takes the distance to the present point as the upper bound.
    fn record(&self, search: &mut Search<Projection>, residual_length: f64) {
        let state = &mut search.state;
        state.residual_length = residual_length;
        let weight: f64 = state.set.members.iter().map(|member| member.1).sum();
        let upper = (residual_length.powi(2) + 2.0 * state.product_error * weight).sqrt();
        search.upper =
            if upper <= self.zero_level(state) { 0.0 } else { upper / self.prepared.unit };
    }

    /// Chooses candidates by the residual's inner product with each generator, and raises the lower
    /// bound. Returns the most by which a generator violates optimality, and the most for a member.
    fn price(&self, search: &mut Search<Projection>, scores: &mut [f64], floor: f64) -> (f64, f64) {
        let state = &mut search.state;
        let members = &state.set.members;
        let level = if self.is_hull() { state.set.level(scores) } else { 0.0 };
        let drift =
            members.iter().fold(0.0, |most, &(member, _)| (scores[member] - level).abs().max(most));
        let reaches = &self.prepared.reaches;
        vectorised(
            #[inline(always)]
            || {
                for (score, reach) in scores.iter_mut().zip(reaches) {
                    *score = (*score - level) * reach;
                }
            },
        );
        let gap = if self.is_small() && !state.is_priced {
            // All generators were in the solve, so there are no candidates to choose.
            scores[..self.samples.count()]
                .iter()
                .fold(0.0, |most, &score| if score > most { score } else { most })
        } else {
            state.set.choose(scores, self.samples.count(), floor).1.max(0.0)
        };

        // By convexity, the squared distance falls by at most twice the slope toward the best point.
        if let Some(longest) = self.prepared.longest_reach {
            let span = if self.is_hull() { 1.0 } else { state.target_length };
            let weight: f64 = state.set.members.iter().map(|member| member.1).sum();
            let slope = (gap + (drift + state.product_error) * longest) * span + drift * weight;
            let lower = (state.residual_length.powi(2) - 2.0 * slope).max(0.0).sqrt()
                - self.zero_level(state);
            search.lower = search.lower.max(lower / self.prepared.unit);
        }
        (gap, drift)
    }
}

impl ClassModel for Polytope<'_> {
    type State = Projection;
    const STAGES: usize = 2;

    fn features(&self) -> usize {
        self.samples.features()
    }

    fn search_bytes(&self) -> usize {
        const WORKING_SET_BYTES: usize = 512;
        let products = if self.prepared.gram.is_some() { self.samples.count() } else { 0 };
        WORKING_SET_BYTES + products * size_of::<f64>()
    }

    fn batch(&self) -> usize {
        (BATCH_SCORES / self.samples.count()).clamp(1, BATCH)
    }

    fn bound(
        &self,
        block: &Block,
        wanted: Wanted,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Projection>>> {
        let (prepared, count) = (self.prepared, block.queries.count());
        let queries = Embedded::new(block.queries, &prepared.centre);
        let centred_squares;
        let squares = if prepared.centre.is_empty() {
            &block.squares
        } else {
            centred_squares = queries.squared_lengths(run)?;
            &centred_squares
        };
        let can_prune = wanted == Wanted::Nearest && prepared.longest_reach.is_some();
        let error = self.screening_error(block).filter(|_| can_prune);
        let mut searches = Vec::with_capacity(count);
        let limit = if prepared.gram.is_some() { count } else { self.batch() };
        for rows in blocks(count, limit) {
            let (mut products, mut scratch) = (Matrix::default(), Matrix::default());
            if error.is_some() {
                self.screened_products(block, rows.clone(), &mut products, run)?;
            } else {
                self.embedded().products(
                    queries.panel(rows.clone(), &mut scratch)?,
                    &mut products,
                    run,
                )?;
                products.padded_rows_mut().for_each(|row| self.scale_products(row, prepared.unit));
            }
            scratch.reshape(1, self.samples.count())?;
            for (slot, query) in rows.enumerate() {
                let square = squares[query] * prepared.unit * prepared.unit;
                let mut state = self.start(
                    products.row(slot),
                    square,
                    error.unwrap_or(0.0),
                    stopping,
                    scratch.padded_mut(0),
                );
                let mut upper = state.residual_length / prepared.unit;
                if self.is_hull() && state.target_length > POINT_LIKE {
                    // Every point p of the hull has |p| ≤ 1, so ||x − p| − |x|| ≤ 1.
                    upper = squares[query].sqrt();
                    state.is_finished = true;
                }
                searches.push(Search::new(query, upper, state));
            }
            if prepared.gram.is_some() {
                let products = Arc::new(products);
                searches
                    .iter_mut()
                    .for_each(|search| search.state.products = Some(products.clone()));
            }
        }
        Ok(searches)
    }

    fn refine(
        &self,
        stage: usize,
        block: &Block,
        searches: &mut [&mut Search<Projection>],
        run: &Run,
    ) -> Result<()> {
        let open =
            searches.iter_mut().filter(|search| !search.state.is_finished && !search.is_beaten());
        let (open, mut reuse) = (open.map(|search| &mut **search), Reuse::Nothing);
        Workspace::with(|workspace| match stage {
            0 => open
                .into_iter()
                .try_for_each(|search| self.project_by_gram(search, workspace, &mut reuse, run)),
            _ => self.project_by_vectors(block, open.collect(), workspace, run),
        })
    }

    fn members(&self, state: &Projection) -> impl Iterator<Item = Member> {
        let Prepared { scales, unit, .. } = self.prepared;
        state
            .set
            .members
            .iter()
            .map(move |&(member, weight)| (member, weight * (scales[member] / unit)))
    }
}
