//! Queries rounded so that their products with 8-bit rows are exact in integers.

use rten_gemm::{GemmExecutor, PackedBMatrix};
use rten_tensor::NdTensorView;

use super::sketch::{ZERO_POINT, round_to_steps};
use crate::Result;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, norm};
use crate::search::block::Block;

/// With fewer queries than this, a matrix product spends its time on packing.
const LEAST_BATCH: usize = 4;

/// A vector as `step` times 16-bit integers.
pub(super) struct Fine {
    pub levels: Vec<i16>,
    pub step: f64,
    /// What the rows' zero point adds to each product with the levels.
    pub bias: i32,
}

impl Fine {
    /// Rounds `vector` in place.
    fn new(vector: &mut [f64]) -> Self {
        let most =
            (i32::MAX as usize / (usize::from(u8::MAX) * vector.len())).min(i16::MAX as usize);
        let mut levels = vec![0; vector.len()];
        let step = round_to_steps(vector, most as f64, &mut levels, |level| level as i16);
        let bias = ZERO_POINT * levels.iter().map(|&level| i32::from(level)).sum::<i32>();
        Self { levels, step, bias }
    }
}

/// Queries as a common centre plus 8-bit deviations, which keeps more digits where they are alike.
pub(super) struct Batch {
    pub centre: Fine,
    pub executor: GemmExecutor<u8, i8, i32>,
    pub deviations: PackedBMatrix<i8>,
    pub steps: Vec<f64>,
    pub biases: Vec<i32>,
}

pub(super) enum Form {
    Each(Vec<Fine>),
    Batch(Batch),
}

pub(super) struct RoundedQueries {
    pub form: Form,
    /// The squared length of each rounded query.
    pub squares: Vec<f64>,
    /// Its distance from the true one, and the allowance for its length.
    pub errors: Vec<f64>,
    /// The length of the true one.
    pub norms: Vec<f64>,
}

impl RoundedQueries {
    pub fn new(block: &Block, allowance: f64) -> Result<Self> {
        let count = block.queries.count();
        let all: Vec<usize> = (0..count).collect();
        let mut rounded = Matrix::default();
        Embedded::new(block.queries, &[]).gather(&all, &mut rounded)?;
        // The matrix product asks rayon for threads, which outside a pool would start the global one.
        let form = if count >= LEAST_BATCH && rayon::current_thread_index().is_some() {
            Form::Batch(round_batch(&mut rounded))
        } else {
            Form::Each((0..count).map(|row| Fine::new(rounded.row_mut(row))).collect())
        };
        let mut error = vec![0.0; rounded.columns()];
        let mut squares = Vec::with_capacity(count);
        let mut errors = Vec::with_capacity(count);
        let norms: Vec<f64> = block.squares.iter().map(|square| square.sqrt()).collect();
        for (row, length) in norms.iter().enumerate() {
            block.queries.load(row, rounded.row(row), &mut error);
            squares.push(dot(rounded.row(row), rounded.row(row)));
            errors.push(norm(&error) + allowance * length);
        }
        Ok(Self { form, squares, errors, norms })
    }

    pub fn count(&self) -> usize {
        self.squares.len()
    }
}

/// Rounds the rows of `queries` in place.
fn round_batch(queries: &mut Matrix) -> Batch {
    let (count, features) = (queries.rows(), queries.columns());
    let mut mean = vec![0.0; features];
    for row in 0..count {
        mean.iter_mut().zip(queries.row(row)).for_each(|(sum, entry)| *sum += entry / count as f64);
    }
    let centre = Fine::new(&mut mean);
    let executor = GemmExecutor::<u8, i8, i32>::new();
    // Without VNNI, two products are added in 16 bits, which holds only if one side has 7.
    let most = if executor.may_saturate() { 63.0 } else { 127.0 };
    let mut levels = vec![0_i8; count * features];
    let mut steps = Vec::with_capacity(count);
    let mut biases = Vec::with_capacity(count);
    for (row, levels) in levels.chunks_exact_mut(features).enumerate() {
        let query = queries.row_mut(row);
        query.iter_mut().zip(&mean).for_each(|(entry, mean)| *entry -= mean);
        steps.push(round_to_steps(query, most, levels, |level| level as i8));
        query.iter_mut().zip(&mean).for_each(|(entry, mean)| *entry += mean);
        biases.push(ZERO_POINT * levels.iter().map(|&level| i32::from(level)).sum::<i32>());
    }
    let deviations =
        executor.prepack_b(NdTensorView::from_data([count, features], &levels[..]).transposed());
    Batch { centre, executor, deviations, steps, biases }
}
