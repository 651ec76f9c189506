//! The linear programme: maximise `w·x − b` subject to `w·aᵢ ≤ b`, `−1 ≤ w ≤ 1` and `0 ≤ γ ≤ 1`.
//!
//! HiGHS gets only the samples near the optimum as rows, and as columns only the weights that may
//! lie between their bounds. Violated rows and columns are added until the full programme is
//! certified: the duals are the weights of a point of the region, and its distance meets `w·x − b`.

use super::highs::{Highs, LinearProgramme, Place};
use super::smoothing::knob;
use super::{Region, Separation, Stage};
use crate::driver::{ClassModel, Search};
use crate::matrix::Matrix;
use crate::simd::{dot, vectorised};
use crate::working_set::Workspace;
use crate::{Result, Run};

/// The relative gap between the bounds that counts as closed.
const CERTIFIED_GAP: f64 = 1e-9;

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
    /// The programme's samples less the point at which the round began.
    rows: Matrix,
    /// For each coordinate, the length of its column of `rows`.
    spreads: Vec<f64>,
}

impl<'a> Simplex<'a> {
    pub fn new(region: &'a Region<'a>, run: &'a Run) -> Self {
        Self { region, highs: None, run, rows: Matrix::default(), spreads: Vec::new() }
    }

    fn least_slope(&self, coordinate: usize) -> f64 {
        if coordinate < self.region.features() { -1.0 } else { 0.0 }
    }

    fn load_rows(&mut self, state: &Separation, query: &[f64]) -> Result<()> {
        self.region.samples().gather(&state.programme.samples, &mut self.rows)?;
        let point: Vec<f64> =
            query.iter().zip(&state.residual).map(|(query, residual)| query - residual).collect();
        self.spreads.clear();
        self.spreads.resize(query.len(), 0.0);
        for row in self.rows.padded_rows_mut() {
            vectorised(
                #[inline(always)]
                || {
                    for ((entry, point), spread) in
                        row.iter_mut().zip(&point).zip(&mut self.spreads)
                    {
                        *entry -= point;
                        *spread += *entry * *entry;
                    }
                },
            );
        }
        self.spreads.iter_mut().for_each(|spread| *spread = spread.sqrt());
        Ok(())
    }

    /// Frees the `count` fixed coordinates whose residuals are nearest to changing sign, beside
    /// those that are at zero or past it.
    fn free(&self, state: &mut Separation, count: usize) {
        let Separation { programme, slopes, residual, .. } = state;
        let mut is_free = vec![false; slopes.len()];
        programme.coordinates.iter().for_each(|&coordinate| is_free[coordinate] = true);
        let mut margins = Vec::with_capacity(slopes.len());
        for coordinate in (0..slopes.len()).filter(|&at| !is_free[at] && self.spreads[at] > 0.0) {
            let side = if slopes[coordinate] == 1.0 { 1.0 } else { -1.0 };
            let margin = side * residual[coordinate] / self.spreads[coordinate];
            let is_inside =
                slopes[coordinate] < 1.0 && slopes[coordinate] > self.least_slope(coordinate);
            if is_inside || margin < knob("K_ZERO", 1e-12) {
                programme.coordinates.push(coordinate);
            } else {
                margins.push((margin, coordinate));
            }
        }
        if count < margins.len() {
            margins.select_nth_unstable_by(count, |left, right| left.0.total_cmp(&right.0));
        }
        programme.coordinates.extend(margins.iter().take(count).map(|margin| margin.1));
    }

