//! What the stages of a region share: after each round, every separator is scored against all
//! samples, which gives its offset and a lower bound.

use super::{Metric, Region, Separation};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, largest, norm};
use crate::search::block::Block;
use crate::search::model::Search;
use crate::solver::column_generation::{Fallback, Pricing, Progress, Rounds, Step, generate};
use crate::solver::workspace::Workspace;
use crate::{Result, Run};

/// A sample is huge if it is this many times longer than the present point and its distance.
const HUGE: f64 = 100.0;
/// The share of `|w| |a|` by which HiGHS may leave the constraint of a sample `a` violated.
const SCORE_ERROR: f64 = 1e-9;

/// The part of [`Rounds`] in which the stages of refinement differ.
pub(super) trait Stage {
    const FALLBACK: Fallback;

    /// Improves the point and the separator on the working set, for the lifted `query`.
    fn solve_restricted(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<Step>;

    /// Chooses candidates by `scores`, which are zero at the present point.
    fn price(&mut self, search: &mut Search<Separation>, scores: &mut [f64]) -> Pricing;

    /// As for [`Rounds`], by the `scores` that `price` left.
    fn falls_short(&self, _search: &Search<Separation>, _scores: &[f64]) -> bool {
        true
    }
}

impl Region<'_> {
    /// Takes the searches that are neither beaten nor inside the region through a stage.
    pub(super) fn run_stage(
        &self,
        stage: impl Stage,
        block: &Block,
        searches: &mut [&mut Search<Separation>],
        run: &Run,
    ) -> Result<()> {
        let searches = searches.iter_mut().map(|search| &mut **search);
        let mut open: Vec<_> =
            searches.filter(|search| search.upper > 0.0 && !search.is_beaten()).collect();
        let queries = self.lifted(block.queries);
        let mut rounds = StageRounds {
            region: self,
            stage,
            queries,
            run,
            query: vec![0.0; queries.dimension()],
            separators: Matrix::default(),
            query_scores: Vec::new(),
            scores: Matrix::default(),
        };
        generate(&mut rounds, &mut open, run)
    }

    /// Takes the programme's tolerance off the scores of huge samples, or it would swamp the
    /// margin.
    ///
    /// With `λ` the nearest point's weights, the margin is then above the distance by at most
    /// `SCORE_ERROR |w| Σ λᵢ |aᵢ|` over the huge samples, whose weights are tiny.
    fn discount_huge_samples(&self, search: &Search<Separation>, scores: &mut [f64]) {
        let lengths: Vec<f64> = self.hull.prepared.lengths().collect();
        let longest_ordinary = HUGE * (search.state.set.weighted_sum(&lengths) + search.upper);
        let error = SCORE_ERROR * norm(&search.state.slopes);
        for (score, length) in scores.iter_mut().zip(lengths) {
            *score -= error * (length - longest_ordinary).max(0.0);
        }
    }
}

struct StageRounds<'a, S> {
    region: &'a Region<'a>,
    stage: S,
    queries: Embedded<'a>,
    run: &'a Run,
    /// The lifted query being solved.
    query: Vec<f64>,
    /// For each slot: the separator, and its inner products with the query and with the samples.
    separators: Matrix,
    query_scores: Vec<f64>,
    scores: Matrix,
}

impl<S: Stage> Rounds for StageRounds<'_, S> {
    type Task = Search<Separation>;
    const FALLBACK: Fallback = S::FALLBACK;

    fn progress(search: &mut Self::Task) -> &mut Progress {
        &mut search.state.progress
    }

    fn begin_round(&mut self, searches: usize) -> Result<()> {
        self.query_scores.resize(searches, 0.0);
        self.separators.reshape(searches, self.query.len())
    }

    fn solve_restricted(&mut self, search: &mut Self::Task, slot: usize) -> Result<Step> {
        self.queries.load(search.query, &mut self.query);
        let step = Workspace::with(|workspace| {
            self.stage.solve_restricted(search, &self.query, workspace, self.run)
        })?;
        self.separators.row_mut(slot).copy_from_slice(&search.state.slopes);
        self.query_scores[slot] = dot(&search.state.slopes, &self.query);
        Ok(step)
    }

    fn score(&mut self, slots: usize) -> Result<()> {
        let separators = self.separators.view().subrows(0, slots);
        self.region.samples().products(separators, &mut self.scores, self.run)
    }

    fn price(&mut self, search: &mut Self::Task, slot: usize) -> Pricing {
        let region = self.region;
        let scores = self.scores.padded_mut(slot);
        if region.metric == Metric::L1 && region.hull.prepared.is_uneven {
            region.discount_huge_samples(search, scores);
        }
        let state = &mut search.state;
        scores[region.hull.samples.count()..].fill(f64::MIN);
        state.offset = largest(scores);
        // By Hölder, each point p of the region has |x − p| |w|* ≥ w·(x − p) ≥ w·x − maxᵢ w·aᵢ.
        let dual_norm = match region.metric {
            Metric::L1 => 1.0,
            Metric::L2 => norm(&state.slopes),
        };
        state.margin = (self.query_scores[slot] - state.offset) / dual_norm;
        state.set.subtract_multiplier(scores);
        search.lower = search.lower.max(state.margin);
        if search.is_beaten() { Pricing::Beaten } else { self.stage.price(search, scores) }
    }

    fn falls_short(&self, search: &Self::Task, slot: usize) -> Result<bool> {
        Ok(self.stage.falls_short(search, self.scores.row(slot)))
    }
}
