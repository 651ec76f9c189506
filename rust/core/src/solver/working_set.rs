//! Column generation. A solution uses few samples of many, so each round solves on the present
//! members and a few candidates, then scores every sample to find the next candidates.

use std::cell::Cell;

use smallvec::SmallVec;

use crate::linalg::matrix::{Matrix, padded};
use crate::linalg::simd::{TAG_ERROR, bucket_maxima, combine, dot, norm, untag};
use crate::solver::active_set::{Columns, Member, Outcome, Problem, ROUNDING, Reuse, Solver};
use crate::{Result, Run, Stopping};

/// A round takes at least this many candidates, and as many as there are members.
const LEAST_CANDIDATES: usize = 24;
/// A Gram matrix gives a distance to ten digits while it is this large beside the vectors.
pub(crate) const TRUSTED_DISTANCE: f64 = 3e-3;
/// A thread keeps the scratch of working sets with up to this many entries between calls.
const KEPT_ENTRIES: usize = 1 << 19;

/// The samples in play for one query.
#[derive(Debug, Default)]
pub(crate) struct WorkingSet {
    pub members: SmallVec<[Member; 8]>,
    pub candidates: Vec<usize>,
}

impl WorkingSet {
    pub fn at(sample: usize) -> Self {
        Self { members: [(sample, 1.0)].into_iter().collect(), candidates: Vec::new() }
    }

    /// The score of the present point, if the weights sum to one.
    pub fn level(&self, scores: &[f64]) -> f64 {
        self.members.iter().map(|&(member, weight)| weight * scores[member]).sum()
    }

    /// Picks as candidates about the best of the other samples, among those scored above `floor`.
    /// Returns the best of all and an upper bound on its score.
    ///
    /// `scores` is padded past `count`, and is overwritten.
    pub fn choose(&mut self, scores: &mut [f64], count: usize, floor: f64) -> (usize, f64) {
        const STACK_HANDS: usize = 64;
        scores[count..].fill(f64::MIN);
        self.members.iter().for_each(|&(member, _)| scores[member] = f64::MIN);
        let hands = padded(self.members.len().max(LEAST_CANDIDATES));
        let (mut stack, mut heap) = ([0.0; STACK_HANDS], Vec::new());
        let winners = stack.get_mut(..hands).unwrap_or_else(|| {
            heap.resize(hands, 0.0);
            &mut heap
        });
        bucket_maxima(scores, winners);
        self.candidates.clear();
        self.candidates.reserve(hands);
        let (mut best, floor) = (f64::MIN, floor.max(f64::MIN / 2.0));
        for &winner in winners.iter() {
            best = best.max(winner);
            if winner > floor {
                self.candidates.push(untag(winner).index);
            }
        }
        let best = untag(best);
        (best.index, best.value.max(best.value * (1.0 + TAG_ERROR)))
    }
}

/// One thread's scratch for solving on working sets.
#[derive(Default)]
pub(crate) struct Workspace {
    pub solver: Solver,
    /// The samples of the working set, members first.
    pub indices: Vec<usize>,
    /// The members, by their place in `indices`.
    pub start: Vec<Member>,
    /// Those samples, scaled to be no longer than 1.
    pub vectors: Matrix,
    pub gram: Matrix,
    pub products: Vec<f64>,
    /// One row of scores, or one target.
    pub row: Matrix,
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl Workspace {
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let mut workspace = WORKSPACE.take().unwrap_or_default();
        let result = work(&mut workspace);
        let held =
            workspace.vectors.capacity() + workspace.row.capacity() + workspace.solver.capacity();
        if held <= KEPT_ENTRIES {
            WORKSPACE.set(Some(workspace));
        }
        result
    }

    /// Lists the working set in `indices` and `start`.
    pub fn select(&mut self, set: &WorkingSet) {
        self.indices.clear();
        self.start.clear();
        self.append(set);
    }

    pub fn append(&mut self, set: &WorkingSet) {
        for &(member, weight) in &set.members {
            self.start.push((self.indices.len(), weight));
            self.indices.push(member);
        }
        self.indices.extend(&set.candidates);
    }

    /// Makes the solution the members of `set`, and says whether a candidate is among them.
    pub fn harvest(&self, set: &mut WorkingSet) -> bool {
        let known = set.members.len();
        set.members.clear();
        set.members
            .extend(self.solver.members().map(|(slot, weight)| (self.indices[slot], weight)));
        self.solver.passive_set().iter().any(|&slot| slot >= known)
    }

