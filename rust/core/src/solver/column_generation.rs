//! The one column-generation loop, and its stopping rule.
//!
//! A round solves the restricted problem, on the present members and a few candidates. It then
//! prices every sample against that solution, which bounds the optimum and gives the next
//! candidates. The tasks of a batch take their rounds in step, so that one matrix product can
//! score the samples for all of them.

use super::active_set::ROUNDING;
use crate::{Result, Run, Stopping};

/// A Gram matrix gives a distance to ten digits while it is this large beside the vectors.
pub(crate) const TRUSTED_DISTANCE: f64 = 3e-3;

/// Where a solve stands. Its point is feasible in every case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// More rounds are needed.
    Open,
    /// The tolerance is met, or only rounding error is left.
    Optimal,
    /// The lower bound has passed the cutoff.
    Beaten,
    /// This method can do no more, and a later stage takes over with a more exact one.
    Escalated,
    /// `max_iter` is used up.
    OutOfSteps,
    /// No round gains anything, yet the tolerance is not met.
    Stalled,
}

impl Status {
    /// Whether no later stage and no other cutoff would change the answer.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Optimal | Self::OutOfSteps | Self::Stalled)
    }
}

/// What solving the restricted problem achieved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Progressed,
    /// No candidate was of use.
    Idle,
    OutOfSteps,
    /// The distance is zero, so nothing needs pricing.
    ReachedTarget,
    /// The solution has too few digits to be priced, and a later stage must take over.
    Untrusted,
}

impl Step {
    pub fn progressed_if(has_progressed: bool) -> Self {
        if has_progressed { Self::Progressed } else { Self::Idle }
    }
}

/// What pricing all samples showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pricing {
    Beaten,
    Optimal,
    /// Optimality is violated, and the new candidates may mend that.
    Improvable,
    /// Optimality is violated in a way that no candidate can mend.
    Stuck,
}

impl Pricing {
    /// Judges the largest `violation` of the optimality conditions.
    pub fn of(violation: f64, allowed: f64) -> Self {
        if violation <= allowed { Self::Optimal } else { Self::Improvable }
    }
}

/// What is left to try when the rounds stop gaining.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fallback {
    /// More rounds of the same problem at [`Precision::Qr`].
    Qr,
    /// Another stage, which the caller runs.
    NextStage,
    Nothing,
}

/// How restricted problems are factorised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    /// By a Gram matrix, which is fast but halves the digits of small distances.
    Gram,
    Qr,
}

/// What the loop knows of one task.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Progress {
    /// The gradient that may be left at the end, relative to the residual.
    pub tol: f64,
    /// How many more columns may enter a face.
    pub steps_left: usize,
    /// The size of the last solution's terms, up to the longest vector's 1.
    pub gradient_scale: f64,
    /// The restricted problems solved in this call of [`generate`].
    pub rounds: u32,
    pub precision: Precision,
    pub status: Status,
    last_step: Step,
}

impl Progress {
    pub fn new(stopping: Stopping) -> Self {
        Self {
            tol: stopping.tol,
            steps_left: stopping.max_iter,
            gradient_scale: 1.0,
            rounds: 0,
            precision: Precision::Gram,
            status: Status::Open,
            last_step: Step::Progressed,
        }
    }

    /// The gradient that meets `tol` at every distance trusted beside vectors of this `size`.
    pub fn gram_threshold(&self, size: f64) -> f64 {
        self.tol * TRUSTED_DISTANCE * size
    }

    /// The gradient that `tol` allows beside a residual of this length.
    pub fn allowed_gradient(&self, residual_length: f64) -> f64 {
        self.tol * self.gradient_scale * residual_length
    }

    /// Whether a sample's slope is more than `tol` and rounding can explain.
    ///
    /// With `p` the present point and `r` its residual, the `slope` of a sample `a` is `r·(a − p)`.
    /// All lengths are in the units of the working set, and those of `r`'s terms sum to `size`.
    ///
    /// If no slope is above `e (|a| + gradient_scale)`, the squared distance is off by at most
    /// `2 e Σ λᵢ (|aᵢ| + gradient_scale)`, where `λ` is the optimum. So a huge sample, which has a
    /// tiny weight, is judged by its own length. `e` is `tol |r|` plus the rounding error of `r`.
    pub fn is_violation(&self, slope: f64, length: f64, residual_length: f64, size: f64) -> bool {
        // A `tol` below the rounding error asks for more than that, and is not excused by it.
        let error = self.tol * residual_length + ROUNDING.min(self.tol) * size;
        slope > error * (length + self.gradient_scale)
    }
}

/// A problem that is solved by column generation, with the scratch of one batch.
///
/// In each round, a task has one `slot` from `solve_restricted` to `falls_short`. Slots count up
/// from zero, and a task that needs no pricing leaves its slot to the next.
pub(crate) trait Rounds {
    /// One solve of the batch.
    type Task;
    const FALLBACK: Fallback;

    fn progress(task: &mut Self::Task) -> &mut Progress;

    /// Makes room for a round of this many tasks.
    fn begin_round(&mut self, _tasks: usize) -> Result<()> {
        Ok(())
    }

    /// Solves on the task's working set, and updates its upper bound.
    fn solve_restricted(&mut self, task: &mut Self::Task, slot: usize) -> Result<Step>;

    /// Scores all samples against the solutions in the first `slots` slots.
    fn score(&mut self, _slots: usize) -> Result<()> {
        Ok(())
    }

    /// Raises the task's lower bound by the scores, and chooses its next candidates.
    fn price(&mut self, task: &mut Self::Task, slot: usize) -> Pricing;

