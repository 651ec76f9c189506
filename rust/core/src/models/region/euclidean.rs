//! The Euclidean distance from a region.
//!
//! The loss is quadratic once it is known which lifted coordinates are in excess. Each round
//! projects onto the hull in those and the plain coordinates, and moves as far as the loss falls.

use super::rounds::Stage;
use super::{Region, Separation};
use crate::linalg::matrix::padded;
use crate::linalg::simd::{dot, norm, sum_of};
use crate::search::model::Search;
use crate::solver::active_set::{Member, Outcome, ROUNDING, Reuse};
use crate::solver::column_generation::{Fallback, Pricing, Step};
use crate::solver::working_set::WorkingSet;
use crate::solver::workspace::{VectorProblem, Weights, Workspace};
use crate::{Result, Run};

/// Bisections of the line search, enough for every digit.
const BISECTIONS: usize = 52;

pub(super) struct Newton<'a> {
    region: &'a Region<'a>,
    /// The highest score of a member, for the search last priced.
    drift: f64,
}

/// A projection onto the working set in the coordinates that count.
struct MaskedProjection {
    /// Divided by the working set's radius, and padded.
    residual: Vec<f64>,
    outcome: Outcome,
    has_grown: bool,
}

impl<'a> Newton<'a> {
    pub fn new(region: &'a Region<'a>) -> Self {
        Self { region, drift: 0.0 }
    }

    /// 1 for the coordinates that count in the loss at this residual, and 0 for the others.
    fn mask(&self, residual: &[f64]) -> Vec<f64> {
        let mut mask = vec![1.0; residual.len()];
        for (entry, &excess) in mask.iter_mut().zip(residual).skip(self.region.features()) {
            *entry = if excess > 0.0 { 1.0 } else { 0.0 };
        }
        mask
    }

    /// Projects `query` in the coordinates of `mask`, and takes the solution as the members.
    fn project(
        &self,
        state: &mut Separation,
        query: &[f64],
        mask: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<MaskedProjection> {
        // Centred on the query, the target is the origin.
        workspace.select(&[&state.set]);
        workspace.load(|rows, vectors| {
            self.region.samples().gather(rows, vectors)?;
            for vector in vectors.padded_rows_mut() {
                for ((entry, query), mask) in vector.iter_mut().zip(query).zip(mask) {
                    *entry = (*entry - query) * mask;
                }
            }
            Ok(())
        })?;
        state.radius = workspace.shrink_to_unit_ball();
        let problem = VectorProblem {
            target: &vec![0.0; query.len()],
            weights: Weights::SumToOne,
            member_gram: None,
            reuse: Reuse::Nothing,
        };
        let mut residual = vec![0.0; padded(query.len())];
        let outcome = workspace.project(problem, &mut state.progress, &mut residual, run)?;
        let has_grown = workspace.take_support(0, &mut state.set);
        Ok(MaskedProjection { residual, outcome, has_grown })
    }

    /// Whether `residual` has another mask than `mask`, by more than `noise`.
    fn leaves_mask(&self, residual: &[f64], mask: &[f64], noise: f64) -> bool {
        let mut lifted = residual.iter().zip(mask).skip(self.region.features());
        lifted.any(|(&excess, &mask)| (excess > 0.0) != (mask > 0.0) && excess.abs() > noise)
    }

    /// The share of the way from the residual `from` to `to` at which the loss is least.
    fn line_search(&self, from: &[f64], to: &[f64]) -> f64 {
        let features = self.region.features();
        let change: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
        let linear = dot(&from[..features], &change);
        let quadratic = dot(&change[..features], &change);
        let lifted: Vec<(f64, f64)> = from.iter().copied().zip(change).skip(features).collect();
        let slope = |share: f64| {
            linear
                + share * quadratic
                + sum_of(&lifted, |(from, change)| (from + share * change).max(0.0) * change)
        };
        let mut low = 0.0;
        let mut high = 1.0;
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            if slope(middle) > 0.0 {
                high = middle;
            } else {
                low = middle;
            }
        }
        high
    }
}

