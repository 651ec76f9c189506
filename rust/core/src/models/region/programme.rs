//! The linear programme: maximise `w·x − b` subject to `w·aᵢ ≤ b`, `−1 ≤ w ≤ 1` and `0 ≤ γ ≤ 1`.
//!
//! HiGHS gets only the samples near the optimum as rows, and as columns only the weights that may
//! lie between their bounds. Violated rows and columns are added until the full programme is
//! certified: the duals are the weights of a point of the region, and its distance meets `w·x − b`.

use super::highs::{Highs, LinearProgramme, Solution};
use super::rounds::Stage;
use super::{Region, Separation};
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, norm, vectorised};
use crate::search::model::Search;
use crate::solver::column_generation::{Fallback, Pricing, Step};
use crate::solver::workspace::Workspace;
use crate::{Error, Result, Run};

/// The relative gap between the bounds that counts as closed.
const CERTIFIED_GAP: f64 = 1e-9;
/// HiGHS's tolerances may leave a wider one, but one this wide beside the data is reported.
const PROMISED_GAP: f64 = 1e-7;
/// The weights that are freed at a time, for each member.
const COLUMNS_A_MEMBER: usize = 3;
/// At first, one more is freed for this many coordinates.
const COORDINATES_A_COLUMN: usize = 200;
/// A residual this small beside its column is zero.
const AT_ZERO: f64 = 1e-12;
/// A row is shrunk if it is this many times longer than both the loss and the members' mean.
const LONGEST_ROW: f64 = 10.0;
/// The offset cannot satisfy a row that is shrunk by this factor, so all weights are freed for it.
const RAY_LIKE: f64 = 1e-6;
/// The programme's unit of length is at least this share of the loss, which bounds its costs.
const LEAST_UNIT: f64 = 1e-3;

/// The part of the full programme that HiGHS sees. Both lists only grow, so the rounds end.
#[derive(Default)]
pub(super) struct Programme {
    samples: Vec<usize>,
    coordinates: Vec<usize>,
}

pub(super) struct Simplex<'a> {
    region: &'a Region<'a>,
    highs: Option<Highs<'a>>,
    run: &'a Run,
    /// The programme's samples less the point at which the round began, each times its factor.
    rows: Matrix,
    /// For each row, the factor of at most 1 that its whole constraint is multiplied by.
    factors: Vec<f64>,
    /// For each coordinate, the length of its column of `rows`.
    spreads: Vec<f64>,
}

impl<'a> Simplex<'a> {
    pub fn new(region: &'a Region<'a>, run: &'a Run) -> Self {
        Self {
            region,
            highs: None,
            run,
            rows: Matrix::default(),
            factors: Vec::new(),
            spreads: Vec::new(),
        }
    }

    fn least_slope(&self, coordinate: usize) -> f64 {
        if coordinate < self.region.features() { -1.0 } else { 0.0 }
    }

    /// HiGHS's tolerances are absolute, so a huge sample must not set the scale of the others.
    fn load_rows(&mut self, state: &Separation, query: &[f64]) -> Result<()> {
        self.region.samples().gather(&state.programme.samples, &mut self.rows)?;
        let point: Vec<f64> =
            query.iter().zip(&state.residual).map(|(query, residual)| query - residual).collect();
        let mut lengths = Vec::with_capacity(self.rows.rows());
        for row in self.rows.padded_rows_mut() {
            vectorised(
                #[inline(always)]
                || {
                    for (entry, point) in row.iter_mut().zip(&point) {
                        *entry -= point;
                    }
                },
            );
            lengths.push(norm(row));
        }
        let mut mean_length = 0.0;
        for &(member, weight) in &state.set.members {
            let row = state.programme.samples.iter().position(|&sample| sample == member);
            mean_length += row.map_or(0.0, |row| weight * lengths[row]);
        }
        let longest = LONGEST_ROW * self.region.loss(&state.residual).max(mean_length);
        self.factors.clear();
        self.factors.extend(lengths.iter().map(|length| (longest / length).min(1.0)));

        self.spreads.clear();
        self.spreads.resize(query.len(), 0.0);
        for (row, &factor) in self.rows.padded_rows_mut().zip(&self.factors) {
            vectorised(
                #[inline(always)]
                || {
                    for (entry, spread) in row.iter_mut().zip(&mut self.spreads) {
                        *entry *= factor;
                        *spread += *entry * *entry;
                    }
                },
            );
        }
        for spread in &mut self.spreads {
            *spread = spread.sqrt();
        }
        Ok(())
    }

    /// Frees the `count` fixed coordinates whose residuals are nearest to changing sign, beside
    /// those that are at zero or past it. Says whether there were any.
    fn free(&self, state: &mut Separation, count: usize) -> bool {
        let Separation { programme, slopes, residual, .. } = state;
        let known = programme.coordinates.len();
        let mut is_free = vec![false; slopes.len()];
        for &coordinate in &programme.coordinates {
            is_free[coordinate] = true;
        }
        let mut margins = Vec::with_capacity(slopes.len());
        for coordinate in (0..slopes.len()).filter(|&at| !is_free[at] && self.spreads[at] > 0.0) {
            let side = if slopes[coordinate] == 1.0 { 1.0 } else { -1.0 };
            let margin = side * residual[coordinate] / self.spreads[coordinate];
            let is_inside =
                slopes[coordinate] < 1.0 && slopes[coordinate] > self.least_slope(coordinate);
            if is_inside || margin < AT_ZERO {
                programme.coordinates.push(coordinate);
            } else {
                margins.push((margin, coordinate));
            }
        }
        if count < margins.len() {
            margins.select_nth_unstable_by(count, |(left, _), (right, _)| left.total_cmp(right));
        }
        programme.coordinates.extend(margins.iter().take(count).map(|&(_, coordinate)| coordinate));
        programme.coordinates.len() > known
    }