    /// For a task that cannot go on: whether more than rounding error parts it from the optimum.
    fn falls_short(&self, _task: &Self::Task, _slot: usize) -> Result<bool> {
        Ok(true)
    }
}

/// Takes rounds until no task is open. This reorders `tasks`.
pub(crate) fn generate<R: Rounds>(
    problem: &mut R,
    tasks: &mut [&mut R::Task],
    run: &Run,
) -> Result<()> {
    for task in tasks.iter_mut() {
        R::progress(task).rounds = 0;
    }
    let mut open = tasks;
    while !open.is_empty() {
        problem.begin_round(open.len())?;

        let mut slots = 0;
        for index in 0..open.len() {
            let step = problem.solve_restricted(open[index], slots)?;
            let progress = R::progress(open[index]);
            progress.rounds = progress.rounds.saturating_add(1);
            progress.last_step = step;
            match step {
                Step::ReachedTarget => progress.status = Status::Optimal,
                Step::Untrusted => progress.status = Status::Escalated,
                Step::Progressed | Step::Idle | Step::OutOfSteps => {
                    open.swap(slots, index);
                    slots += 1;
                }
            }
        }
        if slots == 0 {
            break;
        }
        problem.score(slots)?;

        let mut still_open = 0;
        for slot in 0..slots {
            let pricing = problem.price(open[slot], slot);
            let status = decide(problem, open[slot], slot, pricing)?;
            R::progress(open[slot]).status = status;
            match status {
                Status::Open => {
                    open.swap(still_open, slot);
                    still_open += 1;
                }
                Status::OutOfSteps | Status::Stalled => run.note_early_stop(),
                Status::Optimal | Status::Beaten | Status::Escalated => {}
            }
        }
        open = &mut open[..still_open];
    }
    Ok(())
}

/// The stopping rule.
fn decide<R: Rounds>(
    problem: &R,
    task: &mut R::Task,
    slot: usize,
    pricing: Pricing,
) -> Result<Status> {
    let progress = R::progress(task);
    match pricing {
        Pricing::Beaten => return Ok(Status::Beaten),
        Pricing::Optimal => return Ok(Status::Optimal),
        Pricing::Improvable if progress.last_step == Step::Progressed => return Ok(Status::Open),
        Pricing::Improvable | Pricing::Stuck => {}
    }
    if R::FALLBACK == Fallback::NextStage {
        return Ok(Status::Escalated);
    }
    if progress.last_step == Step::OutOfSteps {
        return Ok(Status::OutOfSteps);
    }
    if R::FALLBACK == Fallback::Qr && progress.precision == Precision::Gram {
        progress.precision = Precision::Qr;
        return Ok(Status::Open);
    }
    let falls_short = problem.falls_short(task, slot)?;
    Ok(if falls_short { Status::Stalled } else { Status::Optimal })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A task whose rounds are given in advance.
    struct Script {
        name: usize,
        rounds: Vec<(Step, Pricing)>,
        progress: Progress,
    }

    #[derive(Default)]
    struct Scripted {
        /// The name of the task in each slot.
        slots: Vec<usize>,
        /// How many slots each product scored.
        products: Vec<usize>,
    }

    impl Rounds for Scripted {
        type Task = Script;
        const FALLBACK: Fallback = Fallback::Qr;

        fn progress(task: &mut Script) -> &mut Progress {
            &mut task.progress
        }

        fn solve_restricted(&mut self, task: &mut Script, slot: usize) -> Result<Step> {
            self.slots.truncate(slot);
            self.slots.push(task.name);
            Ok(task.rounds[task.progress.rounds as usize].0)
        }

        fn score(&mut self, slots: usize) -> Result<()> {
            self.products.push(slots);
            Ok(())
        }

        fn price(&mut self, task: &mut Script, slot: usize) -> Pricing {
            assert_eq!(self.slots[slot], task.name);
            task.rounds[task.progress.rounds as usize - 1].1
        }
    }

    #[test]
    fn a_batch_takes_rounds_in_step_and_each_task_ends_with_its_own_status() {
        let gains = (Step::Progressed, Pricing::Improvable);
        let idles = (Step::Idle, Pricing::Improvable);
        let cases = [
            (vec![(Step::ReachedTarget, Pricing::Stuck)], Status::Optimal),
            (vec![gains, gains, (Step::Idle, Pricing::Optimal)], Status::Optimal),
            (vec![(Step::Progressed, Pricing::Beaten)], Status::Beaten),
            (vec![idles, gains, idles], Status::Stalled),
            (vec![gains, (Step::OutOfSteps, Pricing::Improvable)], Status::OutOfSteps),
            (vec![gains, (Step::Untrusted, Pricing::Optimal)], Status::Escalated),
            (vec![(Step::Progressed, Pricing::Stuck); 2], Status::Stalled),
        ];
        let mut scripts = Vec::new();
        for (name, (rounds, _)) in cases.iter().enumerate() {
            let progress = Progress::new(Stopping::EXACT);
            scripts.push(Script { name, rounds: rounds.clone(), progress });
        }
        let mut problem = Scripted::default();
        let run = Run::sequential();
        generate(&mut problem, &mut scripts.iter_mut().collect::<Vec<_>>(), &run).unwrap();

        for (script, (rounds, status)) in scripts.iter().zip(&cases) {
            assert_eq!(script.progress.status, *status);
            assert_eq!(script.progress.rounds as usize, rounds.len());
            assert_eq!(script.progress.precision == Precision::Qr, *status == Status::Stalled);
        }
        assert_eq!(problem.products, [6, 4, 2]);
        assert_eq!(run.stopped_early(), 3);
    }
}
