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
    let features = set.features();
    // NMF is not convex, and may magnify rounding. So it gets the samples in an order of their own
    // and rounded to float32, which makes it blind to the given order, scale and float type.
    let probe: Vec<f64> = (0..features).map(scrambled).collect();
    let (mut keyed, mut peaks) = (Vec::new(), vec![0.0_f64; 2 * features]);
    Embedded::new(set, &[]).for_each(run, |row, sample| {
        let length = norm(sample);
        if length > 0.0 {
            keyed.push((dot(sample, &probe) / length, row, length));
            let (highs, lows) = peaks.split_at_mut(features);
            for ((high, low), &entry) in highs.iter_mut().zip(lows).zip(sample) {
                (*high, *low) = (
                    if entry > *high { entry } else { *high },
                    if -entry > *low { -entry } else { *low },
                );
            }
        }
    })?;
    keyed.sort_by(|left, right| left.0.total_cmp(&right.0));
    // Columns that are zero throughout, as the negative half often is, are left out.
    let columns: Vec<usize> = (0..2 * features).filter(|&column| peaks[column] > 0.0).collect();
    let (positive, negative) =
        columns.split_at(columns.partition_point(|&column| column < features));
    let width = if negative.is_empty() { features } else { 2 * features };

    let (mut directions, mut sample) =
        (Matrix::<f32>::zeros(keyed.len(), columns.len())?, vec![0.0; features]);
    for (direction, &(_, row, length)) in directions.padded_rows_mut().zip(&keyed) {
        set.load(row, &[], &mut sample);
        scale(&mut sample, 1.0 / length);
        let halves = positive
            .iter()
            .map(|&at| sample[at])
            .chain(negative.iter().map(|&at| -sample[at - features]));
        halves.enumerate().for_each(|(at, entry)| direction[at] = entry.max(0.0) as f32);
    }
    // A repeated frame adds nothing to a cone, so it gets no more weight in the factorisation.
    let mut distinct = 0;
    for row in 0..keyed.len() {
        if row == 0 || directions.row(row) != directions.row(distinct - 1) {
            directions.copy_row(row, distinct);
            distinct += 1;
        }
    }
    directions.truncate(distinct);
    ensure(distinct > 0, || "a set is all zeros, so it has no direction".into())?;
    let components =
        factorise(directions.array_view(), rank.min(distinct), stopping, Purpose::Cone, run)?
            .components;

    let used: Vec<_> = components.rows().into_iter().filter(|row| row.sum() > 0.0).collect();
    let mut generators = zeros(used.len(), width)?;
    for (mut generator, component) in generators.rows_mut().into_iter().zip(used) {
        columns.iter().zip(component).for_each(|(&column, &entry)| generator[column] = entry);
    }
    Ok(generators)
}
