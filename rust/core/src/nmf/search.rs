//! The search for a good local minimum.
//!
//! After a first descent, each trial adds a few components for what is still unexplained, descends
//! a little, merges back down to the rank, and descends again. The best result is kept.

use super::merge::merge_down;
use super::registers::Packed;
use super::side::Side;
use super::start::{factors, set_factors, start};
use super::{Descent, Ending, Purpose, alternate};
use crate::linalg::matrix::Matrix;
use crate::{Result, Run, Stopping};

/// Minima are compared at this tolerance. Only the best is taken on to a smaller one.
const SEARCH_TOL: f64 = 3e-5;
/// Below this rank the leading singular pairs all but fix the minimum, and trials rarely gain.
const LEAST_SEARCHED_RANK: usize = 3;
/// No trial begins after this many iterations in all, which bounds what the search adds to a fit.
const SEARCH_ITERATIONS: usize = 60;
/// The search also ends after this many trials have failed.
const MOST_FAILURES: usize = 2;
/// The share of the squared error that a trial must gain, or it has failed.
const LEAST_GAIN: f64 = 3e-4;
/// The first trial adds one component, and one more for every so many. A failure doubles that.
const RANK_PER_SPARE: usize = 5;
/// The iterations that a trial takes with its spare components.
const SPARE_ITERATIONS: usize = 12;

/// The best `H` found, and its descent with the iterations of all.
pub(super) fn search<T: Packed>(
    sides: &mut [Side<T>; 2],
    rank: usize,
    stopping: Stopping,
    run: &Run,
) -> Result<(Matrix, Descent)> {
    let searching = Stopping { tol: stopping.tol.max(SEARCH_TOL), ..stopping };
    start(sides, None, rank, run)?;
    let mut best = alternate(sides, searching, f64::INFINITY, Purpose::Fit, run)?;
    let mut kept = factors(sides)?;

    let most_spare = kept[0].columns().min(kept[1].columns()) - rank;
    let mut spare = 1 + rank / RANK_PER_SPARE;
    let mut failures = 0;
    let last_start = SEARCH_ITERATIONS.min(stopping.max_iter.saturating_sub(SPARE_ITERATIONS));
    while rank >= LEAST_SEARCHED_RANK
        && best.ending == Ending::Settled
        && best.iterations < last_start
        && failures < MOST_FAILURES
    {
        let goal = best.errors.clearly_below(LEAST_GAIN);
        if goal <= 0.0 {
            break;
        }
        start(sides, Some(&kept), rank + spare.min(most_spare), run)?;
        best.iterations += descend_and_merge(sides, rank, run)?;
        let rest = Stopping { max_iter: stopping.max_iter - best.iterations, ..searching };
        let trial = alternate(sides, rest, goal, Purpose::Fit, run)?;
        best.iterations += trial.iterations;
        // A smaller gain is not kept, since it would make the result depend on the float type.
        if trial.errors.latest() < goal {
            kept = factors(sides)?;
            best.ending = trial.ending;
            best.errors = trial.errors;
        } else {
            failures += 1;
            spare = 2 * spare + 1;
        }
    }
    if best.ending == Ending::Settled && stopping.tol < searching.tol {
        set_factors(sides, &kept)?;
        let rest = Stopping { max_iter: stopping.max_iter - best.iterations, ..stopping };
        let last = alternate(sides, rest, f64::INFINITY, Purpose::Fit, run)?;
        kept = factors(sides)?;
        best = Descent { iterations: best.iterations + last.iterations, ..last };
    }
    let [components, _] = kept;
    Ok((components, best))
}

/// Lets the spare components find their places, and merges down to `rank`. Returns the iterations.
fn descend_and_merge<T: Packed>(sides: &mut [Side<T>; 2], rank: usize, run: &Run) -> Result<usize> {
    let stopping = Stopping { tol: 0.0, max_iter: SPARE_ITERATIONS };
    let descent = alternate(sides, stopping, f64::INFINITY, Purpose::Fit, run)?;
    sides.iter_mut().for_each(Side::restart);
    let mut merged = factors(sides)?;
    merge_down(&mut merged, rank)?;
    set_factors(sides, &merged)?;
    Ok(descent.iterations)
}