    /// Projects `target` onto `vectors` and leaves in `residual` what is left of it, padded.
    ///
    /// Unless `precise` is set this goes by `gram`, which the caller has filled, and sets `precise`
    /// if that will not do.
    pub fn project(
        &mut self,
        goal: &mut Goal,
        target: &[f64],
        simplices: &[usize],
        reuse: Reuse,
        residual: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        let target_length = norm(target);
        if !goal.precise {
            self.products.clear();
            self.products
                .extend((0..self.vectors.rows()).map(|row| dot(self.vectors.row(row), target)));
            let threshold = goal.gram_threshold(target_length + simplices.len() as f64);
            let columns = Columns::Gram(&self.gram);
            let problem = Problem { columns, target: &self.products, simplices, threshold };
            let outcome = self.solver.solve(&problem, &self.start, reuse, &mut goal.steps, run)?;
            residual[..target.len()].copy_from_slice(target);
            residual[target.len()..].fill(0.0);
            let terms =
                self.solver.members().map(|(slot, weight)| (-weight, self.vectors.padded(slot)));
            combine(residual, terms);
            let size = target_length + self.solver.members().map(|member| member.1).sum::<f64>();
            goal.exhausted = outcome == Outcome::OutOfSteps;
            if goal.exhausted
                || outcome == Outcome::Optimal && norm(residual) > TRUSTED_DISTANCE * size
            {
                return Ok(());
            }
            goal.precise = true;
            self.start.clear();
            self.start.extend(self.solver.members());
        }
        let columns = Columns::Vectors(&self.vectors);
        let problem = Problem { columns, target, simplices, threshold: goal.tol / 4.0 };
        let outcome =
            self.solver.solve(&problem, &self.start, Reuse::Nothing, &mut goal.steps, run)?;
        goal.exhausted = outcome == Outcome::OutOfSteps;
        goal.reach = self.solver.gradient_scale(&problem);
        residual.iter_mut().zip(self.solver.residual()).for_each(|(out, value)| *out = -value);
        Ok(())
    }
}

/// How exactly one query is being solved, and with how many steps to spare.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Goal {
    /// The gradient left at the end, relative to the residual.
    pub tol: f64,
    pub steps: usize,
    /// Whether Gram matrices have been given up for QR.
    pub precise: bool,
    pub exhausted: bool,
    /// The size of the last solution's terms, up to the longest vector's 1.
    pub reach: f64,
}

impl Goal {
    pub fn new(stopping: Stopping) -> Self {
        Self {
            tol: stopping.tol,
            steps: stopping.max_iter,
            precise: false,
            exhausted: false,
            reach: 1.0,
        }
    }

    /// The gradient that meets `tol` at every distance trusted beside vectors of this `size`.
    pub fn gram_threshold(&self, size: f64) -> f64 {
        self.tol * TRUSTED_DISTANCE * size
    }

    /// What `tol` allows of a gradient beside a residual of this `length`.
    pub fn allowed(&self, length: f64) -> f64 {
        self.tol * self.reach * length
    }

    /// Whether a solve that cannot go on has ended short of `tol`, and so must be reported.
    ///
    /// Each of `slopes` is `r·(a − p)` for a sample `a`, with `|a|`, in the units of the working
    /// set. If no slope is above `e (|a| + reach)`, the squared distance is off by at most
    /// `2 e Σ λᵢ (|aᵢ| + reach)`, where `λ` is the optimum. So a huge sample, which has a tiny
    /// weight, is judged by its own length.
    ///
    /// `e` is `tol |r|` plus the rounding error of `r`, the lengths of whose terms sum to `size`.
    pub fn fell_short(
        &self,
        mut slopes: impl Iterator<Item = (f64, f64)>,
        residual_length: f64,
        size: f64,
    ) -> bool {
        // A `tol` below the rounding error asks for more than that, and is not excused by it.
        let error = self.tol * residual_length + ROUNDING.min(self.tol) * size;
        self.exhausted || slopes.any(|(slope, length)| slope > error * (length + self.reach))
    }

    /// After a round that left a gradient: whether another can do better, perhaps by QR.
    pub fn goes_on(&mut self, progressed: bool) -> bool {
        let goes_on = !self.exhausted && (progressed || !self.precise);
        self.precise |= !progressed;
        goes_on
    }
}
