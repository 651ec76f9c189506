//! One thread's scratch for solving on working sets.

use std::cell::Cell;

use super::active_set::{Columns, Member, Outcome, Problem, Reuse, Solver};
use super::column_generation::{Precision, Progress, TRUSTED_DISTANCE};
use super::working_set::WorkingSet;
use crate::linalg::matrix::{Matrix, multiply};
use crate::linalg::simd::{combine, dot, norm, scale};
use crate::{Result, Run};

/// A thread keeps the scratch of working sets with up to this many entries between calls.
const KEPT_ENTRIES: usize = 1 << 19;

/// What the weights must be, besides non-negative.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weights {
    Free,
    /// Those of each working set sum to one.
    SumToOne,
}

impl Weights {
    /// The simplices of working sets that end at these slots.
    fn simplices(self, ends: &[usize]) -> &[usize] {
        match self {
            Self::Free => &[],
            Self::SumToOne => ends,
        }
    }
}

/// A projection onto samples whose inner products are all known.
#[derive(Clone, Copy)]
pub(crate) struct GramProblem<'a> {
    pub gram: &'a Matrix,
    /// The target's inner product with each sample, padded.
    pub products: &'a [f64],
    pub weights: Weights,
    /// The gradient that lets a sample enter.
    pub threshold: f64,
}

/// A projection onto the loaded vectors.
pub(crate) struct VectorProblem<'a> {
    pub target: &'a [f64],
    pub weights: Weights,
    /// The Gram matrix of the members, row by row, or empty. It is kept up to date, which saves
    /// working it out again in a next round with the same vectors.
    pub member_gram: Option<&'a mut Vec<f64>>,
    pub reuse: Reuse,
}

/// A round uses the workspace in this order:
///
/// 1. [`select`](Self::select) gives each sample of the working sets a slot.
/// 2. [`load`](Self::load) puts a vector in each slot, unless the class has a Gram matrix.
/// 3. One of `solve_subset`, `project` and `minimise_quadratic` solves.
/// 4. [`take_support`](Self::take_support) hands the solution back to each working set.
///
/// Only the solver's face outlasts a round. A caller may pass a [`Reuse`] other than `Nothing` only
/// if it made the last solve, within the same [`with`](Self::with).
#[derive(Default)]
pub(crate) struct Workspace {
    solver: Solver,
    /// The sample in each slot. Each working set has a run of slots, members first.
    samples: Vec<usize>,
    /// Where each of those runs ends.
    ends: Vec<usize>,
    /// The members, by slot.
    start: Vec<Member>,
    /// For each slot: its vector, its row of their Gram matrix, and its product with the target.
    vectors: Matrix,
    gram: Matrix,
    products: Vec<f64>,
    /// The caller's own. No method reads or writes it.
    pub scratch: Matrix,
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

impl Workspace {
    /// Lends this thread's workspace to `work`. A nested call gets a new one.
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let mut workspace = WORKSPACE.take().unwrap_or_default();
        let result = work(&mut workspace);
        if workspace.capacity() <= KEPT_ENTRIES {
            WORKSPACE.set(Some(workspace));
        }
        result
    }

    fn capacity(&self) -> usize {
        self.vectors.capacity() + self.scratch.capacity() + self.solver.capacity()
    }

    pub fn select(&mut self, sets: &[&WorkingSet]) {
        self.samples.clear();
        self.ends.clear();
        self.start.clear();
        self.vectors.truncate(0);
        for set in sets {
            for &(member, weight) in &set.members {
                self.start.push((self.samples.len(), weight));
                self.samples.push(member);
            }
            self.samples.extend(&set.candidates);
            self.ends.push(self.samples.len());
        }
    }

    /// The sample in each slot.
    pub fn samples(&self) -> &[usize] {
        &self.samples
    }

    /// Lets `fill` make a matrix with a row for each selected sample.
    pub fn load(&mut self, fill: impl FnOnce(&[usize], &mut Matrix) -> Result<()>) -> Result<()> {
        fill(&self.samples, &mut self.vectors)
    }

