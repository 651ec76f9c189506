//! The inner products of rounded queries with the rows of a sketch, a tile of rows at a time.

use std::ops::Range;

use rten_gemm::{GemmInputA, GemmInputB, GemmOptions, PackedAMatrix};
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

    /// Adds to each query's entry of `out` its product with `row`, which is a centre or an anchor.
    #[inline(always)]
    pub fn add_row(
        &mut self,
        sketch: &Sketch,
        row: usize,
        queries: &RoundedQueries,
        out: &mut [f64],
    ) -> Result<()> {
        // These rows have no offset, so any finite multiples serve.
        self.fold_rows(sketch, row..row + 1, queries, &queries.squares, out, |sum, p| sum + p)
    }

    /// Folds into each query's entry of `out` the product of each of `rows` with the query less its
    /// multiple of the anchor of their class.
    #[inline(always)]
    pub fn fold_rows(
        &mut self,
        sketch: &Sketch,
        rows: Range<usize>,
        queries: &RoundedQueries,
        multiples: &[f64],
        out: &mut [f64],
        fold: impl Fn(f64, f64) -> f64,
    ) -> Result<()> {
        let factors = sketch.steps[rows.clone()].iter().zip(&sketch.anchor_products[rows.clone()]);
        let terms = sketch.levels_of(rows.clone()).chunks_exact(sketch.features).zip(factors);
        let batch = match &queries.form {
            Form::Batch(batch) => batch,
            Form::Each(each) => {
                for ((out, query), multiple) in out.iter_mut().zip(each).zip(multiples) {
                    let mut folded = *out;
                    for (levels, (step, on_anchor)) in terms.clone() {
                        folded = fold(folded, step * product(query, levels) - multiple * on_anchor);
                    }
                    *out = folded;
                }
                return Ok(());
            }
        };
        let count = out.len();
        let (steps, biases) = (&batch.steps[..count], &batch.biases[..count]);
        let multiples = &multiples[..count];
        for (row, (row_levels, (&step, &on_anchor))) in rows.zip(terms) {
            if !self.tile.contains(&row) {
                self.multiply(sketch, row / TILE_ROWS, batch)?;
            }
            let on_centre = product(&batch.centre, row_levels);
            let levels = &self.levels[(row - self.tile.start) * count..][..count];
            for query in 0..count {
                let deviation = steps[query] * f64::from(levels[query] - biases[query]);
                out[query] =
                    fold(out[query], step * (on_centre + deviation) - multiples[query] * on_anchor);
            }
        }
        Ok(())
    }

    fn multiply(&mut self, sketch: &Sketch, tile: usize, batch: &Batch) -> Result<()> {
        let tiles = sketch.packed_tiles.get_or_init(|| pack(sketch, batch));
        self.tile = tile * TILE_ROWS..sketch.rows().min((tile + 1) * TILE_ROWS);
        let size = self.tile.len() * batch.steps.len();
        self.levels.resize(size.max(self.levels.len()), 0);
        let (left, right) =
            (GemmInputA::Packed(&tiles[tile]), GemmInputB::Packed(&batch.deviations));
        batch
            .executor
            .gemm(&mut self.levels[..size], left, right, GemmOptions::default())
            .map_err(|error| Error::Solver(format!("the 8-bit product failed: {error}")))
    }
}

fn pack(sketch: &Sketch, batch: &Batch) -> Vec<PackedAMatrix<u8>> {
    let tiles = sketch.levels_of(0..sketch.rows()).chunks(TILE_ROWS * sketch.features);
    let shape = |levels: &[u8]| [levels.len() / sketch.features, sketch.features];
    tiles
        .map(|levels| batch.executor.prepack_a(NdTensorView::from_data(shape(levels), levels)))
        .collect()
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
