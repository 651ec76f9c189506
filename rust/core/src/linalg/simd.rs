//! Vector kernels, compiled for each instruction set and chosen at run time.
//!
//! Kernels that take a `simd` token are inlined into one dispatched caller, so a whole solve pays
//! for the choice once.

use pulp::{Arch, Simd};

/// The low bits of a float that carry an index, so that one `max` finds a value and its place.
const INDEX_BITS: u64 = u32::MAX as u64;
/// A tagged value keeps 20 bits, so its magnitude falls by less than this share.
pub(crate) const TAG_ERROR: f64 = 2e-6;
const LANE_INDICES: [u64; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// Runs plain loops compiled for the best instruction set. `work` must be `#[inline(always)]`, and
/// use `for`: a `for_each` that is not inlined is compiled for the baseline.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

/// The whole registers of `values`.
#[inline(always)]
pub(crate) fn lanes<S: Simd>(values: &[f64]) -> &[S::f64s] {
    S::as_simd_f64s(values).0
}

#[inline(always)]
pub(crate) fn lanes_mut<S: Simd>(values: &mut [f64]) -> &mut [S::f64s] {
    S::as_mut_simd_f64s(values).0
}

/// The inner product over the common length.
#[pulp::with_simd(dot = Arch::new())]
#[inline(always)]
pub(crate) fn dot_with<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left, left_tail) = S::as_simd_f64s(&left[..length]);
    let (right, right_tail) = S::as_simd_f64s(&right[..length]);
    // Four sums hide the latency of a fused multiply-add.
    let (left, left_rest) = left.as_chunks::<4>();
    let (right, right_rest) = right.as_chunks::<4>();
    let mut sums = [simd.splat_f64s(0.0); 4];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..4 {
            sums[lane] = simd.mul_add_e_f64s(left[lane], right[lane], sums[lane]);
        }
    }
    let mut sum = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
    for (&left, &right) in left_rest.iter().zip(right_rest) {
        sum = simd.mul_add_e_f64s(left, right, sum);
    }
    let mut total = simd.reduce_sum_f64s(sum);
    for (left, right) in left_tail.iter().zip(right_tail) {
        total += left * right;
    }
    total
}

pub(crate) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// Scales `vector` to unit length unless it is zero, and returns the length that it had.
pub(crate) fn normalise(vector: &mut [f64]) -> f64 {
    let length = norm(vector);
    if length > 0.0 {
        scale(vector, 1.0 / length);
    }
    length
}

#[inline]
pub(crate) fn scale(vector: &mut [f64], factor: f64) {
    vectorised(
        #[inline(always)]
        || {
            for value in vector {
                *value *= factor
            }
        },
    );
}

/// `out += factor * row` over whole registers of `out`.
#[pulp::with_simd(add_scaled = Arch::new())]
#[inline(always)]
pub(crate) fn add_scaled_with<S: Simd>(simd: S, out: &mut [f64], factor: f64, row: &[f64]) {
    let factor = simd.splat_f64s(factor);
    for (out, &value) in lanes_mut::<S>(out).iter_mut().zip(lanes::<S>(row)) {
        *out = simd.mul_add_e_f64s(factor, value, *out);
    }
}

/// `out += factor * row` over the common length.
#[inline]
pub(crate) fn add_scaled_unpadded<T: Copy + Into<f64>>(out: &mut [f64], factor: f64, row: &[T]) {
    vectorised(
        #[inline(always)]
        || {
            for (out, &value) in out.iter_mut().zip(row) {
                *out += factor * value.into();
            }
        },
    );
}

/// `out += factor * row` for each term, over whole registers of `out`.
#[pulp::with_simd(combine = Arch::new())]
#[inline(always)]
pub(crate) fn combine_with<'a, S: Simd, Terms: Iterator<Item = (f64, &'a [f64])> + Clone>(
    simd: S,
    out: &mut [f64],
    terms: Terms,
) {
    let out = lanes_mut::<S>(out);
    let done = combine_tiles::<S, 8>(simd, out, 0, &terms);
    let done = combine_tiles::<S, 4>(simd, out, done, &terms);
    let done = combine_tiles::<S, 2>(simd, out, done, &terms);
    combine_tiles::<S, 1>(simd, out, done, &terms);
}

