//! Inner products of a few float64 directions with samples of either float type, as they lie.
//!
//! A matrix product first converts and packs the samples, which for few directions takes longer
//! than the multiplications do.

use std::ops::Range;

use pulp::{Arch, Simd};

use crate::linalg::matrix::{LANES, Matrix, Real};
use crate::linalg::simd::lanes;

/// The samples that are read side by side. Their loads then overlap.
const TILE_SAMPLES: usize = 4;
/// With this many directions, the sums of a tile fill the registers of AVX2.
const TILE_DIRECTIONS: usize = 3;

/// Writes the product of each of `directions` with the samples `rows` to its row of `out`.
pub(super) fn products<'a, T: Real>(
    sample: impl Fn(usize) -> &'a [T],
    rows: Range<usize>,
    directions: &[&[f64]],
    out: &mut Matrix,
) {
    for first in rows.clone().step_by(TILE_SAMPLES) {
        let count = TILE_SAMPLES.min(rows.end - first);
        // A short tile repeats its last sample.
        let samples = std::array::from_fn(|slot| sample(first + slot.min(count - 1)));
        tile_products(samples, directions, |slot, products| {
            for (out, product) in out.row_mut(slot)[first..first + count].iter_mut().zip(products) {
                *out = product;
            }
        });
    }
}

/// Makes the square `out` the Gram matrix of `rows`.
pub(super) fn gram(rows: &[&[f64]], out: &mut Matrix) {
    for first in (0..rows.len()).step_by(TILE_SAMPLES) {
        let tile = first..rows.len().min(first + TILE_SAMPLES);
        products(|row| rows[row], tile.clone(), &rows[..tile.end], out);
        // That has filled these columns down to the diagonal.
        for row in tile {
            for column in 0..first {
                out.row_mut(row)[column] = out.row(column)[row];
            }
        }
    }
}

/// Hands `take` the slot of each of `directions`, with its product with each of `samples`.
#[pulp::with_simd(tile_products = Arch::new())]
#[inline(always)]
fn tile_products_with<S: Simd, T: Real, Take: FnMut(usize, [f64; TILE_SAMPLES])>(
    simd: S,
    samples: [&[T]; TILE_SAMPLES],
    directions: &[&[f64]],
    take: Take,
) {
    let mut take = take;
    for (chunk, directions) in directions.chunks(TILE_DIRECTIONS).enumerate() {
        let first = chunk * TILE_DIRECTIONS;
        match *directions {
            [a] => tile(simd, samples, [a], first, &mut take),
            [a, b] => tile(simd, samples, [a, b], first, &mut take),
            [a, b, c] => tile(simd, samples, [a, b, c], first, &mut take),
            _ => unreachable!("a chunk has from one to three directions"),
        }
    }
}

#[inline(always)]
fn tile<S: Simd, T: Real, const N: usize>(
    simd: S,
    samples: [&[T]; TILE_SAMPLES],
    directions: [&[f64]; N],
    first_slot: usize,
    take: &mut impl FnMut(usize, [f64; TILE_SAMPLES]),
) {
    let features = samples[0].len();
    let whole = features - features % S::F64_LANES;
    let mut sums = [[simd.splat_f64s(0.0); TILE_SAMPLES]; N];
    let mut wide = [[0.0; LANES]; TILE_SAMPLES];
    for start in (0..whole).step_by(S::F64_LANES) {
        for (wide, sample) in wide.iter_mut().zip(samples) {
            let entries = &sample[start..start + S::F64_LANES];
            for lane in 0..S::F64_LANES {
                wide[lane] = entries[lane].into();
            }
        }
        for (sums, direction) in sums.iter_mut().zip(directions) {
            let direction = lanes::<S>(&direction[start..start + S::F64_LANES])[0];
            for (sum, wide) in sums.iter_mut().zip(&wide) {
                *sum = simd.mul_add_e_f64s(lanes::<S>(wide)[0], direction, *sum);
            }
        }
    }
    for (slot, (sums, direction)) in sums.into_iter().zip(directions).enumerate() {
        let mut products = [0.0; TILE_SAMPLES];
        for ((product, sum), sample) in products.iter_mut().zip(sums).zip(samples) {
            *product = simd.reduce_sum_f64s(sum);
            for feature in whole..features {
                *product += sample[feature].into() * direction[feature];
            }
        }
        take(first_slot + slot, products);
    }
}
