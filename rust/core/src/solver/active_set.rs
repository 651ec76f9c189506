//! The active-set solver behind every cone, hull, ball and factorisation.
//!
//! It minimises `|Σ wⱼ aⱼ − b|²` over weights `w ≥ 0`, of which runs may have to sum to one, for a
//! modest number of columns `aⱼ` no longer than 1. Like Lawson and Hanson's method it walks from
//! face to face, but the column that enters is the one that lowers the objective most.

use pulp::{Arch, Simd};

use super::face::Face;
pub(crate) use super::problem::{Columns, Problem};
use crate::{Result, Run};

/// Rounding error relative to the size of a sum's terms, with room for long sums.
pub(crate) const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// A walk that tries each column this often on average is going in circles.
const VISITS: usize = 20;

/// Each removal adds a little rounding error to the face, which is built afresh after this many.
const MOST_REMOVALS: usize = 100;

/// A column and its positive weight.
pub type Member = (usize, f64);

/// How a solve ended. The point is feasible in every case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Optimal,
    /// A column that descends was too close to the face's span to enter.
    Doubtful,
    /// Rounding led the walk in circles.
    Circled,
    OutOfSteps,
}

/// What a problem with a Gram matrix shares with the one solved last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Nothing,
    /// All but the target.
    Columns,
    /// The last solution's members, in order, are the first columns.
    Members,
}

/// The solver's state and scratch, reused from one problem to the next.
#[derive(Default)]
pub(crate) struct Solver {
    face: Face,
    /// The weights of the current feasible point, in the order of the passive set.
    weights: Vec<f64>,
    /// The columns that could not enter this face. They stay closed until it changes.
    refused: Vec<usize>,
    /// The members that have left since the face was last built afresh.
    removals: usize,
}

impl Solver {
    /// Solves from the point `start`, which needs a member in each simplex, or from what `reuse`
    /// lets it keep. Each column that enters takes one of `steps_left`.
    pub fn solve(
        &mut self,
        problem: &Problem,
        start: &[Member],
        reuse: Reuse,
        steps_left: &mut usize,
        run: &Run,
    ) -> Result<Outcome> {
        solve(self, problem, start, reuse, steps_left, run)
    }

    /// The least-squares weights of the present face for a new target, of any sign, and
    /// whether they solve the whole problem. The face stays as it is.
    pub fn try_face(&mut self, problem: &Problem) -> (&[f64], bool) {
        let optimal = try_face(self, problem);
        (self.face.weights(), optimal)
    }

    /// The entries that the factorisation's storage holds.
    pub fn capacity(&self) -> usize {
        self.face.capacity()
    }

    pub fn passive_set(&self) -> &[usize] {
        self.face.passive_set()
    }

    /// The solution.
    pub fn members(&self) -> impl ExactSizeIterator<Item = Member> + Clone {
        self.passive_set().iter().copied().zip(self.weights.iter().copied())
    }

    /// For `Vectors`, the length that the threshold was relative to, beside the residual's.
    pub fn gradient_scale(&self, problem: &Problem) -> f64 {
        self.face.gradient_scale(problem)
    }

    /// For `Vectors`, `Σ wⱼ aⱼ − b`, orthogonal to the face to full precision.
    /// With a Gram matrix, its inner product with each column: the gradient.
    pub fn residual(&self) -> &[f64] {
        self.face.image()
    }

    #[inline(always)]
    fn reopen_refused(&mut self) {
        for &column in &self.refused {
            self.face.open(column);
        }
        self.refused.clear();
    }

    /// Goes on from the last face, unless a new one would be quicker or more accurate. Returns
    /// whether it did.
    #[inline(always)]
    fn resume<S: Simd>(&mut self, simd: S, problem: &Problem, reuse: Reuse) -> Result<bool> {
        if reuse == Reuse::Nothing || self.removals > MOST_REMOVALS + self.weights.len() {
            return Ok(false);
        }
        if reuse == Reuse::Members {
            self.face.carry_over(simd, problem)?;
        }
        self.face.retarget(simd, problem);
        self.face.balance_if_drifted(problem);
        // A member costs about three times as much to remove as to add.
        let leaving = self.face.weights().iter().filter(|&&weight| weight <= 0.0).count();
        Ok(4 * leaving <= self.weights.len())
    }

    /// Builds a new face from the members of `start`.
    #[inline(always)]
    fn begin<S: Simd>(
        &mut self,
        simd: S,
        problem: &Problem,
        start: &[Member],
        run: &Run,
    ) -> Result<()> {
        self.face.reset(simd, problem, start)?;
        self.removals = 0;
        self.weights.clear();
        self.weights.resize(self.face.passive_set().len(), 1.0);
        for &(column, weight) in start {
            run.check()?;
            // The anchors are in already, and a dependent member's weight stays with its anchor.
            if !self.face.is_open(column) {
                continue;
            }
            if !self.face.propose(simd, problem, column).is_independent {
                continue;
            }
            self.face.admit(simd, problem, column);
            self.weights.push(weight);
            if let Some(anchor) = self.face.anchor_position(problem, column) {
                self.weights[anchor] = (self.weights[anchor] - weight).max(0.0);
            }
        }
        Ok(())
    }