    /// The programme about the point whose residual is `costs`, started from the present members.
    fn restricted(&self, state: &Separation, costs: &[f64], guess: &[f64]) -> LinearProgramme {
        let Separation { programme, slopes, set, .. } = state;
        let spread = |&coordinate: &usize| self.spreads[coordinate];
        let largest = programme.coordinates.iter().map(spread).fold(0.0, f64::max);
        let unit = 1.0 / if largest > 0.0 { largest } else { self.region.loss(costs) };
        let mut fixed = slopes.clone();
        programme.coordinates.iter().for_each(|&coordinate| fixed[coordinate] = 0.0);

        // A vertex has one basic weight for each tight row but one, which is the offset's.
        let depth = |&at: &usize| {
            (1.0 - guess[at]).min(guess[at] - self.least_slope(at)).max(1e-9) * self.spreads[at]
                / (state.residual[at].abs() + knob("K_DEPTH", 1e-9) * largest)
        };
        let mut order: Vec<(f64, usize)> =
            programme.coordinates.iter().map(|at| (depth(at), *at)).collect();
        order.sort_unstable_by(|left, right| right.0.total_cmp(&left.0));
        let basic = (set.members.len() - 1).min(order.len());
        let tight = &set.members[..=basic];
        let rows = programme.samples.iter().enumerate().map(|(row, &sample)| {
            let is_tight = tight.iter().any(|member| member.0 == sample);
            (
                -unit * dot(self.rows.row(row), &fixed),
                if is_tight { Place::Upper } else { Place::Basic },
            )
        });
        let mut restricted = LinearProgramme::new(rows);
        for &coordinate in &programme.coordinates {
            let least = self.least_slope(coordinate);
            let place = match guess[coordinate] > (least + 1.0) / 2.0 {
                _ if order[..basic].iter().any(|entry| entry.1 == coordinate) => Place::Basic,
                true => Place::Upper,
                false => Place::Lower,
            };
            let entries = (0..self.rows.rows()).map(|row| unit * self.rows.row(row)[coordinate]);
            restricted.add_column(-unit * costs[coordinate], (least, 1.0), place, entries);
        }
        restricted.add_column(
            1.0,
            (f64::NEG_INFINITY, f64::INFINITY),
            Place::Basic,
            std::iter::repeat(-1.0),
        );
        restricted
    }
}

impl Stage for Simplex<'_> {
    fn step(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()> {
        let state = &mut search.state;
        let mut guess = state.slopes.clone();
        if state.rounds == 0 {
            workspace.select(&state.set);
            state.programme.samples.clone_from(&workspace.indices);
        }
        self.load_rows(state, query)?;
        let costs = state.residual.clone();
        let mut is_free = vec![false; query.len()];
        state.programme.coordinates.iter().for_each(|&coordinate| is_free[coordinate] = true);
        for (coordinate, slope) in
            state.slopes.iter_mut().enumerate().filter(|(at, _)| !is_free[*at] && costs[*at] != 0.0)
        {
            *slope = if costs[coordinate] > 0.0 { 1.0 } else { self.least_slope(coordinate) };
        }
        let mut wanted = if state.rounds == 0 {
            (knob("K_FREE", 2.0) * state.set.members.len() as f64
                + knob("K_FREED", 0.0) * query.len() as f64) as usize
        } else {
            0
        };
        let mut solved = false;
        loop {
            let state = &mut search.state;
            let known = state.programme.coordinates.len();
            self.free(state, wanted);
            if solved && state.programme.coordinates.len() == known {
                return Ok(());
            }
            let restricted = self.restricted(state, &costs, &guess);
            let highs = match &mut self.highs {
                Some(highs) => highs,
                none => none.insert(Highs::new(self.run)?),
            };
            let solution = highs.solve(&restricted, run)?;
            for (&coordinate, value) in state.programme.coordinates.iter().zip(solution.values) {
                state.slopes[coordinate] = value.clamp(self.least_slope(coordinate), 1.0);
            }
            let weights = state
                .programme
                .samples
                .iter()
                .zip(&solution.duals)
                .map(|(&sample, dual)| (sample, -dual));
            state.set.members = weights.filter(|member| member.1 > 0.0).collect();
            let total: f64 = state.set.members.iter().map(|member| member.1).sum();
            state.set.members.iter_mut().for_each(|member| member.1 /= total);
            self.region.move_to_members(search, query, workspace)?;

            let Separation { slopes, residual, programme, set, .. } = &search.state;
            let loss = self.region.loss(residual);
            let free_share: f64 = programme
                .coordinates
                .iter()
                .map(|&at| {
                    residual[at].max(self.least_slope(at) * residual[at])
                        - slopes[at] * residual[at]
                })
                .sum();
            if loss - dot(slopes, residual) - free_share <= CERTIFIED_GAP / 2.0 * loss {
                return Ok(());
            }
            guess.clone_from(slopes);
            (wanted, solved) = ((knob("K_MORE", 0.5) * set.members.len() as f64) as usize, true);
        }
    }

    fn goes_on(&self, search: &mut Search<Separation>, scores: &mut [f64], _: &Run) -> bool {
        let gap = search.upper - search.state.margin;
        if gap <= CERTIFIED_GAP * search.upper {
            return false;
        }
        let Separation { set, programme, .. } = &mut search.state;
        programme.samples.iter().for_each(|&sample| scores[sample] = f64::MIN);
        let violation = set.choose(scores, self.region.hull.samples.count(), -gap).1;
        programme.samples.extend(&set.candidates);
        violation > CERTIFIED_GAP / 2.0 * search.upper
    }
}
