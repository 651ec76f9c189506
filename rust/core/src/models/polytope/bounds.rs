//! The upper and lower bounds that each round of a projection gives.

use super::{Polytope, Projection};
use crate::linalg::simd::{excess, largest, scale_each};
use crate::search::model::Search;
use crate::solver::active_set::ROUNDING;
use crate::solver::column_generation::{Precision, Pricing};

/// Which generators become the next round's candidates.
#[derive(Clone, Copy)]
pub(super) enum Candidates {
    /// The solve had them all.
    None,
    Above(f64),
}

/// How far a point is from the optimality conditions.
#[derive(Clone, Copy)]
pub(super) struct Violation {
    /// The steepest slope toward a generator that is no member, times the most weight it can have.
    pub outsider: f64,
    /// The steepest slope along a member, in either direction. Only rounding leaves one.
    pub drift: f64,
}

impl Violation {
    pub fn judge(self, search: &Search<Projection>) -> Pricing {
        let progress = &search.state.progress;
        let allowed = progress.allowed_gradient(search.state.residual_length);
        if search.is_beaten() {
            Pricing::Beaten
        } else if self.drift > allowed && progress.precision == Precision::Gram {
            Pricing::Stuck
        } else {
            Pricing::of(self.outsider.max(self.drift), allowed)
        }
    }
}

impl Polytope<'_> {
    /// The part of the squared distance that does not depend on the weights.
    pub(super) fn base_square(&self, state: &Projection) -> f64 {
        match &self.prepared.ridge {
            Some(ridge) => state.target_square - ridge.strength / self.samples.count() as f64,
            None => state.target_square,
        }
    }

    /// The length that counts as zero.
    fn zero_tolerance(&self, state: &Projection) -> f64 {
        let squares = &self.prepared.squares;
        let members = state.set.members.iter();
        let terms: f64 = members.map(|&(member, weight)| weight * squares[member].sqrt()).sum();
        let size = state.target_length + terms;
        let scale = if self.is_hull() { size } else { state.target_length };
        state.progress.tol * scale + ROUNDING * (size + self.prepared.centre_length)
    }

    /// Takes the distance to the present point as the upper bound, and returns whether that is zero
    /// but for the charge.
    pub(super) fn record(&self, search: &mut Search<Projection>, residual_length: f64) -> bool {
        let state = &mut search.state;
        state.residual_length = residual_length;
        // The square has the term −2 Σ wⱼ (x·aⱼ), so products that are off by e move it by 2 e Σ wⱼ.
        let from_inexact_products = 2.0 * state.product_error * state.set.total_weight();
        let length = (residual_length.powi(2) + from_inexact_products).sqrt();
        let is_zero = length <= self.zero_tolerance(state);
        search.upper = self.prepared.distance(if is_zero { 0.0 } else { length });
        is_zero
    }

    /// Chooses candidates and raises the lower bound, by the residual's inner product with each
    /// generator. Leaves in `scores` each outsider's slope times the most weight it can have.
    pub(super) fn price(
        &self,
        search: &mut Search<Projection>,
        scores: &mut [f64],
        candidates: Candidates,
    ) -> Violation {
        let count = self.samples.count();
        let set = &mut search.state.set;
        if self.is_hull() {
            set.subtract_multiplier(scores);
        }
        let member_slopes = set.members.iter().map(|&(member, _)| scores[member].abs());
        let drift = member_slopes.fold(0.0, f64::max);
        if !self.is_hull() {
            scale_each(scores, 1.0, self.prepared.max_weights());
        }
        let steepest = match candidates {
            Candidates::Above(floor) => set.choose_candidates(scores, count, floor).score,
            Candidates::None => {
                scores[count..].fill(f64::MIN);
                largest(scores)
            }
        };
        let violation = Violation { outsider: steepest.max(0.0), drift };

        let state = &search.state;
        if let Some(fall) = self.largest_fall(state, scores, violation) {
            let length = (state.residual_length.powi(2) - fall).max(0.0).sqrt();
            let length = (length - self.zero_tolerance(state)).max(0.0);
            search.lower = search.lower.max(self.prepared.distance(length));
        }
        violation
    }

    /// The most by which the optimum's squared distance can be below the present point's.
    fn largest_fall(
        &self,
        state: &Projection,
        slopes: &[f64],
        violation: Violation,
    ) -> Option<f64> {
        let max_weight = self.prepared.largest_max_weight()?;
        // Frank-Wolfe bound. With r = x − p and p* the optimum, |x − p*|² ≥ |r|² − 2 r·(p* − p).
        // Each term below bounds one part of r·(p* − p). The weights of p*, each over the most that
        // it can be, sum to at most 1 in a hull, and to at most |p*| ≤ |x| in a cone.
        let budget = if self.is_hull() { 1.0 } else { state.target_length };
        let from_best_outsider = violation.outsider * budget;
        let from_members = violation.drift * (max_weight * budget + state.set.total_weight());
        let from_inexact_products = state.product_error * max_weight * budget;
        let by_convexity = 2.0 * (from_best_outsider + from_members + from_inexact_products);
        let Some(ridge) = &self.prepared.ridge else { return Some(by_convexity) };

        // With a ridge ρ and slopes g, a change d of the weights lowers the square by at most
        // Σ (2 gᵢ dᵢ − ρ dᵢ²) ≤ Σ gᵢ²/ρ. An outsider has dᵢ ≥ 0, so it counts only if gᵢ > 0.
        let of_outsiders = excess(slopes, 0.0).sum_of_squares;
        let of_members = state.set.members.len() as f64 * violation.drift.powi(2);
        let by_curvature =
            (of_outsiders + of_members) / ridge.strength + 2.0 * from_inexact_products;
        Some(by_convexity.min(by_curvature))
    }
}
