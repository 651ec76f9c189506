//! Cones and convex hulls as class models: `min |x − Σ wⱼ aⱼ|` over `w ≥ 0`, with `Σ w = 1` for hulls.

mod by_gram;
mod by_vectors;
mod nnls;
mod prepared;

use std::sync::Arc;

pub use self::nnls::nnls;
pub use self::prepared::{Prepared, Shape, gram_pays};
use crate::active_set::{Member, ROUNDING};
use crate::driver::{Block, ClassModel, Search};
use crate::embedded::Embedded;
use crate::matrix::Matrix;
use crate::run::blocks;
use crate::simd::vectorised;
use crate::working_set::{Goal, WorkingSet, Workspace};
use crate::{Result, Run, Samples, Stopping};

/// Up to this many generators are solved for at once, with no working set.
const FEW_GENERATORS: usize = 64;
/// The most searches refined together, and the entries of their scores.
const BATCH: usize = 128;
const BATCH_SCORES: usize = 1 << 22;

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
    /// Whether the samples have been scored against a residual of this search.
    is_priced: bool,
    target_length: f64,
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
                products
                    .iter_mut()
                    .zip(scales)
                    .for_each(|(product, scale)| *product *= factor * scale)
            },
        );
    }

    /// Starts at the nearest sample or ray, with the next nearest as candidates.
    fn start(
        &self,
        products: &[f64],
        square: f64,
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
                || scores.iter_mut().zip(terms).for_each(|(score, term)| *score = term),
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
        // The margin keeps this an upper bound in spite of the cancellation.
        let residual_length = ((square - gain).max(0.0) + 1e3 * ROUNDING * size * size).sqrt();
        let (goal, member_gram) = (Goal::new(stopping), Vec::new());
        Projection {
            set,
            goal,
            products: None,
            member_gram,
            is_priced: false,
            target_length: length,
            residual_length,
        }
    }

    /// The size of the terms of the residual, and the distance that counts as zero.
    fn size_and_zero(&self, projection: &Projection) -> (f64, f64) {
        let squares = &self.prepared.squares;
        let lengths =
            projection.set.members.iter().map(|&(member, weight)| weight * squares[member].sqrt());
        let size = projection.target_length + lengths.sum::<f64>();
        let scale = if self.is_hull() { size } else { projection.target_length };
        (size, projection.goal.tol * scale + ROUNDING * (size + self.prepared.centre_length))
    }

    /// Takes the distance to the present point as the upper bound.
    fn record(&self, search: &mut Search<Projection>, residual_length: f64) {
        search.state.residual_length = residual_length;
        let is_zero = residual_length <= self.size_and_zero(&search.state).1;
        search.upper = if is_zero { 0.0 } else { residual_length / self.prepared.unit };
    }

    /// Chooses candidates by the residual's inner product with each generator, and raises the lower
    /// bound. Returns the most by which a generator violates optimality, and the most for a member.
    fn price(&self, search: &mut Search<Projection>, scores: &mut [f64], floor: f64) -> (f64, f64) {
        let state = &mut search.state;
        let members = &state.set.members;
        let mean_score = || members.iter().map(|&(member, weight)| weight * scores[member]).sum();
        let level: f64 = if self.is_hull() { mean_score() } else { 0.0 };
        let drift =
            members.iter().fold(0.0, |most, &(member, _)| (scores[member] - level).abs().max(most));
        let reaches = &self.prepared.reaches;
        vectorised(
            #[inline(always)]
            || {
                scores
                    .iter_mut()
                    .zip(reaches)
                    .for_each(|(score, reach)| *score = (*score - level) * reach)
            },
        );
        let gap = state.set.choose(scores, self.samples.count(), floor).1.max(0.0);

        // The residual separates the query from the set, but for what the best generator can add.
        let span = if self.is_hull() { 1.0 } else { state.target_length };
        if self.prepared.is_pointed && search.upper > 0.0 {
            let length = state.residual_length;
            let slack = (gap + drift * prepared::LONGEST_REACH) * span / length;
            let lower = length - slack - self.size_and_zero(state).1;
            search.lower = search.lower.max(lower / self.prepared.unit);
        }
        (gap, drift)
    }
}

impl ClassModel for Polytope<'_> {
    type State = Projection;
    const STAGES: usize = 1;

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
        let mut searches = Vec::with_capacity(count);
        let limit = if prepared.gram.is_some() { count } else { self.batch() };
        for rows in blocks(count, limit) {
            let (mut products, mut scratch) = (Matrix::default(), Matrix::default());
            self.embedded().products(
                queries.panel(rows.clone(), &mut scratch)?,
                &mut products,
                run,
            )?;
            scratch.reshape(1, self.samples.count())?;
            for (slot, query) in rows.enumerate() {
                self.scale_products(products.padded_mut(slot), prepared.unit);
                let square = squares[query] * prepared.unit * prepared.unit;
                let state = self.start(products.row(slot), square, stopping, scratch.padded_mut(0));
                searches.push(Search::new(query, state.residual_length / prepared.unit, state));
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
        _: usize,
        block: &Block,
        searches: &mut [&mut Search<Projection>],
        run: &Run,
    ) -> Result<()> {
        Workspace::with(|workspace| {
            let mut unfinished = Vec::new();
            for search in searches {
                if !self.project_by_gram(search, workspace, run)? {
                    unfinished.push(&mut **search);
                }
            }
            self.project_by_vectors(block, unfinished, workspace, run)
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
