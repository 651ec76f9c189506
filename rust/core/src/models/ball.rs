//! The smallest enclosing ball: `min |Σ wⱼ aⱼ|² − Σ wⱼ |aⱼ|²` over the simplex, centred at `Σ wⱼ aⱼ`.

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{combine, dot, scale};
use crate::solver::active_set::{Columns, Problem, Reuse};
use crate::solver::working_set::{WorkingSet, Workspace};
use crate::{Result, Run, Samples, Stopping};

/// The search ends after this many rounds in a row that bring in no sample.
const MOST_STALLS: usize = 4;

#[derive(Debug, Clone)]
pub struct Ball {
    pub centre: Vec<f64>,
    pub radius: f64,
}

/// The smallest ball around `samples`. It holds them all even if the solver stops early.
///
/// `tol` bounds the error of the squared radius, and `max_iter` counts the samples that enter.
pub fn enclosing_ball(samples: Samples, stopping: Stopping, run: &Run) -> Result<Ball> {
    let count = samples.count();
    ensure(count > 0, || "a ball needs a sample".into())?;
    let mean = Embedded::new(samples, &[]).mean(run)?;
    let centred = Embedded::new(samples, &mean);
    let squares = centred.squared_lengths(run)?;
    let farthest =
        (0..count).max_by(|&left, &right| squares[left].total_cmp(&squares[right])).unwrap_or(0);
    let unit = 1.0 / squares[farthest].max(f64::MIN_POSITIVE).sqrt();
    let half_square = |sample: usize| squares[sample] * unit * unit / 2.0;

    let mut set = WorkingSet::at(farthest);
    let (mut point, mut scores) = (Matrix::zeros(1, samples.features())?, Matrix::default());
    let (mut steps, threshold) = (stopping.max_iter, stopping.tol / 100.0);
    let mut stalls = 0;
    Workspace::with(|workspace| {
        loop {
            workspace.select(&set);
            let Workspace { solver, indices, start, vectors, gram, products, .. } = workspace;
            centred.gather(indices, vectors)?;
            vectors.padded_rows_mut().for_each(|vector| scale(vector, unit));
            gram.set_gram(vectors.view())?;
            products.clear();
            products.extend(indices.iter().map(|&sample| half_square(sample)));
            let simplices = &[indices.len()];
            solver.solve(
                &Problem { columns: Columns::Gram(gram), target: products, simplices, threshold },
                start,
                Reuse::Nothing,
                &mut steps,
                run,
            )?;
            point.padded_mut(0).fill(0.0);
            combine(
                point.padded_mut(0),
                solver.members().map(|(slot, weight)| (weight, vectors.padded(slot))),
            );
            let progressed = workspace.harvest(&mut set);

            centred.products(point.view(), &mut scores, run)?;
            let scores = scores.padded_mut(0);
            (0..count)
                .for_each(|sample| scores[sample] = half_square(sample) - scores[sample] * unit);
            let level = set.level(scores);
            scores.iter_mut().for_each(|score| *score -= level);
            let drift = set.members.iter().fold(0.0, |most, member| scores[member.0].max(most));
            let violation = set.choose(scores, count, 2.0 * threshold).1.max(drift);
            if set.candidates.is_empty() && drift <= 2.0 * threshold {
                return Result::Ok(());
            }
            // A nearly dependent sample leaves rounding errors, which the next round clears.
            stalls = if progressed { 0 } else { stalls + 1 };
            if stalls == MOST_STALLS {
                // The squared radius is above the least by at most twice the largest score.
                if steps == 0 || 2.0 * violation > stopping.tol {
                    run.note_early_stop();
                }
                return Ok(());
            }
        }
    })?;

    let centre: Vec<f64> =
        mean.iter().zip(point.row(0)).map(|(mean, offset)| mean + offset / unit).collect();
    let mut square = 0.0_f64;
    Embedded::new(samples, &centre)
        .for_each(run, |_, offset| square = square.max(dot(offset, offset)))?;
    Ok(Ball { centre, radius: square.sqrt() })
}

/// The ball of each class.
pub fn enclosing_balls(classes: &[Samples], stopping: Stopping, run: &Run) -> Result<Vec<Ball>> {
    run.map(classes, |&samples| enclosing_ball(samples, stopping, run).inspect(|_| run.advance(1)))
}
