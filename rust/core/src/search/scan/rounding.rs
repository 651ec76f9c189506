//! Vectors as a step times small integers.

use crate::linalg::simd::vectorised;

/// A sketch's levels run from −127 to 127, and are stored with this added.
pub(super) const ZERO_POINT: i32 = 128;
/// Adding this leaves a number's nearest integer in the low bits of the sum.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;

/// Rounds `vector` in place to whole steps, of which its largest entry has `most`. Writes the
/// `stored` form of each number of steps to `levels`, and returns the step.
pub(super) fn round_to_steps<Level>(
    vector: &mut [f64],
    most: f64,
    levels: &mut [Level],
    stored: impl Fn(i32) -> Level,
) -> f64 {
    vectorised(
        #[inline(always)]
        || {
            // Compared as integers, magnitudes keep their order.
            let mut peak = 0;
            for entry in vector.iter() {
                peak = entry.abs().to_bits().max(peak);
            }
            let step = (f64::from_bits(peak) / most).max(f64::MIN_POSITIVE);
            let inverse = 1.0 / step;
            for (entry, level) in vector.iter_mut().zip(levels) {
                let shifted = *entry * inverse + ROUNDER;
                *level = stored(shifted.to_bits() as i32);
                *entry = (shifted - ROUNDER) * step;
            }
            step
        },
    )
}

/// What the rows' zero point adds to each product with these levels.
pub(super) fn bias_of<Level: Copy + Into<i32>>(levels: &[Level]) -> i32 {
    vectorised(
        #[inline(always)]
        || {
            let mut sum = 0;
            for &level in levels {
                sum += level.into();
            }
            ZERO_POINT * sum
        },
    )
}
