//! Non-negative matrix factorisation: `min |X − W H|` over `W, H ≥ 0`.
//!
//! The two NNLS problems are solved in turn. Each is warm, so a few coordinate sweeps over all right
//! sides at once replace an exact solve, and each factor is extrapolated along its last change (Ang
//! and Gillis 2019). The fixed points are those of exact ANLS. Only `H` is returned: the caller's
//! projection of `X` onto its cone is the last, exact half-step.

mod side;
mod start;

use ndarray::{Array2, ArrayView2};

use self::side::Side;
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

/// Factorises `data`, which is finite, in its own float type.
///
/// It stops when an iteration changes the error by less than `tol` of itself, on average.
pub fn factorise<T: Real>(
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
        for (row, sample) in data.rows().into_iter().enumerate() {
            components
                .row_mut(row)
                .iter_mut()
                .zip(sample)
                .for_each(|(out, &entry)| *out = entry.into());
        }
    } else if rank >= features && purpose == Purpose::Fit {
        (0..features).for_each(|axis| components.row_mut(axis)[axis] = 1.0);
    } else if peak > T::default() {
        let unit = 1.0 / peak.into();
        let rank = rank.min(features);
        let mut sides = [Side::new(data, unit, rank, run)?, Side::new(data.t(), unit, rank, run)?];
        start::start(&mut sides, rank, run)?;
        iterations = alternate(&mut sides, stopping, purpose, run)?;
        for row in 0..rank {
            let found = sides[0].factor().row(row);
            components
                .row_mut(row)
                .iter_mut()
                .zip(found)
                .for_each(|(out, &entry)| *out = entry.into());
        }
    }
    components.padded_rows_mut().for_each(|row| _ = crate::linalg::simd::normalise(row));
    Ok(Factorisation { components: components.into_array(), iterations })
}

/// Iterates on the sides of `H` and of `Wᵀ`, and returns the number of iterations.
fn alternate<T: Real>(
    [components, weights]: &mut [Side<T>; 2],
    stopping: Stopping,
    purpose: Purpose,
    run: &Run,
) -> Result<usize> {
    let total = components.data_square();
    let noise = ERROR_NOISE * T::epsilon().into() * total;
    let mut momentum = Momentum { share: FIRST_MOMENTUM, ceiling: 1.0 };
    let mut errors = [f64::INFINITY; WINDOW + 1];
    for iteration in 1..=stopping.max_iter {
        components.update(weights, momentum.share, false, run)?;
        let error = total + weights.update(components, momentum.share, true, run)?;
        run.advance(usize::from(purpose == Purpose::Fit));
        if error > errors[0] + noise {
            components.restart();
            weights.restart();
            momentum.shrink();
        } else {
            momentum.grow();
        }
        errors.rotate_right(1);
        errors[0] = error;
        // The range, not the fall: an overshoot may undo a few iterations far from any minimum.
        let (least, most) =
            errors.iter().fold((error, error), |(least, most), &e| (least.min(e), most.max(e)));
        // These are squared errors, which change twice as fast.
        if most - least <= 2.0 * stopping.tol * WINDOW as f64 * error + noise {
            return Ok(iteration);
        }
    }
    run.note_early_stop();
    Ok(stopping.max_iter)
}