/// Moves `set` back to the point that is `share` of the way to it from the members `before`.
fn shorten_step(set: &mut WorkingSet, before: &[Member], share: f64) {
    if share == 1.0 {
        return;
    }
    for (_, weight) in &mut set.members {
        *weight *= share;
    }
    for &(sample, old_weight) in before {
        let kept = (1.0 - share) * old_weight;
        match set.members.iter_mut().find(|(member, _)| *member == sample) {
            Some((_, weight)) => *weight += kept,
            None => set.members.push((sample, kept)),
        }
    }
}

impl Stage for Newton<'_> {
    const FALLBACK: Fallback = Fallback::Qr;

    fn solve_restricted(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<Step> {
        let region = self.region;
        let is_first = search.state.progress.rounds == 0;
        if is_first {
            region.move_to_members(search, query, workspace)?;
        }
        let state = &mut search.state;
        let old_members = state.set.members.clone();
        let old_loss = region.loss(&state.residual);
        let mask = self.mask(&state.residual);
        let projection = self.project(state, query, &mask, workspace, run)?;
        let mut reached = Vec::new();
        region.residual_of(&state.set.members, query, &mut reached, workspace)?;

        let mut is_out_of_steps = projection.outcome == Outcome::OutOfSteps;
        let may_gain_more;
        let noise = ROUNDING * (state.progress.gradient_scale * state.radius + norm(query));
        if self.leaves_mask(&reached, &mask, noise) {
            // A change of mask takes a step, so that `max_iter` bounds the rounds.
            is_out_of_steps |= state.progress.steps_left == 0;
            state.progress.steps_left = state.progress.steps_left.saturating_sub(1);
            if region.loss(&reached) >= old_loss {
                let share = self.line_search(&state.residual, &reached);
                shorten_step(&mut state.set, &old_members, share);
                for (to, from) in reached.iter_mut().zip(&state.residual) {
                    *to = from + share * (*to - from);
                }
            }
            may_gain_more = false;
            state.slopes.clone_from(&reached);
        } else {
            may_gain_more = projection.has_grown || is_first;
            // The projection's own residual is orthogonal to the face to more digits.
            let residual = &projection.residual[..query.len()];
            state.slopes.clear();
            state.slopes.extend(residual.iter().map(|entry| entry * state.radius));
        }
        for slope in &mut state.slopes[region.features()..] {
            *slope = slope.max(0.0);
        }
        let loss = region.loss(&reached);
        state.residual = reached;
        search.upper = search.upper.min(loss);
        if is_out_of_steps {
            return Ok(Step::OutOfSteps);
        }
        // With a new mask the point can move on the same samples, and then prefer others.
        Ok(Step::progressed_if(loss < old_loss || may_gain_more))
    }

    fn price(&mut self, search: &mut Search<Separation>, scores: &mut [f64]) -> Pricing {
        let Separation { set, progress, radius, .. } = &mut search.state;
        let allowed = progress.allowed_gradient(search.upper) * *radius;
        self.drift = set.best_member_score(scores);
        let outsider =
            set.choose_candidates(scores, self.region.hull.samples.count(), allowed / 2.0);
        Pricing::of(outsider.score.max(self.drift), allowed)
    }

    fn falls_short(&self, search: &Search<Separation>, scores: &[f64]) -> bool {
        let Separation { progress, radius, .. } = search.state;
        // The working set was centred on the query and divided by the radius. The lengths are from
        // the hull's centre, which differs little for a sample that is long beside the members.
        let is_violation = |score: f64, length: f64| {
            let slope = score / radius / radius;
            let residual_length = search.upper / radius;
            progress.is_violation(slope, length / radius, residual_length, progress.gradient_scale)
        };
        let mut outsiders = scores.iter().zip(self.region.hull.prepared.lengths());
        is_violation(self.drift, radius)
            || outsiders.any(|(&score, length)| is_violation(score, length))
    }
}
