//! The inner products of rounded queries with the rows of a sketch.

use std::ops::Range;

use rten_gemm::{GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

use super::queries::{Fine, Panel};
use super::sketch::Sketch;
use crate::linalg::matrix::LINE_BYTES;
use crate::linalg::simd::vectorised;
use crate::{Error, Result};

/// One thread's buffers, each with an entry for every row of a sketch.
#[derive(Default)]
pub(in crate::search) struct Products {
    on_centre: f64,
    centre_levels: Vec<i32>,
    steps: Vec<f32>,
    shifts: Vec<f32>,
    levels: Vec<i32>,
}

/// The rows of a sketch, as a panel of queries sees them.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, const N: usize> {
    /// The product of the queries' centre with the sketch's.
    pub on_centre: f64,
    /// The integer product with each query's deviation.
    pub levels: &'a [[i32; N]],
    pub steps: &'a [f32],
    /// The product with the queries' centre. A hull has its `anchor_products` taken off already,
    /// in float64, since both may be far larger than their difference.
    pub shifts: &'a [f32],
    pub anchor_products: &'a [f64],
}

impl Products {
    /// Begins a group of queries, for which only `rows` will be read. Lengths are in this `unit`.
    pub(super) fn set_centre(
        &mut self,
        sketch: &Sketch,
        rows: Range<usize>,
        centre: Option<&Fine>,
        unit: f64,
    ) {
        self.centre_levels.resize(rows.len(), 0);
        self.steps.resize(sketch.rows(), 0.0);
        self.shifts.resize(sketch.rows(), 0.0);
        let mut centre_step = 0.0;
        self.on_centre = 0.0;
        if let Some(centre) = centre {
            let mut level = [0];
            multiply_rows(centre, sketch.levels_of(0..1), &mut level);
            multiply_rows(centre, sketch.levels_of(rows.clone()), &mut self.centre_levels);
            centre_step = centre.step;
            self.on_centre = centre.step * sketch.steps[0] * f64::from(level[0]);
        }

        let scale = 1.0 / unit;
        let anchor_share = if sketch.is_cone { 0.0 } else { 1.0 };
        let steps = &sketch.steps[rows.clone()];
        let anchor_products = &sketch.anchor_products[rows.clone()];
        let levels = &self.centre_levels[..rows.len()];
        let short_steps = &mut self.steps[rows.clone()];
        let shifts = &mut self.shifts[rows];
        vectorised(
            #[inline(always)]
            || {
                for row in 0..shifts.len() {
                    let product = centre_step * steps[row] * f64::from(levels[row]);
                    shifts[row] = ((product - anchor_share * anchor_products[row]) * scale) as f32;
                    short_steps[row] = steps[row] as f32;
                }
            },
        );
    }

    /// Multiplies the sketch by the deviations of one panel of the present group.
    pub(super) fn with_panel<'a, const N: usize>(
        &'a mut self,
        sketch: &'a Sketch,
        panel: &Panel<N>,
    ) -> Result<Rows<'a, N>> {
        let size = sketch.rows() * N;
        self.levels.resize(self.levels.len().max(size + LINE_BYTES), 0);
        let start = self.levels.as_ptr().align_offset(LINE_BYTES);
        let levels = &mut self.levels[start..start + size];
        // A panel with no deviations has steps of zero, so any levels serve.
        if let Some((executor, deviations)) = &panel.deviations {
            let packed = sketch.packed.get_or_init(|| {
                let shape = [sketch.rows(), sketch.features];
                executor.prepack_a(NdTensorView::from_data(shape, sketch.levels_of(0..shape[0])))
            });
            let left = GemmInputA::Packed(packed);
            let right = GemmInputB::Packed(deviations);
            executor
                .gemm(levels, left, right, GemmOptions::default())
                .map_err(|error| Error::Solver(format!("the 8-bit product failed: {error}")))?;
        }
        Ok(Rows {
            on_centre: self.on_centre,
            levels: levels.as_chunks().0,
            steps: &self.steps,
            shifts: &self.shifts,
            anchor_products: &sketch.anchor_products,
        })
    }
}

/// Writes the product of the vector's levels with the signed levels of each of `rows`.
fn multiply_rows(vector: &Fine, rows: &[u8], out: &mut [i32]) {
    let pairs = out.iter_mut().zip(rows.chunks_exact(vector.levels.len()));
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V4::try_new() {
        return simd.vectorize(
            #[inline(always)]
            || {
                for (out, row) in pairs {
                    *out = wide_product(simd, &vector.levels, row) - vector.bias;
                }
            },
        );
    }
    vectorised(
        #[inline(always)]
        || {
            for (out, row) in pairs {
                *out = product(&vector.levels, row) - vector.bias;
            }
        },
    );
}

#[inline(always)]
fn product(levels: &[i16], row: &[u8]) -> i32 {
    let mut sum = 0_i32;
    for (&level, &entry) in levels.iter().zip(row) {
        sum = sum.wrapping_add(i32::from(level) * i32::from(entry));
    }
    sum
}

/// The same in whole AVX-512 registers, of which the compiler would fill only half.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn wide_product(simd: pulp::x86::V4, levels: &[i16], row: &[u8]) -> i32 {
    let (levels, last_levels) = levels.as_chunks::<32>();
    let (entries, last_entries) = row.as_chunks::<32>();
    let mut sums = simd.avx512f._mm512_setzero_si512();
    for (&levels, &entries) in levels.iter().zip(entries) {
        let entries = simd.avx512bw._mm512_cvtepu8_epi16(pulp::cast(entries));
        let pairs = simd.avx512bw._mm512_madd_epi16(pulp::cast(levels), entries);
        sums = simd.avx512f._mm512_add_epi32(sums, pairs);
    }
    simd.avx512f._mm512_reduce_add_epi32(sums) + product(last_levels, last_entries)
}
