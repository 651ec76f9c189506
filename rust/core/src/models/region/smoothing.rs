//! Cheap bounds on the L1 distance, which prune classes and tell the LP where its optimum lies.
//!
//! `|r|` is smoothed to `√(r² + ε²)` and minimised by the primal-dual Newton method of Chan, Golub
//! and Mulet. Each step is a weighted projection onto the hull, and its dual is a separator.

use std::ops::Range;

use super::rounds::Stage;
use super::{Region, Separation};
use crate::linalg::simd::{dot, vectorised};
use crate::search::model::Search;
use crate::solver::column_generation::{Fallback, Pricing, Step};
use crate::solver::workspace::Workspace;
use crate::{Result, Run};

/// The first separator saturates where a residual is this share of the mean one.
const SATURATION: f64 = 0.5;
/// Keeps the curvature positive where the dual is at a bound.
const DAMPING: f64 = 0.97;
/// Newton's method hands over to the LP at this relative gap.
const HANDOVER_GAP: f64 = 5e-4;
/// It also hands over after this many rounds.
const MOST_ROUNDS: u32 = 10;
/// The least relative gap that sets the smoothing, which must not vanish.
const LEAST_GAP: f64 = 1e-9;
/// A sample enters a step if it gains this share of the gap.
const USEFUL_GAIN: f64 = 1e-6;

/// One round, with the separator that the hull's residual suggests.
pub(super) struct FirstGuess<'a>(pub &'a Region<'a>);

impl Stage for FirstGuess<'_> {
    const FALLBACK: Fallback = Fallback::NextStage;

    fn solve_restricted(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        _: &Run,
    ) -> Result<Step> {
        let region = self.0;
        region.move_to_members(search, query, workspace)?;
        let Separation { slopes, residual, .. } = &mut search.state;
        let steepness = (query.len() as f64 / (SATURATION * search.upper)).min(f64::MAX);
        slopes.clear();
        slopes.extend(residual.iter().map(|entry| (entry * steepness).clamp(-1.0, 1.0)));
        for slope in &mut slopes[region.features()..] {
            *slope = (1.0 + *slope) / 2.0;
        }
        Ok(Step::Idle)
    }

    fn price(&mut self, search: &mut Search<Separation>, scores: &mut [f64]) -> Pricing {
        price_by_gap(self.0, search, scores)
    }
}

fn price_by_gap(region: &Region, search: &mut Search<Separation>, scores: &mut [f64]) -> Pricing {
    // Samples that score within the gap between the bounds may yet be members.
    let gap = search.upper - search.lower;
    search.state.set.choose_candidates(scores, region.hull.samples.count(), -gap);
    if gap > HANDOVER_GAP * search.upper { Pricing::Improvable } else { Pricing::Stuck }
}

/// Coordinates whose loss is `shift · r + share · |r|`, so that their slopes are `shift ± share`.
struct Coordinates {
    range: Range<usize>,
    shift: f64,
    share: f64,
}

/// The quadratic model of the smoothed loss: `|roots · (p − point) − target|² / 2` for a point `p`.
struct Quadratic {
    /// The present point.
    point: Vec<f64>,
    /// The square root of each coordinate's curvature.
    roots: Vec<f64>,
    target: Vec<f64>,
}

pub(super) struct Newton<'a>(pub &'a Region<'a>);

impl Newton<'_> {
    /// A plain coordinate costs `|r|`, and a lifted one `(r + |r|) / 2`.
    fn coordinates(&self, dimension: usize) -> [Coordinates; 2] {
        let features = self.0.features();
        [
            Coordinates { range: 0..features, shift: 0.0, share: 1.0 },
            Coordinates { range: features..dimension, shift: 0.5, share: 0.5 },
        ]
    }

    /// Models the loss at the present point, and makes the separator its gradient.
    fn expand(&self, state: &mut Separation, query: &[f64], smoothing: f64) -> Quadratic {
        let mut model = Quadratic {
            point: query.to_vec(),
            roots: vec![0.0; query.len()],
            target: vec![0.0; query.len()],
        };
        vectorised(
            #[inline(always)]
            || {
                for (point, residual) in model.point.iter_mut().zip(&state.residual) {
                    *point -= residual;
                }
            },
        );
        for Coordinates { range, shift, share } in self.coordinates(query.len()) {
            let outputs =
                model.roots[range.clone()].iter_mut().zip(&mut model.target[range.clone()]);
            let inputs = state.slopes[range.clone()].iter_mut().zip(&state.residual[range]);
            vectorised(
                #[inline(always)]
                || {
                    for ((root, target), (slope, residual)) in outputs.zip(inputs) {
                        let inverse = 1.0 / (residual * residual + smoothing * smoothing).sqrt();
                        let sign = residual * inverse;
                        let dual_sign = (*slope - shift) * (1.0 / share);
                        let curvature = (1.0 - DAMPING * dual_sign * sign) * inverse;
                        *slope = shift + share * sign;
                        *root = (share * curvature).sqrt();
                        *target = *slope / *root;
                    }
                },
            );
        }
        model
    }

    /// Loads the selected samples as `roots · (a − point)`.
    fn load(&self, model: &Quadratic, workspace: &mut Workspace) -> Result<()> {
        workspace.load(|rows, vectors| {
            vectors.reshape(rows.len(), model.point.len())?;
            for (slot, &sample) in rows.iter().enumerate() {
                let vector = vectors.row_mut(slot);
                self.0.samples().load(sample, vector);
                vectorised(
                    #[inline(always)]
                    || {
                        let terms = model.point.iter().zip(&model.roots);
                        for (entry, (point, root)) in vector.iter_mut().zip(terms) {
                            *entry = (*entry - point) * root;
                        }
                    },
                );
            }
            Ok(())
        })
    }

    /// Makes the separator the model's gradient at the new residual, within its bounds.
    fn update_separator(&self, state: &mut Separation, model: &Quadratic, old_residual: &[f64]) {
        for Coordinates { range, shift, share } in self.coordinates(old_residual.len()) {
            let residuals = state.residual[range.clone()].iter().zip(&old_residual[range.clone()]);
            let slopes = state.slopes[range.clone()].iter_mut().zip(&model.roots[range]);
            vectorised(
                #[inline(always)]
                || {
                    for ((slope, root), (new, old)) in slopes.zip(residuals) {
                        *slope = (*slope + root * root * (new - old)).max(shift - share).min(1.0);
                    }
                },
            );
        }
    }
}

impl Stage for Newton<'_> {
    const FALLBACK: Fallback = Fallback::NextStage;

    fn solve_restricted(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<Step> {
        let gap = (search.upper - search.lower).max(LEAST_GAP * search.upper);
        let state = &mut search.state;
        let model = self.expand(state, query, gap / query.len() as f64);
        workspace.select(&[&state.set]);
        self.load(&model, workspace)?;
        let linear_term = |_, vector: &[f64]| dot(vector, &model.target);
        workspace.minimise_quadratic(linear_term, USEFUL_GAIN * gap, &mut state.progress, run)?;
        workspace.take_support(0, &mut state.set);

        let old_residual = std::mem::take(&mut state.residual);
        self.0.move_to_members(search, query, workspace)?;
        self.update_separator(&mut search.state, &model, &old_residual);
        Ok(Step::progressed_if(search.state.progress.rounds + 1 < MOST_ROUNDS))
    }

    fn price(&mut self, search: &mut Search<Separation>, scores: &mut [f64]) -> Pricing {
        price_by_gap(self.0, search, scores)
    }
}
