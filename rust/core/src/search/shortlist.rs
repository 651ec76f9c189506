//! The classes that may be among each query's nearest, by bounds that need no solver.

use super::driver::{TIE_MARGIN, Wanted};

/// The bounds of this many queries are tested at once, since most classes interest none of them.
const LANES: usize = 8;

/// A class and a lower bound on its distance.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub lower: f64,
    pub class: usize,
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

/// One class's lower bounds for `LANES` neighbouring queries.
struct Pending {
    class: usize,
    first_query: usize,
    lowers: [f64; LANES],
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

    /// Takes in one class's bounds for every query.
    #[inline(always)]
    pub fn offer(&mut self, class: usize, lowers: &[f64], uppers: &[f64]) {
        let (whole, rest) = lowers.as_chunks::<LANES>();
        for (chunk, lanes) in whole.iter().enumerate() {
            let first = chunk * LANES;
            let limits = &self.limits[first..first + LANES];
            let uppers = &uppers[first..first + LANES];
            let mut is_wanted = false;
            let mut is_better = false;
            for lane in 0..LANES {
                is_wanted |= lanes[lane] <= limits[lane];
                is_better |= uppers[lane] < limits[lane];
            }
            if is_wanted {
                self.pending[0].push(Pending { class, first_query: first, lowers: *lanes });
            }
            if is_better {
                (first..).zip(uppers).for_each(|(query, &upper)| self.tighten(query, upper));
            }
        }
        for query in lowers.len() - rest.len()..lowers.len() {
            self.offer_to(query, class, lowers[query], uppers[query]);
        }
    }

    #[inline(always)]
    pub fn offer_to(&mut self, query: usize, class: usize, lower: f64, upper: f64) {
        if lower <= self.limits[query] {
            self.candidates[query].push(Candidate { lower, class });
            self.tighten(query, upper);
        }
    }

    fn tighten(&mut self, query: usize, upper: f64) {
        if upper >= self.limits[query] {
            return;
        }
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

    /// For each query, its candidates and a bound on the distance of the last wanted class.
    pub fn into_queries(mut self) -> impl Iterator<Item = (Vec<Candidate>, f64)> {
        for Pending { class, first_query, lowers } in self.pending.into_iter().flatten() {
            for (query, lower) in (first_query..).zip(lowers) {
                if lower <= self.limits[query] {
                    self.candidates[query].push(Candidate { lower, class });
                }
            }
        }
        let uppers = self.uppers.into_iter().map(move |uppers| uppers.last(self.wanted));
        self.candidates.into_iter().zip(uppers)
    }
}