    /// Divides the loaded vectors by the length of the longest, and returns that length.
    pub fn shrink_to_unit_ball(&mut self) -> f64 {
        let lengths = (0..self.vectors.rows()).map(|slot| norm(self.vectors.row(slot)));
        let radius = lengths.fold(f64::MIN_POSITIVE, f64::max);
        for vector in self.vectors.padded_rows_mut() {
            scale(vector, 1.0 / radius);
        }
        radius
    }

    /// Solves on all samples at once, from the members of `set`, and replaces those. This is a
    /// whole round, which needs no other step.
    pub fn solve_whole(
        &mut self,
        whole: GramProblem,
        set: &mut WorkingSet,
        reuse: Reuse,
        progress: &mut Progress,
        run: &Run,
    ) -> Result<Outcome> {
        let ends = [whole.gram.rows()];
        let problem = Problem {
            columns: Columns::Gram(whole.gram),
            target: whole.products,
            simplices: whole.weights.simplices(&ends),
            threshold: whole.threshold,
        };
        let outcome =
            self.solver.solve(&problem, &set.members, reuse, &mut progress.steps_left, run)?;
        set.members.clear();
        set.members.extend(self.solver.members());
        Ok(outcome)
    }

    /// Solves on the selected samples of `whole`.
    pub fn solve_subset(
        &mut self,
        whole: GramProblem,
        reuse: Reuse,
        progress: &mut Progress,
        run: &Run,
    ) -> Result<Outcome> {
        self.products.clear();
        self.products.extend(self.samples.iter().map(|&sample| whole.products[sample]));
        let problem = Problem {
            columns: Columns::Subset(whole.gram, &self.samples),
            target: &self.products,
            simplices: whole.weights.simplices(&self.ends),
            threshold: whole.threshold,
        };
        self.solver.solve(&problem, &self.start, reuse, &mut progress.steps_left, run)
    }

    /// Minimises `|Σ wⱼ vⱼ|² − 2 Σ wⱼ cⱼ` over the simplex. The loaded vectors `v` may have any
    /// length, and `linear_term` gives `c` from a sample and its vector.
    pub fn minimise_quadratic(
        &mut self,
        linear_term: impl Fn(usize, &[f64]) -> f64,
        threshold: f64,
        progress: &mut Progress,
        run: &Run,
    ) -> Result<Outcome> {
        self.assert_loaded();
        self.gram.set_gram(self.vectors.view())?;
        let squares = (0..self.gram.rows()).map(|slot| self.gram.row(slot)[slot]);
        let unit = 1.0 / squares.fold(f64::MIN_POSITIVE, f64::max);
        for row in self.gram.padded_rows_mut() {
            scale(row, unit);
        }
        self.products.clear();
        for (slot, &sample) in self.samples.iter().enumerate() {
            self.products.push(unit * linear_term(sample, self.vectors.row(slot)));
        }
        let problem = Problem {
            columns: Columns::Gram(&self.gram),
            target: &self.products,
            simplices: &self.ends,
            threshold: threshold * unit,
        };
        self.solver.solve(&problem, &self.start, Reuse::Nothing, &mut progress.steps_left, run)
    }

    /// Projects a target onto the loaded vectors, which are no longer than 1, and writes what is
    /// left of it to the padded `residual`.
    ///
    /// If their Gram matrix gives too few digits, this and all later rounds go by QR.
    pub fn project(
        &mut self,
        mut problem: VectorProblem,
        progress: &mut Progress,
        residual: &mut [f64],
        run: &Run,
    ) -> Result<Outcome> {
        self.assert_loaded();
        if progress.precision == Precision::Gram {
            let outcome = self.project_by_gram(&mut problem, progress, residual, run)?;
            let total_weight: f64 = self.solver.members().map(|(_, weight)| weight).sum();
            let size = norm(problem.target) + total_weight;
            let is_trusted =
                outcome == Outcome::Optimal && norm(residual) > TRUSTED_DISTANCE * size;
            if is_trusted || outcome == Outcome::OutOfSteps {
                return Ok(outcome);
            }
            progress.precision = Precision::Qr;
            self.start.clear();
            self.start.extend(self.solver.members());
        }
        self.project_by_qr(&problem, progress, residual, run)
    }

