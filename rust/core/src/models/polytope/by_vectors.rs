//! Projections by the samples themselves: for classes with no Gram matrix, and to finish by QR.
//!
//! With a ridge `ρ`, generator `i` is `[aᵢ, √ρ eᵢ]` and the target is `[x, √ρ/n, …, √ρ/n]`, because
//! `|w − 1/n|² = |w|² − 1/n` on the simplex. A round writes out only the extra coordinates of its
//! working set.

use super::bounds::Candidates;
use super::{Polytope, Projection};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, padded};
use crate::linalg::simd::{dot, scale};
use crate::search::block::Block;
use crate::search::model::Search;
use crate::solver::active_set::{Outcome, Reuse};
use crate::solver::column_generation::{Fallback, Pricing, Progress, Rounds, Step, generate};
use crate::solver::workspace::{VectorProblem, Workspace};
use crate::{Result, Run};

impl Polytope<'_> {
    pub(super) fn project_by_vectors<'a>(
        &self,
        block: &Block,
        searches: impl Iterator<Item = &'a mut Search<Projection>>,
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()> {
        let mut searches: Vec<_> = searches.collect();
        if searches.is_empty() {
            return Ok(());
        }
        for search in &mut searches {
            search.state.product_error = 0.0;
        }
        let mut rounds = ByVectors {
            polytope: self,
            queries: Embedded::new(block.queries, &self.prepared.centre),
            workspace,
            run,
            reuse: Reuse::Nothing,
            target: Vec::new(),
            residual: Vec::new(),
            residuals: Matrix::default(),
            scores: Matrix::default(),
            drift: 0.0,
        };
        generate(&mut rounds, &mut searches, run)?;
        for search in searches {
            search.state.member_gram = Vec::new();
        }
        Ok(())
    }
}

/// The rounds of a batch of searches.
struct ByVectors<'a> {
    polytope: &'a Polytope<'a>,
    queries: Embedded<'a>,
    workspace: &'a mut Workspace,
    run: &'a Run,
    /// What this round's solve shares with the last.
    reuse: Reuse,
    /// Of the search being solved, with the ridge's coordinates. The residual is padded.
    target: Vec<f64>,
    residual: Vec<f64>,
    /// For each slot: the residual's features, and their inner products with the samples.
    residuals: Matrix,
    scores: Matrix,
    /// Of the search last priced.
    drift: f64,
}

impl ByVectors<'_> {
    /// Loads the selected generators and the target, and returns the square of the residual in the
    /// ridge's coordinates that are left out.
    fn load(&mut self, query: usize) -> Result<f64> {
        let Polytope { samples, prepared } = *self.polytope;
        let features = samples.features();
        let selected = self.workspace.samples().len();
        let strength = prepared.ridge.as_ref().map_or(0.0, |ridge| ridge.strength);
        let dimension = if strength > 0.0 { features + selected } else { features };
        let root = strength.sqrt();
        self.workspace.load(|rows, vectors| {
            vectors.reshape(selected, dimension)?;
            samples.gather(rows, &prepared.centre, vectors);
            for (slot, &sample) in rows.iter().enumerate() {
                let (plain, extra) = vectors.row_mut(slot).split_at_mut(features);
                scale(plain, prepared.scale(sample));
                if strength > 0.0 {
                    extra.fill(0.0);
                    extra[slot] = root;
                }
            }
            Ok(())
        })?;

        let extra_target = root / samples.count() as f64;
        self.target.resize(dimension, 0.0);
        let (plain, extra) = self.target.split_at_mut(features);
        self.queries.load(query, plain);
        scale(plain, prepared.unit);
        extra.fill(extra_target);
        self.residual.resize(padded(dimension), 0.0);
        Ok((samples.count() - selected) as f64 * extra_target * extra_target)
    }
}

impl Rounds for ByVectors<'_> {
    type Task = Search<Projection>;
    const FALLBACK: Fallback = Fallback::Qr;

    fn progress(search: &mut Self::Task) -> &mut Progress {
        &mut search.state.progress
    }

    fn begin_round(&mut self, searches: usize) -> Result<()> {
        // The solver still holds the face of a search that had the last round to itself.
        let was_alone = self.residuals.rows() == 1;
        self.reuse = if was_alone { Reuse::Members } else { Reuse::Nothing };
        self.residuals.reshape(searches, self.queries.dimension())
    }

    fn solve_restricted(&mut self, search: &mut Self::Task, slot: usize) -> Result<Step> {
        self.workspace.select(&[&search.state.set]);
        let square_left_out = self.load(search.query)?;
        let Projection { set, progress, member_gram, .. } = &mut search.state;
        let problem = VectorProblem {
            target: &self.target,
            weights: self.polytope.weights(),
            member_gram: Some(member_gram),
            reuse: self.reuse,
        };
        let outcome = self.workspace.project(problem, progress, &mut self.residual, self.run)?;
        let has_grown = self.workspace.take_support(0, set);
        // The first candidates are not chosen by a gradient, so their failure says nothing.
        let is_first = progress.rounds == 0;

        let length = (dot(&self.residual, &self.residual) + square_left_out).sqrt();
        let is_zero = self.polytope.record(search, length);
        if is_zero {
            return Ok(Step::ReachedTarget);
        }
        self.residuals.row_mut(slot).copy_from_slice(&self.residual[..self.queries.dimension()]);
        if outcome == Outcome::OutOfSteps {
            return Ok(Step::OutOfSteps);
        }
        Ok(Step::progressed_if(has_grown || is_first))
    }

    fn score(&mut self, slots: usize) -> Result<()> {
        let residuals = self.residuals.view().subrows(0, slots);
        self.polytope.embedded().products(residuals, &mut self.scores, self.run)
    }

    fn price(&mut self, search: &mut Self::Task, slot: usize) -> Pricing {
        let prepared = self.polytope.prepared;
        let state = &search.state;
        let scores = self.scores.padded_mut(slot);
        prepared.scale_products(scores, 1.0);
        if let Some(ridge) = &prepared.ridge {
            // The extra coordinates add ρ (1/n − wᵢ), and what all scores share does not matter.
            for &(member, weight) in &state.set.members {
                scores[member] -= ridge.strength * weight;
            }
        }
        let floor = state.progress.allowed_gradient(state.residual_length) / 2.0;
        let violation = self.polytope.price(search, scores, Candidates::Above(floor));
        self.drift = violation.drift;
        violation.judge(search)
    }

    fn falls_short(&self, search: &Self::Task, slot: usize) -> Result<bool> {
        let prepared = self.polytope.prepared;
        let state = &search.state;
        let lengths: Vec<f64> = prepared.squares.iter().map(|square| square.sqrt()).collect();
        let size = state.target_length + state.set.weighted_sum(&lengths);
        let is_violation =
            |slope, length| state.progress.is_violation(slope, length, state.residual_length, size);

        let member_lengths = state.set.members.iter().map(|&(member, _)| lengths[member]);
        let members_drift = is_violation(self.drift, member_lengths.fold(0.0, f64::max));
        let outsider_descends = self.scores.row(slot).iter().enumerate().any(|(sample, score)| {
            let max_weight = prepared.max_weights().get(sample).unwrap_or(&1.0);
            is_violation(score / max_weight, lengths[sample])
        });
        Ok(members_drift || outsider_descends)
    }
}
