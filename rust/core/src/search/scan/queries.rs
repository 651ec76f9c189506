//! Queries rounded so that their products with 8-bit rows are exact in integers.
//!
//! A rounded query is a 16-bit centre, which its group shares, plus an 8-bit deviation. A query
//! that is alone in its group is all centre.

use std::ops::Range;

use rten_gemm::{GemmExecutor, PackedBMatrix};
use rten_tensor::NdTensorView;

use super::rounding::{bias_of, round_to_steps};
use crate::Result;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, dot, norm};
use crate::search::block::Block;

/// The queries that the widest kernel of the matrix product takes at once.
const PANEL: usize = 32;
/// The queries that share a centre, and that one thread scans together.
const GROUP: usize = 8 * PANEL;
/// A centre costs a pass over the sketch. It pays if it has this share of the queries' squares.
const CENTRE_SHARE: f64 = 0.25;

pub(super) type Executor = GemmExecutor<u8, i8, i32>;

/// A vector as `step` times 16-bit integers.
pub(super) struct Fine {
    pub levels: Vec<i16>,
    pub step: f64,
    pub bias: i32,
}

impl Fine {
    /// Rounds `vector` in place.
    fn new(vector: &mut [f64]) -> Self {
        let most =
            (i32::MAX as usize / (usize::from(u8::MAX) * vector.len())).min(i16::MAX as usize);
        let mut levels = vec![0; vector.len()];
        let step = round_to_steps(vector, most as f64, &mut levels, |level| level as i16);
        Self { bias: bias_of(&levels), levels, step }
    }
}

/// Up to `N` neighbouring queries. The other lanes are zero.
pub(super) struct Panel<const N: usize> {
    pub queries: Range<usize>,
    pub deviations: Option<(Executor, PackedBMatrix<i8>)>,
    pub steps: [f64; N],
    pub biases: [i32; N],
    pub deviation_squares: [f64; N],
    /// The squared length of each rounded query.
    pub squares: [f64; N],
    /// Its distance from the true one, and the allowance for its length.
    pub errors: [f64; N],
    /// The length of the true one.
    pub norms: [f64; N],
}

impl<const N: usize> Panel<N> {
    fn new(queries: Range<usize>) -> Self {
        Self {
            queries,
            deviations: None,
            steps: [0.0; N],
            biases: [0; N],
            deviation_squares: [0.0; N],
            squares: [0.0; N],
            errors: [0.0; N],
            norms: [0.0; N],
        }
    }
}

pub(super) struct Group<const N: usize> {
    /// None for the origin.
    pub centre: Option<Fine>,
    pub panels: Vec<Panel<N>>,
}

pub(super) enum Form {
    Each(Vec<Group<1>>),
    Batches(Vec<Group<PANEL>>),
}

pub(super) struct RoundedQueries {
    pub form: Form,
    /// The length of the longest, or 1 if all are zero.
    pub longest: f64,
}

impl RoundedQueries {
    pub fn new(block: &Block, is_batched: bool, allowance: f64) -> Result<Self> {
        let count = block.queries.count();
        let mut rounder = Rounder::new(block, allowance)?;
        let form = if is_batched {
            let firsts = (0..count).step_by(GROUP);
            let groups = firsts.map(|first| rounder.batch(first..count.min(first + GROUP)));
            Form::Batches(groups.collect::<Result<_>>()?)
        } else {
            Form::Each((0..count).map(|query| rounder.alone(query)).collect())
        };
        let longest = block.squares.iter().copied().fold(0.0, f64::max).sqrt();
        Ok(Self { form, longest: if longest > 0.0 { longest } else { 1.0 } })
    }
}

struct Rounder<'a> {
    block: &'a Block<'a>,
    allowance: f64,
    /// The query that is being rounded, as the one row.
    rounded: Matrix,
    error: Vec<f64>,
}

impl<'a> Rounder<'a> {
    fn new(block: &'a Block<'a>, allowance: f64) -> Result<Self> {
        let features = block.queries.features();
        let rounded = Matrix::zeros(1, features)?;
        Ok(Self { block, allowance, rounded, error: vec![0.0; features] })
    }

    fn alone(&mut self, query: usize) -> Group<1> {
        self.block.queries.load(query, &[], self.rounded.row_mut(0));
        let centre = Some(Fine::new(self.rounded.row_mut(0)));
        let mut panel = Panel::new(query..query + 1);
        self.measure(&mut panel, 0);
        Group { centre, panels: vec![panel] }
    }

    fn batch(&mut self, queries: Range<usize>) -> Result<Group<PANEL>> {
        let count = queries.len();
        let mut mean = Matrix::zeros(1, self.error.len())?;
        for query in queries.clone() {
            self.block.queries.load(query, &[], self.rounded.row_mut(0));
            add_scaled(mean.padded_mut(0), 1.0 / count as f64, self.rounded.padded(0));
        }
        let mean_square = self.block.squares[queries.clone()].iter().sum::<f64>() / count as f64;
        let is_centred = dot(mean.row(0), mean.row(0)) > CENTRE_SHARE * mean_square;
        let centre = is_centred.then(|| Fine::new(mean.row_mut(0)));
        if !is_centred {
            mean.row_mut(0).fill(0.0);
        }
        let firsts = queries.clone().step_by(PANEL);
        let panels = firsts.map(|first| self.panel(first..queries.end.min(first + PANEL), &mean));
        Ok(Group { centre, panels: panels.collect() })
    }

    fn panel(&mut self, queries: Range<usize>, centre: &Matrix) -> Panel<PANEL> {
        let features = centre.columns();
        let executor = Executor::new();
        // Without VNNI, two products are added in 16 bits, which holds only if one side has 7.
        let most = if executor.may_saturate() { 63.0 } else { 127.0 };
        let mut panel = Panel::new(queries.clone());
        let mut all_levels = vec![0_i8; PANEL * features];
        for (lane, query) in queries.enumerate() {
            let levels = &mut all_levels[lane * features..][..features];
            let deviation = self.rounded.row_mut(0);
            self.block.queries.load(query, centre.row(0), deviation);
            panel.steps[lane] = round_to_steps(deviation, most, levels, |level| level as i8);
            panel.biases[lane] = bias_of(levels);
            panel.deviation_squares[lane] = dot(deviation, deviation);
            add_scaled(self.rounded.padded_mut(0), 1.0, centre.padded(0));
            self.measure(&mut panel, lane);
        }
        let levels = NdTensorView::from_data([PANEL, features], &all_levels[..]);
        let packed = executor.prepack_b(levels.transposed());
        panel.deviations = Some((executor, packed));
        panel
    }

    /// Notes the lengths of the query that has just been rounded.
    fn measure<const N: usize>(&mut self, panel: &mut Panel<N>, lane: usize) {
        let query = panel.queries.start + lane;
        let rounded = self.rounded.row(0);
        self.block.queries.load(query, rounded, &mut self.error);
        panel.squares[lane] = dot(rounded, rounded);
        panel.norms[lane] = self.block.squares[query].sqrt();
        panel.errors[lane] = norm(&self.error) + self.allowance * panel.norms[lane];
    }
}