    /// The programme about the point whose residual is `costs`. Fixed weights go into the limits.
    fn restricted(&self, state: &Separation, costs: &[f64]) -> LinearProgramme {
        let Separation { programme, slopes, .. } = state;
        let spread = |&coordinate: &usize| self.spreads[coordinate];
        let largest = programme.coordinates.iter().map(spread).fold(0.0, f64::max);
        let unit = 1.0 / largest.max(LEAST_UNIT * self.region.loss(costs));
        let mut fixed = slopes.clone();
        for &coordinate in &programme.coordinates {
            fixed[coordinate] = 0.0;
        }
        let rows = (0..self.rows.rows()).map(|row| self.rows.row(row));
        let mut restricted =
            LinearProgramme::new(rows.clone().map(|row| -unit * dot(row, &fixed)).collect());
        for &coordinate in &programme.coordinates {
            let bounds = self.least_slope(coordinate)..=1.0;
            let entries = rows.clone().map(|row| unit * row[coordinate]);
            restricted.add_column(-unit * costs[coordinate], bounds, entries);
        }
        let offsets = self.factors.iter().map(|factor| -factor);
        restricted.add_column(1.0, f64::NEG_INFINITY..=f64::INFINITY, offsets);
        restricted
    }

    /// Solves the restricted programme for the separator and, by its duals, the members.
    fn solve(&mut self, state: &mut Separation, costs: &[f64]) -> Result<()> {
        let restricted = self.restricted(state, costs);
        let highs = match &mut self.highs {
            Some(highs) => highs,
            empty => empty.insert(Highs::new(self.run)?),
        };
        let Solution { values, mut duals } = highs.solve(&restricted)?;
        for (dual, factor) in duals.iter_mut().zip(&self.factors) {
            *dual *= factor;
        }
        for (&coordinate, value) in state.programme.coordinates.iter().zip(values) {
            state.slopes[coordinate] = value.clamp(self.least_slope(coordinate), 1.0);
        }
        let total: f64 = duals.iter().map(|dual| dual.min(0.0)).sum();
        if total >= 0.0 {
            return Err(Error::Solver("HiGHS gave no dual solution".into()));
        }
        let weights =
            state.programme.samples.iter().zip(duals).map(|(&sample, dual)| (sample, dual / total));
        state.set.members = weights.filter(|&(_, weight)| weight > 0.0).collect();
        Ok(())
    }

    /// Whether the fixed weights are all at the bounds that the present residual asks for.
    fn fixed_weights_hold(&self, state: &Separation) -> bool {
        let Separation { slopes, residual, programme, .. } = state;
        let shortfall = |&at: &usize| {
            residual[at].max(self.least_slope(at) * residual[at]) - slopes[at] * residual[at]
        };
        // The loss is above `w·r` by the sum of the shortfalls, none of which is negative.
        let loss = self.region.loss(residual);
        let of_free: f64 = programme.coordinates.iter().map(shortfall).sum();
        let of_fixed = loss - dot(slopes, residual) - of_free;
        of_fixed <= CERTIFIED_GAP / 2.0 * loss
    }
}

impl Stage for Simplex<'_> {
    const FALLBACK: Fallback = Fallback::Nothing;

    fn solve_restricted(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        _: &Run,
    ) -> Result<Step> {
        let state = &mut search.state;
        let mut wanted = 0;
        if state.progress.rounds == 0 {
            workspace.select(&[&state.set]);
            state.programme.samples = workspace.samples().to_vec();
            wanted =
                COLUMNS_A_MEMBER * state.set.members.len() + query.len() / COORDINATES_A_COLUMN;
        }
        self.load_rows(state, query)?;
        if self.factors.iter().any(|&factor| factor < RAY_LIKE) {
            wanted = query.len();
        }
        state.radius = norm(&self.spreads);
        let costs = state.residual.clone();
        for (coordinate, (slope, &cost)) in state.slopes.iter_mut().zip(&costs).enumerate() {
            if cost > 0.0 {
                *slope = 1.0;
            } else if cost < 0.0 {
                *slope = self.least_slope(coordinate);
            }
        }
        self.free(state, wanted);
        loop {
            self.solve(&mut search.state, &costs)?;
            self.region.move_to_members(search, query, workspace)?;
            if self.fixed_weights_hold(&search.state) {
                break;
            }
            let wanted = COLUMNS_A_MEMBER * search.state.set.members.len();
            let has_freed = self.free(&mut search.state, wanted);
            if !has_freed {
                break;
            }
        }
        Ok(Step::Progressed)
    }

    fn price(&mut self, search: &mut Search<Separation>, scores: &mut [f64]) -> Pricing {
        let gap = search.upper - search.state.margin;
        if gap <= CERTIFIED_GAP * search.upper {
            return Pricing::Optimal;
        }
        let Separation { set, programme, .. } = &mut search.state;
        for &sample in &programme.samples {
            scores[sample] = f64::MIN;
        }
        let outsider = set.choose_candidates(scores, self.region.hull.samples.count(), -gap);
        programme.samples.extend(&set.candidates);
        let is_row_violated = outsider.score > CERTIFIED_GAP / 2.0 * search.upper;
        if is_row_violated { Pricing::Improvable } else { Pricing::Stuck }
    }

    fn falls_short(&self, search: &Search<Separation>, _: &[f64]) -> bool {
        let gap = search.upper - search.state.margin;
        gap > PROMISED_GAP * (search.upper + search.state.radius)
    }
}