/// Sums `N` registers at a time from `start`, and returns where the whole tiles end.
#[inline(always)]
fn combine_tiles<'a, S: Simd, const N: usize>(
    simd: S,
    out: &mut [S::f64s],
    mut start: usize,
    terms: &(impl Iterator<Item = (f64, &'a [f64])> + Clone),
) -> usize {
    while let Some(tile) = out[start..].first_chunk_mut::<N>() {
        let mut sums = *tile;
        for (factor, row) in terms.clone() {
            let factor = simd.splat_f64s(factor);
            let row = &lanes::<S>(row)[start..start + N];
            for lane in 0..N {
                sums[lane] = simd.mul_add_e_f64s(factor, row[lane], sums[lane]);
            }
        }
        *tile = sums;
        start += N;
    }
    start
}

/// Writes running indices into the low bits of successive registers of finite values.
pub(crate) struct Tagger<S: Simd> {
    simd: S,
    indices: S::u64s,
}

impl<S: Simd> Tagger<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { simd, indices: S::as_simd_u64s(&LANE_INDICES).0[0] }
    }

    #[inline(always)]
    pub fn tag(&mut self, values: S::f64s) -> S::f64s {
        let simd = self.simd;
        let high = simd.and_u64s(simd.transmute_u64s_f64s(values), simd.splat_u64s(!INDEX_BITS));
        let tagged = simd.or_u64s(high, self.indices);
        self.indices = simd.add_u64s(self.indices, simd.splat_u64s(S::F64_LANES as u64));
        simd.transmute_f64s_u64s(tagged)
    }
}

/// The two parts of a tagged value.
pub(crate) struct Untagged {
    pub index: usize,
    /// Rounded toward zero, by at most [`TAG_ERROR`] of itself.
    pub value: f64,
}

#[inline(always)]
pub(crate) fn untag(tagged: f64) -> Untagged {
    let bits = tagged.to_bits();
    Untagged { index: (bits & INDEX_BITS) as usize, value: f64::from_bits(bits & !INDEX_BITS) }
}

/// Puts score `i` in bucket `i % maxima.len()`, and writes the largest of each bucket, tagged.
///
/// One pass gives about the top scores, which is all that choosing candidates needs.
#[pulp::with_simd(bucket_maxima = Arch::new())]
#[inline(always)]
pub(crate) fn bucket_maxima_with<S: Simd>(simd: S, scores: &[f64], maxima: &mut [f64]) {
    maxima.fill(f64::MIN);
    let maxima = lanes_mut::<S>(maxima);
    let mut tagger = Tagger::new(simd);
    for round in lanes::<S>(scores).chunks(maxima.len()) {
        for (maximum, &score) in maxima.iter_mut().zip(round) {
            *maximum = simd.max_f64s(*maximum, tagger.tag(score));
        }
    }
}

/// The largest of `values`, over whole registers.
#[pulp::with_simd(largest = Arch::new())]
#[inline(always)]
pub(crate) fn largest_with<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut best = simd.splat_f64s(f64::MIN);
    for &value in lanes::<S>(values) {
        best = simd.max_f64s(best, value);
    }
    simd.reduce_max_f64s(best)
}

/// The values that are above a threshold, and by how much.
pub(crate) struct Excess {
    pub count: f64,
    pub sum: f64,
    pub sum_of_squares: f64,
}

/// The excess of `values` above `threshold`, over whole registers.
#[pulp::with_simd(excess = Arch::new())]
#[inline(always)]
pub(crate) fn excess_with<S: Simd>(simd: S, values: &[f64], threshold: f64) -> Excess {
    let zero = simd.splat_f64s(0.0);
    let one = simd.splat_f64s(1.0);
    let threshold = simd.splat_f64s(threshold);
    let mut count = zero;
    let mut sum = zero;
    let mut sum_of_squares = zero;
    for &value in lanes::<S>(values) {
        let above = simd.max_f64s(simd.sub_f64s(value, threshold), zero);
        count = simd.add_f64s(count, simd.select_f64s(simd.less_than_f64s(zero, above), one, zero));
        sum = simd.add_f64s(sum, above);
        sum_of_squares = simd.mul_add_e_f64s(above, above, sum_of_squares);
    }
    Excess {
        count: simd.reduce_sum_f64s(count),
        sum: simd.reduce_sum_f64s(sum),
        sum_of_squares: simd.reduce_sum_f64s(sum_of_squares),
    }
}

/// Multiplies each of `values` by `common` and by its own factor.
#[inline]
pub(crate) fn scale_each(values: &mut [f64], common: f64, factors: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for (value, factor) in values.iter_mut().zip(factors) {
                *value *= common * factor;
            }
        },
    );
}

/// The sum of `term` over `values`, in an order that vectorises.
#[inline(always)]
pub(crate) fn sum_of<T: Copy>(values: &[T], term: impl Fn(T) -> f64) -> f64 {
    const WIDTH: usize = 32;
    vectorised(
        #[inline(always)]
        || {
            let (chunks, rest) = values.as_chunks::<WIDTH>();
            let mut sums = [0.0; WIDTH];
            for chunk in chunks {
                for lane in 0..WIDTH {
                    sums[lane] += term(chunk[lane]);
                }
            }
            let (octets, rest) = rest.as_chunks::<8>();
            let mut folded: [f64; 8] = std::array::from_fn(|lane| {
                (sums[lane] + sums[lane + 8]) + (sums[lane + 16] + sums[lane + 24])
            });
            for octet in octets {
                for lane in 0..8 {
                    folded[lane] += term(octet[lane]);
                }
            }
            let [a, b, c, d, e, f, g, h] = folded;
            let mut total = ((a + e) + (c + g)) + ((b + f) + (d + h));
            for &value in rest {
                total += term(value);
            }
            total
        },
    )
}
