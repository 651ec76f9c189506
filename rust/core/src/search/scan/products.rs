//! The inner products of rounded queries with the rows of a sketch, a tile of rows at a time.

use std::ops::Range;

use rten_gemm::{GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

use super::queries::{Batch, Fine, Form, RoundedQueries};
use super::sketch::Sketch;
use crate::{Error, Result};

/// The products of this many rows stay in the second-level cache.
const TILE_ROWS: usize = 192;

#[derive(Default)]
pub(super) struct Products {
    /// The rows whose products with a batch's deviations are in `levels`.
    tile: Range<usize>,
    levels: Vec<i32>,
}

impl Products {
    /// Begins another sketch. Its rows are then asked for in order.
    pub fn start(&mut self) {
        self.tile = 0..0;
    }

    /// Replaces each query's entry of `out` by `fold` of it and the query's product with `row`.
    #[inline(always)]
    pub fn for_row(
        &mut self,
        sketch: &Sketch,
        row: usize,
        queries: &RoundedQueries,
        out: &mut [f64],
        fold: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        // These rows have no offset, so any finite multiples serve.
        self.for_offset_row(sketch, row, queries, &queries.squares, out, fold)
    }

    /// The same, with each query less its multiple of the anchor of the row's class.
    #[inline(always)]
    pub fn for_offset_row(
        &mut self,
        sketch: &Sketch,
        row: usize,
        queries: &RoundedQueries,
        multiples: &[f64],
        out: &mut [f64],
        fold: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        let step = sketch.steps[row];
        let on_anchor = sketch.anchor_products[row];
        match &queries.form {
            Form::Each(each) => {
                for ((out, query), multiple) in out.iter_mut().zip(each).zip(multiples) {
                    *out =
                        fold(*out, step * product(query, sketch.row(row)) - multiple * on_anchor);
                }
            }
            Form::Batch(batch) => {
                if !self.tile.contains(&row) {
                    self.multiply(sketch, row..(row + TILE_ROWS).min(sketch.rows()), batch)?;
                }
                let count = out.len();
                let on_centre = product(&batch.centre, sketch.row(row));
                let levels = &self.levels[(row - self.tile.start) * count..][..count];
                let (steps, biases) = (&batch.steps[..count], &batch.biases[..count]);
                let multiples = &multiples[..count];
                for query in 0..count {
                    let deviation = steps[query] * f64::from(levels[query] - biases[query]);
                    out[query] = fold(
                        out[query],
                        step * (on_centre + deviation) - multiples[query] * on_anchor,
                    );
                }
            }
        }
        Ok(())
    }

    fn multiply(&mut self, sketch: &Sketch, tile: Range<usize>, batch: &Batch) -> Result<()> {
        let rows =
            NdTensorView::from_data([tile.len(), sketch.features], sketch.levels_of(tile.clone()));
        let size = tile.len() * batch.steps.len();
        self.levels.resize(size.max(self.levels.len()), 0);
        self.tile = tile;
        let (left, right) = (GemmInputA::Unpacked(rows), GemmInputB::Packed(&batch.deviations));
        batch
            .executor
            .gemm(&mut self.levels[..size], left, right, GemmOptions::default())
            .map_err(|error| Error::Solver(format!("the 8-bit product failed: {error}")))
    }
}

/// The product of a vector with the signed levels of a row.
#[inline(always)]
fn product(vector: &Fine, row: &[u8]) -> f64 {
    let mut sum = 0_i32;
    for (&level, &entry) in vector.levels.iter().zip(row) {
        sum = sum.wrapping_add(i32::from(level) * i32::from(entry));
    }
    vector.step * f64::from(sum - vector.bias)
}
