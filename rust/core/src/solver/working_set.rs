//! The samples in play for one solve, and the choice of the next candidates.

use smallvec::{SmallVec, smallvec};

use super::active_set::Member;
use crate::linalg::matrix::padded;
use crate::linalg::simd::{TAG_ERROR, bucket_maxima, untag, vectorised};

/// A round takes at least this many candidates, and as many as there are members.
const LEAST_CANDIDATES: usize = 24;
/// Up to this many buckets lie on the stack.
const STACK_BUCKETS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct WorkingSet {
    /// The samples that make up the present point.
    pub members: SmallVec<[Member; 8]>,
    /// The other samples that the next round may use.
    pub candidates: Vec<usize>,
}

/// The sample with the highest score, of those that are not members.
pub(crate) struct BestOutsider {
    pub sample: usize,
    /// An upper bound on its score.
    pub score: f64,
}

impl WorkingSet {
    /// The point at one sample.
    pub fn at(sample: usize) -> Self {
        Self { members: smallvec![(sample, 1.0)], candidates: Vec::new() }
    }

    pub fn total_weight(&self) -> f64 {
        self.members.iter().map(|&(_, weight)| weight).sum()
    }

    /// `Σ wᵢ valuesᵢ` over the members. For scores, that is the score of the present point, and
    /// at the optimum of a simplex it is the multiplier of `Σ w = 1`.
    pub fn weighted_sum(&self, values: &[f64]) -> f64 {
        self.members.iter().map(|&(member, weight)| weight * values[member]).sum()
    }

    /// Shifts `scores` to be zero at the present point, whose weights sum to one.
    pub fn subtract_multiplier(&self, scores: &mut [f64]) {
        let multiplier = self.weighted_sum(scores);
        vectorised(
            #[inline(always)]
            || {
                for score in scores {
                    *score -= multiplier;
                }
            },
        );
    }

    /// The highest score of a member, or zero if that is more.
    pub fn best_member_score(&self, scores: &[f64]) -> f64 {
        self.members.iter().fold(0.0, |best, &(member, _)| scores[member].max(best))
    }

    /// Makes the candidates about the best of the other samples, among those scored above `floor`.
    ///
    /// `scores` is padded past `count`. The padding and the members' scores become `f64::MIN`.
    pub fn choose_candidates(
        &mut self,
        scores: &mut [f64],
        count: usize,
        floor: f64,
    ) -> BestOutsider {
        scores[count..].fill(f64::MIN);
        for &(member, _) in &self.members {
            scores[member] = f64::MIN;
        }
        let buckets = padded(self.members.len().max(LEAST_CANDIDATES));
        let mut maxima: SmallVec<[f64; STACK_BUCKETS]> = smallvec![0.0; buckets];
        bucket_maxima(scores, &mut maxima);

        // Tagging moves `f64::MIN` a little, and it must stay below the floor.
        let floor = floor.max(f64::MIN / 2.0);
        let mut best = f64::MIN;
        self.candidates.clear();
        self.candidates.reserve(buckets);
        for &maximum in &maxima {
            best = best.max(maximum);
            if maximum > floor {
                self.candidates.push(untag(maximum).index);
            }
        }
        let best = untag(best);
        BestOutsider { sample: best.index, score: best.value.max(best.value * (1.0 + TAG_ERROR)) }
    }
}
