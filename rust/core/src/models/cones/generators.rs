//! The generators of a set's cone: NMF of its samples, scaled to unit length.

use ndarray::Array2;

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, zeros};
use crate::linalg::simd::{dot, norm, scale};
use crate::nmf::{Purpose, factorise, scrambled};
use crate::{Result, Run, Samples, Stopping};

/// Generators of unit length for each set, at most as many as the number beside it.
///
/// A set with a negative entry is taken as `[max(x, 0), max(−x, 0)]`, so its generators are twice
/// as long. `stopping` is that of the NMF.
pub fn generators_of_sets(
    sets: &[(Samples, usize)],
    stopping: Stopping,
    run: &Run,
) -> Result<Vec<Array2<f64>>> {
    run.map(sets, |&(set, rank)| generators(set, rank, stopping, run).inspect(|_| run.advance(1)))
}

fn generators(set: Samples, rank: usize, stopping: Stopping, run: &Run) -> Result<Array2<f64>> {
    // NMF is not convex, and may magnify rounding. So it gets the samples in an order of their own
    // and rounded to float32, which makes it blind to the given order, scale and float type.
    let survey = Survey::of(set, run)?;
    let directions = survey.distinct_directions(set)?;
    ensure(directions.rows() > 0, || "a set is all zeros, so it has no direction".into())?;
    let rank = rank.min(directions.rows());
    let found = factorise(directions.array_view(), rank, stopping, Purpose::Cone, run)?;

    let used: Vec<_> = found.components.rows().into_iter().filter(|row| row.sum() > 0.0).collect();
    let n_halves = if survey.negative.is_empty() { 1 } else { 2 };
    let mut generators = zeros(used.len(), n_halves * set.features())?;
    let second_half = survey.negative.iter().map(|feature| set.features() + feature);
    let columns: Vec<usize> = survey.positive.iter().copied().chain(second_half).collect();
    for (mut generator, component) in generators.rows_mut().into_iter().zip(used) {
        columns.iter().zip(component).for_each(|(&column, &entry)| generator[column] = entry);
    }
    Ok(generators)
}

/// A sample that is not zero.
struct Frame {
    row: usize,
    length: f64,
    /// Its direction's inner product with a fixed vector, by which the frames are sorted.
    key: f64,
}

/// The rows and columns of a set that the factorisation needs.
struct Survey {
    frames: Vec<Frame>,
    /// The features that are positive in some sample, and those that are negative in some.
    positive: Vec<usize>,
    negative: Vec<usize>,
}

impl Survey {
    fn of(set: Samples, run: &Run) -> Result<Self> {
        let features = set.features();
        let probe: Vec<f64> = (0..features).map(scrambled).collect();
        let mut frames = Vec::new();
        let mut highs = vec![0.0; features];
        let mut lows = vec![0.0; features];
        Embedded::new(set, &[]).for_each(run, |row, sample| {
            let length = norm(sample);
            if length > 0.0 {
                frames.push(Frame { row, length, key: dot(sample, &probe) / length });
                for ((high, low), &entry) in highs.iter_mut().zip(&mut lows).zip(sample) {
                    *high = if entry > *high { entry } else { *high };
                    *low = if entry < *low { entry } else { *low };
                }
            }
        })?;
        frames.sort_by(|left, right| left.key.total_cmp(&right.key));
        let positive = (0..features).filter(|&feature| highs[feature] > 0.0).collect();
        let negative = (0..features).filter(|&feature| lows[feature] < 0.0).collect();
        Ok(Self { frames, positive, negative })
    }

    /// The frames at unit length, as their positive parts followed by their negative parts.
    fn distinct_directions(&self, set: Samples) -> Result<Matrix<f32>> {
        let width = self.positive.len() + self.negative.len();
        let mut directions = Matrix::<f32>::zeros(self.frames.len(), width)?;
        let mut sample = vec![0.0; set.features()];
        let mut n_distinct = 0;
        for frame in &self.frames {
            set.load(frame.row, &[], &mut sample);
            scale(&mut sample, 1.0 / frame.length);
            let direction = directions.row_mut(n_distinct);
            let positive = self.positive.iter().map(|&feature| sample[feature]);
            let negative = self.negative.iter().map(|&feature| -sample[feature]);
            let halves = positive.chain(negative);
            halves.enumerate().for_each(|(at, entry)| direction[at] = entry.max(0.0) as f32);
            // A repeated frame adds nothing to a cone, so it gets no more weight in the fit.
            if n_distinct == 0 || directions.row(n_distinct) != directions.row(n_distinct - 1) {
                n_distinct += 1;
            }
        }
        directions.truncate(n_distinct);
        Ok(directions)
    }
}
