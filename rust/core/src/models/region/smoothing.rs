//! Cheap bounds on the L1 distance, which prune classes and tell the LP where its optimum lies.
//!
//! `|r|` is smoothed to `√(r² + ε²)` and minimised by the primal-dual Newton method of Chan, Golub
//! and Mulet. Each step is a weighted projection onto the hull, and its dual is a separator.

use super::{Region, Separation, Stage};
use crate::linalg::simd::{dot, scale, vectorised};
use crate::search::driver::{ClassModel, Search};
use crate::solver::active_set::{Columns, Problem, Reuse};
use crate::solver::working_set::Workspace;
use crate::{Result, Run};

/// The first separator saturates where a residual is this share of the mean one.
const SATURATION: f64 = 0.5;
/// Keeps the curvature positive where the dual is at a bound.
const DAMPING: f64 = 0.97;
/// Newton's method hands over to the LP at this relative gap, or after this many rounds.
const HANDOVER_GAP: f64 = 5e-4;
const MOST_ROUNDS: usize = 10;
/// The least relative gap that sets the smoothing, which must not vanish.
const LEAST_GAP: f64 = 1e-9;
/// A sample enters a step if it gains this share of the gap.
const USEFUL_GAIN: f64 = 1e-6;

/// The separator that the hull's residual suggests.
pub(super) struct FirstGuess<'a>(pub &'a Region<'a>);

impl Stage for FirstGuess<'_> {
    fn step(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        _: &Run,
    ) -> Result<()> {
        let region = self.0;
        region.move_to_members(search, query, workspace)?;
        let Separation { slopes, residual, .. } = &mut search.state;
        let steepness = (query.len() as f64 / (SATURATION * search.upper)).min(f64::MAX);
        slopes.clear();
        slopes.extend(residual.iter().map(|entry| (entry * steepness).clamp(-1.0, 1.0)));
        slopes[region.features()..].iter_mut().for_each(|slope| *slope = (1.0 + *slope) / 2.0);
        Ok(())
    }

    fn goes_on(&self, search: &mut Search<Separation>, scores: &mut [f64], _: &Run) -> bool {
        choose(self.0, search, scores);
        false
    }
}

/// Samples that score within the gap between the bounds may yet be members.
fn choose(region: &Region, search: &mut Search<Separation>, scores: &mut [f64]) {
    let floor = search.lower - search.upper;
    search.state.set.choose(scores, region.hull.samples.count(), floor);
}

pub(super) struct Newton<'a>(pub &'a Region<'a>);

/// The slope and curvature of the smoothed `|r|`, given the dual's estimate of that slope.
#[inline(always)]
fn derivatives(residual: f64, estimate: f64, smoothing: f64) -> (f64, f64) {
    let inverse = 1.0 / (residual * residual + smoothing * smoothing).sqrt();
    let slope = residual * inverse;
    (slope, (1.0 - DAMPING * estimate * slope) * inverse)
}

impl Stage for Newton<'_> {
    fn step(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()> {
        let (region, dimension) = (self.0, query.len());
        let gap = (search.upper - search.lower).max(LEAST_GAP * search.upper);
        let smoothing = gap / dimension as f64;
        let Separation { set, slopes, residual, goal, .. } = &mut search.state;
        // A lifted coordinate costs `(r + |r|) / 2`, so its slope is `(1 + sign) / 2`.
        let sides = [(0..region.features(), 0.0, 1.0), (region.features()..dimension, 0.5, 0.5)];
        let (mut roots, mut target, mut point) =
            (vec![0.0; dimension], vec![0.0; dimension], query.to_vec());
        for (range, shift, share) in sides.clone() {
            let (roots, target, point) =
                (&mut roots[range.clone()], &mut target[range.clone()], &mut point[range.clone()]);
            let (slopes, residual) = (&mut slopes[range.clone()], &residual[range]);
            vectorised(
                #[inline(always)]
                || {
                    for (((root, target), point), (estimate, &residual)) in
                        roots.iter_mut().zip(target).zip(point).zip(slopes.iter_mut().zip(residual))
                    {
                        let (slope, curvature) =
                            derivatives(residual, (*estimate - shift) * (1.0 / share), smoothing);
                        *estimate = shift + share * slope;
                        *root = (share * curvature).sqrt();
                        *target = *estimate / *root;
                        *point -= residual;
                    }
                },
            );
        }

        workspace.select(set);
        let Workspace { solver, indices, start, vectors, gram, products, .. } = workspace;
        vectors.reshape(indices.len(), dimension)?;
        products.clear();
        for (slot, &sample) in indices.iter().enumerate() {
            let vector = vectors.row_mut(slot);
            region.samples().load(sample, vector);
            vectorised(
                #[inline(always)]
                || {
                    for ((entry, point), root) in vector.iter_mut().zip(&point).zip(&roots) {
                        *entry = (*entry - point) * root;
                    }
                },
            );
            products.push(dot(vector, &target));
        }
        gram.set_gram(vectors.view())?;
        let unit = 1.0
            / (0..gram.rows()).map(|slot| gram.row(slot)[slot]).fold(f64::MIN_POSITIVE, f64::max);
        gram.padded_rows_mut().for_each(|row| scale(row, unit));
        scale(products, unit);
        let threshold = USEFUL_GAIN * gap * unit;
        let problem = Problem {
            columns: Columns::Gram(gram),
            target: products,
            simplices: &[indices.len()],
            threshold,
        };
        solver.solve(&problem, start, Reuse::Nothing, &mut goal.steps, run)?;
        workspace.harvest(set);

        let before = std::mem::take(residual);
        region.move_to_members(search, query, workspace)?;
        let Separation { slopes, residual, .. } = &mut search.state;
        for (range, shift, share) in sides {
            let moves = residual[range.clone()]
                .iter()
                .zip(&before[range.clone()])
                .zip(&roots[range.clone()]);
            let slopes = &mut slopes[range];
            vectorised(
                #[inline(always)]
                || {
                    for (slope, ((after, before), root)) in slopes.iter_mut().zip(moves) {
                        *slope =
                            (*slope + root * root * (after - before)).max(shift - share).min(1.0);
                    }
                },
            );
        }
        Ok(())
    }

    fn goes_on(&self, search: &mut Search<Separation>, scores: &mut [f64], _: &Run) -> bool {
        choose(self.0, search, scores);
        search.state.rounds < MOST_ROUNDS
            && search.upper - search.lower > HANDOVER_GAP * search.upper
    }
}
