//! Non-negative matrix factorisation: `min |X − W H|` over `W, H ≥ 0`.
//!
//! The two NNLS problems are solved in turn. Each is warm, so a few coordinate sweeps over all
//! right sides at once replace an exact solve, and each factor is extrapolated along its last
//! change (Ang and Gillis 2019). The fixed points are those of exact ANLS. Only `H` is returned:
//! the caller's projection of `X` onto its cone is the last, exact half-step.
//!
//! A fit takes several such descents in `search` of a good minimum. `exact` is ANLS itself.

mod exact;
mod merge;
mod panel;
mod registers;
mod search;
mod side;
mod start;

use ndarray::{Array2, ArrayView2};

use self::registers::Packed;
use self::side::Side;
use self::start::converted;
pub(crate) use self::start::scrambled;
use crate::error::ensure;
use crate::linalg::matrix::{Matrix, Real};
use crate::{Result, Run, Stopping};

/// The momentum at first, and the factors by which it and its ceiling change.
const FIRST_MOMENTUM: f64 = 0.5;
const GROWTH: f64 = 1.03;
const CEILING_GROWTH: f64 = 1.01;
const SHRINKAGE: f64 = 1.5;
/// The iterations over which the change of the error is averaged.
const WINDOW: usize = 5;
/// The error is worked out from Gram matrices, and is noise below this many roundings of `|X|²`.
const ERROR_NOISE: f64 = 2.0;
/// A descent is abandoned when its goal is this many iterations away at its present pace.
const PATIENCE: f64 = 40.0;

#[derive(Debug, Clone)]
pub struct Factorisation {
    /// `H`. Its rows have unit length, or are zero if the data need fewer.
    pub components: Array2<f64>,
    pub iterations: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only the error counts, and progress is in iterations.
    Fit,
    /// A fit in which every half-step is exact.
    ExactSteps,
    /// The components stand for the samples. The axes, which fit any data exactly, would not.
    Cone,
}

/// How far each factor is carried along its last change: more while that pays, less when not.
struct Momentum {
    share: f64,
    ceiling: f64,
}

impl Momentum {
    fn grow(&mut self) {
        self.share = (self.share * GROWTH).min(self.ceiling);
        self.ceiling = (self.ceiling * CEILING_GROWTH).min(1.0);
    }

    fn shrink(&mut self) {
        self.ceiling = self.share;
        self.share /= SHRINKAGE;
    }
}

/// The squared errors of the last few iterations, the latest first.
struct Errors {
    recent: [f64; WINDOW + 1],
    noise: f64,
}

impl Errors {
    /// For data of this squared norm, whose errors are worked out in `T`.
    fn new<T: Real>(data_square: f64) -> Self {
        let noise = ERROR_NOISE * T::epsilon().into() * data_square;
        Self { recent: [f64::INFINITY; WINDOW + 1], noise }
    }

    fn record(&mut self, error: f64) {
        self.recent.rotate_right(1);
        self.recent[0] = error;
    }

    fn latest(&self) -> f64 {
        self.recent[0]
    }

    /// What is below the latest by this `share` of it, and by its noise.
    fn clearly_below(&self, share: f64) -> f64 {
        (1.0 - share) * self.latest() - self.noise
    }

    /// Whether `goal` is more than [`PATIENCE`] iterations away at the present pace.
    fn fall_short_of(&self, goal: f64) -> bool {
        let pace = (self.recent[2] - self.latest()).abs() / 2.0;
        self.latest() - goal > PATIENCE * pace
    }

    fn have_risen(&self) -> bool {
        self.recent[0] > self.recent[1] + self.noise
    }

