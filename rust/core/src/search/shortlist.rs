//! The classes that may be among each query's nearest, by bounds that need no solver.

use std::num::NonZero;

use super::driver::{TIE_MARGIN, Wanted};
use crate::linalg::simd::vectorised;

/// The bounds of this many queries are tested at once, since most classes interest none of them.
const LANES: usize = 16;

/// A class and a lower bound on its distance.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub lower: f64,
    pub class: usize,
}

/// The squares of one class's bounds for some neighbouring queries, as multiples of `unit`.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    pub first_query: usize,
    pub unit: f64,
    pub lowers: &'a [f32],
    pub uppers: &'a [f32],
}

/// One query's bounds, in the unit of the data.
pub(crate) struct Bound {
    pub query: usize,
    pub lower: f64,
    pub upper: f64,
}

impl Bounds<'_> {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Bound> {
        (0..self.lowers.len()).map(|lane| Bound {
            query: self.first_query + lane,
            lower: length(self.unit, self.lowers[lane]),
            upper: length(self.unit, self.uppers[lane]),
        })
    }
}

#[inline(always)]
fn length(unit: f64, square: f32) -> f64 {
    (unit * f64::from(square)).sqrt()
}

/// The smallest few of the upper bounds that a query has been given, each for another class.
#[derive(Debug, Clone)]
pub(crate) struct BestUppers(smallvec::SmallVec<[f64; 2]>);

impl BestUppers {
    pub fn new() -> Self {
        Self(smallvec::SmallVec::new())
    }

    pub fn insert(&mut self, upper: f64, wanted: Wanted) {
        let place = self.0.partition_point(|&known| known <= upper);
        if place < wanted.count {
            self.0.truncate(wanted.count - 1);
            self.0.insert(place, upper);
        }
    }

    /// The last wanted class is no farther than this.
    pub fn last(&self, wanted: Wanted) -> f64 {
        self.0.get(wanted.count - 1).copied().unwrap_or(f64::INFINITY)
    }
}

/// One class's squared lower bounds for `LANES` neighbouring queries.
struct Pending {
    class: usize,
    first_query: usize,
    unit: f64,
    lowers: [f32; LANES],
}

/// Some of `LANES` lanes, as bits.
struct LaneSet(u32);

impl LaneSet {
    fn is_empty(&self) -> bool {
        self.0 == 0
    }
}

impl Iterator for LaneSet {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}

pub(crate) struct Shortlist {
    wanted: Wanted,
    /// For each query, a class with a lower bound above this is neither wanted nor tied.
    limits: Vec<f64>,
    uppers: Vec<BestUppers>,
    candidates: Vec<Vec<Candidate>>,
    /// Until a query meets its own class, nearly all others may pass its limit. So these are only
    /// noted, and become candidates if they pass the final limits.
    pending: Vec<Vec<Pending>>,
}

impl Shortlist {
    pub fn new(queries: usize, wanted: Wanted) -> Self {
        Self {
            wanted,
            limits: vec![f64::INFINITY; queries],
            uppers: vec![BestUppers::new(); queries],
            candidates: vec![Vec::new(); queries],
            pending: vec![Vec::new()],
        }
    }

    /// All of `classes`, with no bounds.
    pub fn of_all(queries: usize, classes: usize, wanted: Wanted) -> Self {
        let all: Vec<_> = (0..classes).map(|class| Candidate { lower: 0.0, class }).collect();
        Self { candidates: vec![all; queries], ..Self::new(queries, wanted) }
    }

    /// Takes in one class's bounds for some queries.
    #[inline(always)]
    pub fn offer(&mut self, class: usize, bounds: Bounds) {
        let unit = bounds.unit;
        let (lowers, rest) = bounds.lowers.as_chunks::<LANES>();
        let uppers = bounds.uppers.as_chunks::<LANES>().0;
        for (chunk, (lowers, uppers)) in lowers.iter().zip(uppers).enumerate() {
            let first_query = bounds.first_query + chunk * LANES;
            if !self.passing(first_query, unit, lowers).is_empty() {
                self.pending[0].push(Pending { class, first_query, unit, lowers: *lowers });
                for lane in self.passing(first_query, unit, uppers) {
                    self.tighten(first_query + lane, length(unit, uppers[lane]));
                }
            }
        }
        for bound in bounds.iter().skip(bounds.lowers.len() - rest.len()) {
            self.offer_to(bound.query, class, bound.lower, bound.upper);
        }
    }

    /// The neighbouring queries whose bounds are within their limits.
    #[inline(always)]
    fn passing(&self, first_query: usize, unit: f64, bounds: &[f32; LANES]) -> LaneSet {
        let limits = &self.limits[first_query..first_query + LANES];
        let mut bits = 0;
        for lane in 0..LANES {
            bits |=
                u32::from(unit * f64::from(bounds[lane]) <= limits[lane] * limits[lane]) << lane;
        }
        LaneSet(bits)
    }

    #[inline(always)]
    pub fn offer_to(&mut self, query: usize, class: usize, lower: f64, upper: f64) {
        if lower <= self.limits[query] {
            self.candidates[query].push(Candidate { lower, class });
            self.tighten(query, upper);
        }
    }

    #[inline(always)]
    fn tighten(&mut self, query: usize, upper: f64) {
        if upper < self.limits[query] {
            self.insert_upper(query, upper);
        }
    }

    fn insert_upper(&mut self, query: usize, upper: f64) {
        self.uppers[query].insert(upper, self.wanted);
        let cutoff = self.wanted.cutoff(self.uppers[query].last(self.wanted));
        self.limits[query] = cutoff * (1.0 + TIE_MARGIN);
    }

    /// Joins the shortlist of other classes for the same queries.
    pub fn merge(mut self, other: Self) -> Self {
        for (query, (uppers, candidates)) in
            other.uppers.into_iter().zip(other.candidates).enumerate()
        {
            uppers.0.into_iter().for_each(|upper| self.tighten(query, upper));
            let limit = self.limits[query];
            let near = candidates.into_iter().filter(|candidate| candidate.lower <= limit);
            self.candidates[query].extend(near);
        }
        self.pending.extend(other.pending);
        self
    }

    #[inline(always)]
    fn admit(&mut self, pending: &Pending) {
        for lane in self.passing(pending.first_query, pending.unit, &pending.lowers) {
            let lower = length(pending.unit, pending.lowers[lane]);
            let candidate = Candidate { lower, class: pending.class };
            self.candidates[pending.first_query + lane].push(candidate);
        }
    }

    /// For each query, its candidates and a bound on the distance of the last wanted class.
    pub fn into_queries(mut self) -> impl Iterator<Item = (Vec<Candidate>, f64)> {
        for list in std::mem::take(&mut self.pending) {
            vectorised(
                #[inline(always)]
                || {
                    for pending in &list {
                        self.admit(pending);
                    }
                },
            );
        }
        let uppers = self.uppers.into_iter().map(move |uppers| uppers.last(self.wanted));
        self.candidates.into_iter().zip(uppers)
    }
}