    /// Moves toward the face's optimum, dropping the members whose weights reach zero on the way.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, problem: &Problem) {
        loop {
            self.face.refine(simd, problem);
            let optimum = self.face.weights();
            // Unlike `all`, a fold has no early exit and so vectorises.
            let is_feasible = optimum.iter().fold(true, |all, &weight| all & (weight > 0.0));
            if is_feasible {
                self.weights.copy_from_slice(optimum);
                return;
            }
            let mut leaving = 0;
            let mut step = f64::INFINITY;
            for (position, (&now, &goal)) in self.weights.iter().zip(optimum).enumerate() {
                if goal <= 0.0 {
                    let step_to_zero = if now > 0.0 { now / (now - goal) } else { 0.0 };
                    if step_to_zero < step {
                        leaving = position;
                        step = step_to_zero;
                    }
                }
            }
            for (now, &goal) in self.weights.iter_mut().zip(optimum) {
                *now += step * (goal - *now);
            }
            self.remove(simd, problem, leaving);
        }
    }

    #[inline(always)]
    fn remove<S: Simd>(&mut self, simd: S, problem: &Problem, position: usize) {
        self.face.remove(simd, problem, position);
        self.face.balance_if_drifted(problem);
        self.weights.swap_remove(position);
        self.removals += 1;
    }

    /// Makes room for the dependent column last proposed, and returns the weight that it takes.
    ///
    /// Trading it for members leaves `Σ wⱼ aⱼ` all but still, so the objective falls linearly until
    /// a member runs out. If that is far away, the slope is only noise and nothing moves.
    #[inline(always)]
    fn exchange<S: Simd>(&mut self, simd: S, problem: &Problem, farthest: f64) -> Option<f64> {
        let direction = self.face.proposed_weights();
        let mut leaving = None;
        let mut step = farthest;
        for (position, (&now, &rate)) in self.weights.iter().zip(direction).enumerate() {
            if now < -rate * step && self.face.can_spare(problem, position) {
                leaving = Some(position);
                step = now / -rate;
            }
        }
        let leaving = leaving?;
        for (now, &rate) in self.weights.iter_mut().zip(direction) {
            *now += step * rate;
        }
        self.remove(simd, problem, leaving);
        Some(step)
    }

    /// Brings `column` into the face if it can safely be, and returns whether it did.
    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, problem: &Problem, column: usize) -> bool {
        // The weight that the column has taken over from a member. It gets one such exchange.
        let mut exchanged = None;
        loop {
            let proposal = self.face.propose(simd, problem, column);
            if !proposal.descends {
                return false;
            }
            if proposal.is_independent {
                self.face.admit(simd, problem, column);
                self.weights.push(exchanged.unwrap_or(0.0));
                return true;
            }
            if exchanged.is_some() {
                return false;
            }
            let Some(weight) = self.exchange(simd, problem, proposal.linear_range) else {
                return false;
            };
            exchanged = Some(weight.max(f64::MIN_POSITIVE));
        }
    }
}

#[pulp::with_simd(solve = Arch::new())]
#[inline(always)]
fn solve_with<S: Simd>(
    simd: S,
    solver: &mut Solver,
    problem: &Problem<'_>,
    start: &[Member],
    reuse: Reuse,
    steps_left: &mut usize,
    run: &Run,
) -> Result<Outcome> {
    solver.reopen_refused();
    if !solver.resume(simd, problem, reuse)? {
        solver.begin(simd, problem, start, run)?;
    }
    let mut visits_left = VISITS * problem.count();
    let outcome = loop {
        solver.descend(simd, problem);
        let Some(column) = solver.face.best_column(simd, problem) else {
            break if solver.refused.is_empty() { Outcome::Optimal } else { Outcome::Doubtful };
        };
        run.check()?;
        if *steps_left == 0 {
            break Outcome::OutOfSteps;
        }
        if visits_left == 0 {
            break Outcome::Circled;
        }
        *steps_left -= 1;
        visits_left -= 1;
        if solver.enter(simd, problem, column) {
            solver.reopen_refused();
        } else {
            solver.face.close(column);
            solver.refused.push(column);
        }
    };
    if !problem.simplices.is_empty() {
        solver.face.balance(problem);
        solver.weights.copy_from_slice(solver.face.weights());
    }
    Ok(outcome)
}

#[pulp::with_simd(try_face = Arch::new())]
#[inline(always)]
fn try_face_with<S: Simd>(simd: S, solver: &mut Solver, problem: &Problem<'_>) -> bool {
    solver.face.retarget(simd, problem);
    solver.face.weights().iter().all(|&weight| weight > 0.0)
        && solver.face.best_column(simd, problem).is_none()
}
