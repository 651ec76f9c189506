//! The smallest enclosing ball: `min |Σ wⱼ aⱼ|² − Σ wⱼ |aⱼ|²` over the simplex, centred at `Σ wⱼ aⱼ`.

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, scale};
use crate::solver::active_set::Outcome;
use crate::solver::column_generation::{Fallback, Pricing, Progress, Rounds, Step, generate};
use crate::solver::working_set::WorkingSet;
use crate::solver::workspace::Workspace;
use crate::{Result, Run, Samples, Stopping};

/// A nearly dependent sample leaves rounding errors, which the next round clears. So a search is
/// idle only after this many rounds in a row that bring in no sample.
const MOST_IDLE_ROUNDS: usize = 4;
/// The score that lets a sample enter, as a share of `tol`.
const ENTRY_SHARE: f64 = 0.01;

#[derive(Debug, Clone)]
pub struct Ball {
    pub centre: Vec<f64>,
    pub radius: f64,
}

/// The smallest ball around `samples`. It holds them all even if the solver stops early.
///
/// `tol` bounds the error of the squared radius, and `max_iter` counts the samples that enter.
pub fn enclosing_ball(samples: Samples, stopping: Stopping, run: &Run) -> Result<Ball> {
    ensure(samples.count() > 0, || "a ball needs a sample".into())?;
    let mean = Embedded::new(samples, &[]).mean(run)?;
    let offset = Workspace::with(|workspace| {
        find_centre(Embedded::new(samples, &mean), stopping, workspace, run)
    })?;
    let centre: Vec<f64> = mean.iter().zip(offset).map(|(mean, offset)| mean + offset).collect();
    let mut square = 0.0_f64;
    Embedded::new(samples, &centre)
        .for_each(run, |_, offset| square = square.max(dot(offset, offset)))?;
    Ok(Ball { centre, radius: square.sqrt() })
}

/// The ball of each class.
pub fn enclosing_balls(classes: &[Samples], stopping: Stopping, run: &Run) -> Result<Vec<Ball>> {
    run.map(classes, |&samples| enclosing_ball(samples, stopping, run).inspect(|_| run.advance(1)))
}

fn find_centre(
    samples: Embedded,
    stopping: Stopping,
    workspace: &mut Workspace,
    run: &Run,
) -> Result<Vec<f64>> {
    let squares = samples.squared_lengths(run)?;
    let by_length = |&left: &usize, &right: &usize| squares[left].total_cmp(&squares[right]);
    let farthest = (0..samples.count()).max_by(by_length).unwrap_or(0);
    let unit = 1.0 / squares[farthest].max(f64::MIN_POSITIVE).sqrt();
    let mut rounds = BallRounds {
        samples,
        unit,
        half_squares: squares.iter().map(|square| square * unit * unit / 2.0).collect(),
        threshold: ENTRY_SHARE * stopping.tol,
        centre: Matrix::zeros(1, samples.dimension())?,
        scores: Matrix::default(),
        workspace,
        run,
    };
    let mut support = Support {
        set: WorkingSet::at(farthest),
        progress: Progress::new(stopping),
        idle_rounds: 0,
        violation: 0.0,
    };
    generate(&mut rounds, &mut [&mut support], run)?;
    Ok(rounds.centre.row(0).iter().map(|entry| entry / unit).collect())
}

/// The search for the samples on the ball's surface.
struct Support {
    set: WorkingSet,
    progress: Progress,
    idle_rounds: usize,
    /// The highest score of the last round.
    violation: f64,
}

/// Lengths are multiplied by `unit`, so that no sample is longer than 1.
struct BallRounds<'a> {
    samples: Embedded<'a>,
    unit: f64,
    half_squares: Vec<f64>,
    threshold: f64,
    centre: Matrix,
    scores: Matrix,
    workspace: &'a mut Workspace,
    run: &'a Run,
}

impl Rounds for BallRounds<'_> {
    type Task = Support;
    const FALLBACK: Fallback = Fallback::Nothing;

    fn progress(support: &mut Support) -> &mut Progress {
        &mut support.progress
    }

    fn solve_restricted(&mut self, support: &mut Support, _: usize) -> Result<Step> {
        self.workspace.select(&[&support.set]);
        self.workspace.load(|rows, vectors| {
            self.samples.gather(rows, vectors)?;
            for vector in vectors.padded_rows_mut() {
                scale(vector, self.unit);
            }
            Ok(())
        })?;
        let outcome = self.workspace.minimise_quadratic(
            |sample, _| self.half_squares[sample],
            self.threshold,
            &mut support.progress,
            self.run,
        )?;
        self.centre.padded_mut(0).fill(0.0);
        self.workspace.add_solution(1.0, self.centre.padded_mut(0));
        let has_grown = self.workspace.take_support(0, &mut support.set);
        support.idle_rounds = if has_grown { 0 } else { support.idle_rounds + 1 };
        if outcome == Outcome::OutOfSteps {
            return Ok(Step::OutOfSteps);
        }
        Ok(Step::progressed_if(support.idle_rounds < MOST_IDLE_ROUNDS))
    }

    fn score(&mut self, _: usize) -> Result<()> {
        self.samples.products(self.centre.view(), &mut self.scores, self.run)
    }

    fn price(&mut self, support: &mut Support, _: usize) -> Pricing {
        // A score is half of what a sample's squared distance from the centre has above the
        // members' weighted mean of theirs.
        let scores = self.scores.padded_mut(0);
        for (score, half_square) in scores.iter_mut().zip(&self.half_squares) {
            *score = half_square - *score * self.unit;
        }
        let set = &mut support.set;
        set.subtract_multiplier(scores);
        let allowed = 2.0 * self.threshold;
        let drift = set.best_member_score(scores);
        let outsider = set.choose_candidates(scores, self.samples.count(), allowed);
        support.violation = outsider.score.max(drift);
        Pricing::of(support.violation, allowed)
    }

    fn falls_short(&self, support: &Support, _: usize) -> Result<bool> {
        // That weighted mean is the dual's value, and so at most the least squared radius. The
        // present squared radius is above it by twice the highest score.
        Ok(2.0 * support.violation > support.progress.tol)
    }
}