    /// Whether an iteration changes the error by less than `tol` of itself, on average.
    fn have_settled(&self, tol: f64) -> bool {
        // The range, not the fall: an overshoot may undo a few iterations far from any minimum.
        let least = self.recent.into_iter().fold(f64::INFINITY, f64::min);
        let most = self.recent.into_iter().fold(f64::NEG_INFINITY, f64::max);
        // These are squared errors, which change twice as fast.
        most - least <= 2.0 * tol * WINDOW as f64 * self.recent[0] + self.noise
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Settled,
    /// It was not going to reach its goal.
    Abandoned,
    OutOfIterations,
}

/// How a descent ended.
struct Descent {
    iterations: usize,
    ending: Ending,
    errors: Errors,
}

/// Factorises `data`, which is finite, in its own float type.
///
/// It stops when an iteration changes the error by less than `tol` of itself, on average.
pub fn factorise<T: Packed>(
    data: ArrayView2<T>,
    rank: usize,
    stopping: Stopping,
    purpose: Purpose,
    run: &Run,
) -> Result<Factorisation> {
    let (samples, features) = data.dim();
    ensure(rank > 0 && samples > 0 && features > 0, || {
        "NMF needs a sample, a feature and a component".into()
    })?;
    let (least, peak) = data.fold((T::default(), T::default()), |(least, peak), &entry| {
        (if entry < least { entry } else { least }, if entry > peak { entry } else { peak })
    });
    ensure(least >= T::default(), || "NMF needs non-negative data".into())?;
    let mut components = Matrix::<f64>::zeros(rank, features)?;
    let mut iterations = 1;
    if rank >= samples {
        // The samples are their own exact factorisation.
        for (component, sample) in components.padded_rows_mut().zip(data.rows()) {
            component.iter_mut().zip(sample).for_each(|(out, &entry)| *out = entry.into());
        }
    } else if rank >= features && purpose != Purpose::Cone {
        (0..features).for_each(|axis| components.row_mut(axis)[axis] = 1.0);
    } else if peak > T::default() {
        let unit = 1.0 / peak.into();
        let rank = rank.min(features);
        let mut sides = [Side::new(data, unit, run)?, Side::new(data.t(), unit, run)?];
        let (found, descent) = match purpose {
            Purpose::Fit => search::search(&mut sides, rank, stopping, run)?,
            Purpose::Cone => {
                start::start(&mut sides, None, rank, run)?;
                let descent = alternate(&mut sides, stopping, f64::INFINITY, purpose, run)?;
                (converted(sides[0].factor())?, descent)
            }
            Purpose::ExactSteps => {
                start::start(&mut sides, None, rank, run)?;
                let mut found = converted(sides[0].factor())?;
                drop(sides);
                let descent = exact::alternate(data, unit, &mut found, stopping, run)?;
                (found, descent)
            }
        };
        if descent.ending == Ending::OutOfIterations {
            run.note_early_stop();
        }
        iterations = descent.iterations;
        components.view_mut().subrows_mut(0, rank).copy_from(found.view());
    }
    components.padded_rows_mut().for_each(|row| _ = crate::linalg::simd::normalise(row));
    Ok(Factorisation { components: components.into_array(), iterations })
}

/// Iterates on the sides of `H` and of `Wᵀ`, while the squared error may yet get below `goal`.
fn alternate<T: Packed>(
    [components, weights]: &mut [Side<T>; 2],
    stopping: Stopping,
    goal: f64,
    purpose: Purpose,
    run: &Run,
) -> Result<Descent> {
    let total = components.data_square();
    let mut momentum = Momentum { share: FIRST_MOMENTUM, ceiling: 1.0 };
    let mut errors = Errors::new::<T>(total);
    for iteration in 1..=stopping.max_iter {
        components.update(weights, momentum.share, false, run)?;
        errors.record(total + weights.update(components, momentum.share, true, run)?);
        run.advance(usize::from(purpose == Purpose::Fit));
        if errors.have_risen() {
            components.restart();
            weights.restart();
            momentum.shrink();
        } else {
            momentum.grow();
        }
        if errors.have_settled(stopping.tol) {
            return Ok(Descent { iterations: iteration, ending: Ending::Settled, errors });
        }
        if errors.fall_short_of(goal) {
            return Ok(Descent { iterations: iteration, ending: Ending::Abandoned, errors });
        }
    }
    Ok(Descent { iterations: stopping.max_iter, ending: Ending::OutOfIterations, errors })
}