    fn project_by_gram(
        &mut self,
        given: &mut VectorProblem,
        progress: &mut Progress,
        residual: &mut [f64],
        run: &Run,
    ) -> Result<Outcome> {
        let target = given.target;
        match &given.member_gram {
            Some(known) => self.extend_gram(known)?,
            None => self.gram.set_gram(self.vectors.view())?,
        }
        self.products.clear();
        for slot in 0..self.vectors.rows() {
            self.products.push(dot(self.vectors.row(slot), target));
        }
        let simplices = given.weights.simplices(&self.ends);
        let problem = Problem {
            columns: Columns::Gram(&self.gram),
            target: &self.products,
            simplices,
            threshold: progress.gram_threshold(norm(target) + simplices.len() as f64),
        };
        let outcome =
            self.solver.solve(&problem, &self.start, given.reuse, &mut progress.steps_left, run)?;

        residual[..target.len()].copy_from_slice(target);
        residual[target.len()..].fill(0.0);
        self.add_solution(-1.0, residual);
        if let Some(member_gram) = &mut given.member_gram {
            let support = self.solver.passive_set();
            member_gram.clear();
            for row in support.iter().map(|&slot| self.gram.row(slot)) {
                member_gram.extend(support.iter().map(|&slot| row[slot]));
            }
        }
        Ok(outcome)
    }

    fn project_by_qr(
        &mut self,
        given: &VectorProblem,
        progress: &mut Progress,
        residual: &mut [f64],
        run: &Run,
    ) -> Result<Outcome> {
        let problem = Problem {
            columns: Columns::Vectors(&self.vectors),
            target: given.target,
            simplices: given.weights.simplices(&self.ends),
            // Below what pricing asks of a candidate, so that each one that it chooses can enter.
            threshold: progress.tol / 4.0,
        };
        let steps_left = &mut progress.steps_left;
        let outcome = self.solver.solve(&problem, &self.start, Reuse::Nothing, steps_left, run)?;
        progress.gradient_scale = self.solver.gradient_scale(&problem);
        for (out, value) in residual.iter_mut().zip(self.solver.residual()) {
            *out = -value;
        }
        Ok(outcome)
    }

    /// Works out the Gram matrix of the vectors, given that of the first few in `known`.
    fn extend_gram(&mut self, known: &[f64]) -> Result<()> {
        let old = known.len().isqrt();
        let count = self.vectors.rows();
        self.gram.reshape(count, count)?;
        for (row, entries) in known.chunks_exact(old.max(1)).enumerate() {
            self.gram.row_mut(row)[..old].copy_from_slice(entries);
        }
        multiply(
            self.gram.view_mut().subrows_mut(old, count - old),
            self.vectors.view().subrows(old, count - old),
            self.vectors.view().transpose(),
        );
        self.gram.mirror_lower();
        Ok(())
    }

    fn assert_loaded(&self) {
        assert_eq!(self.vectors.rows(), self.samples.len(), "each slot needs a vector");
    }

    /// Adds `factor Σ wⱼ vⱼ` to the padded `out`, for the solution `w` and the loaded vectors `v`.
    pub fn add_solution(&self, factor: f64, out: &mut [f64]) {
        let members = self.solver.members();
        combine(out, members.map(|(slot, weight)| (factor * weight, self.vectors.padded(slot))));
    }

    /// Makes the solution the members of `set`, which was at `position` among the selected sets.
    /// Returns whether one of its candidates has become a member.
    pub fn take_support(&self, position: usize, set: &mut WorkingSet) -> bool {
        let first_slot = if position == 0 { 0 } else { self.ends[position - 1] };
        let slots = first_slot..self.ends[position];
        let first_candidate = first_slot + set.members.len();
        let mut has_grown = false;
        set.members.clear();
        set.members.reserve(self.solver.passive_set().len());
        for (slot, weight) in self.solver.members() {
            if slots.contains(&slot) {
                set.members.push((self.samples[slot], weight));
                has_grown |= slot >= first_candidate;
            }
        }
        has_grown
    }
}
