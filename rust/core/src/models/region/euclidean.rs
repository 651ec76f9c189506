//! The Euclidean distance from a region.
//!
//! The loss is quadratic once it is known which lifted coordinates are in excess. Each round
//! projects onto the hull in those and the plain coordinates, and moves as far as the loss falls.

use super::{Region, Separation, Stage};
use crate::linalg::simd::{dot, norm, scale, sum_of};
use crate::search::driver::{ClassModel, Search};
use crate::solver::active_set::{ROUNDING, Reuse};
use crate::solver::working_set::Workspace;
use crate::{Result, Run};

/// Bisections of the line search, enough for every digit.
const BISECTIONS: usize = 52;

pub(super) struct Newton<'a>(pub &'a Region<'a>);

impl Newton<'_> {
    /// The share of the way from the residual `from` to `to` at which the loss is least.
    fn line_search(&self, from: &[f64], to: &[f64]) -> f64 {
        let features = self.0.features();
        let change: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
        let (linear, quadratic) =
            (dot(&from[..features], &change), dot(&change[..features], &change));
        let lifted: Vec<(f64, f64)> = from.iter().copied().zip(change).skip(features).collect();
        let slope = |share: f64| {
            linear
                + share * quadratic
                + sum_of(&lifted, |(from, change)| (from + share * change).max(0.0) * change)
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            if slope(middle) > 0.0 { high = middle } else { low = middle }
        }
        high
    }
}

impl Stage for Newton<'_> {
    fn step(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()> {
        let (region, features) = (self.0, self.0.features());
        if search.state.rounds == 0 {
            region.move_to_members(search, query, workspace)?;
        }
        let Separation { set, goal, residual, slopes, progressed, rounds, .. } = &mut search.state;
        let counts = |coordinate: usize| coordinate < features || residual[coordinate] > 0.0;
        let mask: Vec<f64> =
            (0..query.len()).map(|coordinate| f64::from(u8::from(counts(coordinate)))).collect();

        // Centred on the query, the target is the origin.
        workspace.select(set);
        let Workspace { indices, vectors, gram, .. } = workspace;
        region.samples().gather(indices, vectors)?;
        let mut radius = f64::MIN_POSITIVE;
        for vector in vectors.padded_rows_mut() {
            vector
                .iter_mut()
                .zip(query)
                .zip(&mask)
                .for_each(|((entry, query), mask)| *entry = (*entry - query) * mask);
            radius = radius.max(norm(vector));
        }
        vectors.padded_rows_mut().for_each(|vector| scale(vector, 1.0 / radius));
        if !goal.precise {
            gram.set_gram(vectors.view())?;
        }
        let (simplices, before) = ([indices.len()], set.members.clone());
        let mut masked = vec![0.0; crate::linalg::matrix::padded(query.len())];
        workspace.project(
            goal,
            &vec![0.0; query.len()],
            &simplices,
            Reuse::Nothing,
            &mut masked,
            run,
        )?;
        let has_grown = workspace.harvest(set);

        let mut reached = Vec::new();
        region.residual_of(&set.members, query, &mut reached, workspace)?;
        let noise = ROUNDING * (goal.reach * radius + norm(query));
        let flips =
            |(&entry, &mask): (&f64, &f64)| (entry > 0.0) != (mask > 0.0) && entry.abs() > noise;
        let loss = region.loss(residual);
        if reached.iter().zip(&mask).skip(features).any(flips) {
            goal.exhausted |= goal.steps == 0;
            goal.steps = goal.steps.saturating_sub(1);
            if region.loss(&reached) >= loss {
                let share = self.line_search(residual, &reached);
                set.members.iter_mut().for_each(|member| member.1 *= share);
                for (sample, weight) in before {
                    match set.members.iter_mut().find(|member| member.0 == sample) {
                        Some(member) => member.1 += (1.0 - share) * weight,
                        None if share < 1.0 => set.members.push((sample, (1.0 - share) * weight)),
                        None => {}
                    }
                }
                reached
                    .iter_mut()
                    .zip(&*residual)
                    .for_each(|(to, from)| *to = from + share * (*to - from));
            }
            *progressed = region.loss(&reached) < loss;
            slopes.clone_from(&reached);
        } else {
            // With a new mask the point can move on the same samples, and then prefer others.
            *progressed = has_grown || *rounds == 0 || region.loss(&reached) < loss;
            // The projection's own residual is orthogonal to the face to more digits.
            slopes.clear();
            slopes.extend(masked[..query.len()].iter().map(|entry| entry * radius));
        }
        slopes[features..].iter_mut().for_each(|slope| *slope = slope.max(0.0));
        *residual = reached;
        search.upper = search.upper.min(region.loss(residual));
        search.state.radius = radius;
        Ok(())
    }

    fn goes_on(&self, search: &mut Search<Separation>, scores: &mut [f64], run: &Run) -> bool {
        let Separation { set, goal, progressed, radius, .. } = &mut search.state;
        let allowed = goal.allowed(search.upper) * *radius;
        let drift = set.members.iter().fold(0.0, |most, member| scores[member.0].max(most));
        if set.choose(scores, self.0.hull.samples.count(), allowed / 2.0).1.max(drift) <= allowed {
            return false;
        }
        if goal.goes_on(*progressed) {
            return true;
        }
        // The working set was centred on the query and divided by the radius. The lengths are from
        // the hull's centre, which differs little for a sample that is long beside the reach.
        let radius = *radius;
        let outsiders = scores.iter().copied().zip(self.0.hull.prepared.lengths());
        let slopes = outsiders
            .chain([(drift, radius)])
            .map(|(slope, length)| (slope / radius / radius, length / radius));
        if goal.fell_short(slopes, search.upper / radius, goal.reach) {
            run.note_early_stop();
        }
        false
    }
}
