//! Samples as a solver sees them: centred and perhaps lifted, a panel at a time, never copied whole.

use std::ops::Range;

use faer::MatRef;
use smallvec::SmallVec;

use crate::linalg::direct;
use crate::linalg::matrix::{LANES, Matrix, lower_gram, multiply};
use crate::linalg::simd::{add_scaled_unpadded, dot, scale, sum_of, vectorised};
use crate::run::blocks;
use crate::{Result, Run, Samples};

/// The entries of a converted panel, which should stay in the second-level cache.
const PANEL_ENTRIES: usize = 1 << 16;
/// Fewer rows than this make a matrix product slow, and many more make it pack the other side too.
const LEAST_PANEL_ROWS: usize = 96;
/// The entries read between two looks at the cancellation flag.
const PRODUCT_BUDGET: usize = 1 << 24;
/// The rows of one tile of a Gram matrix.
const GRAM_TILE: usize = 384;
/// Up to this many directions are multiplied by a few samples at a time.
const FEW_DIRECTIONS: usize = 2;
/// Up to this many directions are multiplied by float32 samples as they lie.
const DIRECT_DIRECTIONS: usize = 32;
/// With fewer features than this, summing up the lanes of each product takes most of its time.
const LEAST_DIRECT_FEATURES: usize = 32;

/// The coordinates appended to a centred sample `x`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lift {
    None,
    /// `|x|₁`, for PCCR.
    Norm,
    /// `|x₁|, …, |x_d|`, for EPCCR.
    Moduli,
}

#[derive(Clone, Copy)]
pub(crate) struct Embedded<'a> {
    pub samples: Samples<'a>,
    /// Empty for the origin.
    pub centre: &'a [f64],
    pub lift: Lift,
    /// The point `v` whose moduli `|x − v| − |v|` are taken, if the samples are not centred on it.
    /// Otherwise empty.
    pub vertex: &'a [f64],
}

impl<'a> Embedded<'a> {
    pub fn new(samples: Samples<'a>, centre: &'a [f64]) -> Self {
        Self { samples, centre, lift: Lift::None, vertex: &[] }
    }

    pub fn count(&self) -> usize {
        self.samples.count()
    }

    pub fn dimension(&self) -> usize {
        let features = self.samples.features();
        match self.lift {
            Lift::None => features,
            Lift::Norm => features + 1,
            Lift::Moduli => 2 * features,
        }
    }

    /// Writes sample `row` to the start of `out`.
    pub fn load(&self, row: usize, out: &mut [f64]) {
        self.samples.load(row, self.centre, out);
        self.append_lift(out);
    }

    /// Makes `out` the samples `rows`.
    pub fn gather(&self, rows: &[usize], out: &mut Matrix) -> Result<()> {
        out.reshape(rows.len(), self.dimension())?;
        self.gather_into(rows, out);
        Ok(())
    }

    /// Writes the samples `rows` to the first rows of `out`.
    pub fn gather_into(&self, rows: &[usize], out: &mut Matrix) {
        self.samples.gather(rows, self.centre, out);
        if self.lift != Lift::None {
            for slot in 0..rows.len() {
                self.append_lift(out.row_mut(slot));
            }
        }
    }

    fn append_lift(&self, vector: &mut [f64]) {
        let (centred, lifted) = vector.split_at_mut(self.samples.features());
        let moduli = centred.iter().zip(self.vertex).map(|(&x, &v)| shifted_modulus(x, v));
        match self.lift {
            Lift::None => {}
            Lift::Norm if !self.vertex.is_empty() => lifted[0] = moduli.sum(),
            Lift::Moduli if !self.vertex.is_empty() => {
                for (out, modulus) in lifted.iter_mut().zip(moduli) {
                    *out = modulus;
                }
            }
            Lift::Norm => lifted[0] = sum_of(centred, f64::abs),
            Lift::Moduli => vectorised(
                #[inline(always)]
                || {
                    for (out, value) in lifted.iter_mut().zip(&*centred) {
                        *out = value.abs();
                    }
                },
            ),
        }
    }

    /// Whether the samples are neither centred nor lifted.
    fn is_as_given(&self) -> bool {
        self.centre.is_empty() && self.lift == Lift::None
    }

    fn in_place(&self) -> Option<MatRef<'a, f64>> {
        self.samples.in_place().filter(|_| self.is_as_given())
    }

    /// The samples `rows`, where they lie if possible and otherwise in `scratch`.
    pub fn panel<'b>(
        &'b self,
        rows: Range<usize>,
        scratch: &'b mut Matrix,
    ) -> Result<MatRef<'b, f64>> {
        if let Some(all) = self.in_place() {
            return Ok(all.subrows(rows.start, rows.len()));
        }
        let rows: SmallVec<[usize; LANES]> = rows.collect();
        self.gather(&rows, scratch)?;
        Ok(scratch.view())
    }

    /// The same for ascending `rows` that may have gaps.
    pub fn chosen<'b>(
        &'b self,
        rows: &[usize],
        scratch: &'b mut Matrix,
    ) -> Result<MatRef<'b, f64>> {
        match rows {
            [first, .., last] if last - first >= rows.len() => {
                self.gather(rows, scratch)?;
                Ok(scratch.view())
            }
            _ => self.panel(rows[0]..rows[0] + rows.len(), scratch),
        }
    }

    /// How many samples can be read between two looks at the cancellation flag.
    fn budget_rows(&self) -> usize {
        PRODUCT_BUDGET / self.dimension().max(1)
    }

    /// How many samples to multiply by this many directions at a time.
    fn panel_rows(&self, directions: usize) -> usize {
        let is_few = directions <= FEW_DIRECTIONS;
        match self.in_place() {
            Some(_) if is_few => self.budget_rows(),
            Some(_) => LEAST_PANEL_ROWS,
            None if is_few => LANES,
            None => (PANEL_ENTRIES / self.dimension().max(1)).max(LEAST_PANEL_ROWS),
        }
    }

    /// Makes `out` the inner product of each row of `directions` with each sample.
    pub fn products(&self, directions: MatRef<f64>, out: &mut Matrix, run: &Run) -> Result<()> {
        out.reshape(directions.nrows(), self.count())?;
        if let Some(directions) = directions.try_as_row_major()
            && self.suits_direct_products(directions.nrows())
        {
            let directions: SmallVec<[&[f64]; LANES]> =
                (0..directions.nrows()).map(|slot| directions.row(slot).as_slice()).collect();
            for rows in blocks(self.count(), self.budget_rows()) {
                run.check()?;
                self.samples.products(rows, &directions, out);
            }
            return Ok(());
        }
        let mut scratch = Matrix::default();
        for rows in blocks(self.count(), self.panel_rows(directions.nrows())) {
            run.check()?;
            let target = out.view_mut().subcols_mut(rows.start, rows.len());
            multiply(target, directions, self.panel(rows, &mut scratch)?.transpose());
        }
        Ok(())
    }

    /// Whether to multiply float32 samples as they are read, which needs no converted panel.
    fn suits_direct_products(&self, directions: usize) -> bool {
        matches!(self.samples, Samples::F32(_))
            && self.is_as_given()
            && self.samples.has_contiguous_rows()
            && self.dimension() >= LEAST_DIRECT_FEATURES
            && directions <= DIRECT_DIRECTIONS
    }

    /// The Gram matrix, a tile at a time.
    pub fn gram(&self, run: &Run) -> Result<Matrix> {
        let mut gram = Matrix::zeros(self.count(), self.count())?;
        if self.count() <= DIRECT_DIRECTIONS && self.dimension() >= LEAST_DIRECT_FEATURES {
            let mut scratch = Matrix::default();
            if let Some(rows) = self.panel(0..self.count(), &mut scratch)?.try_as_row_major() {
                let rows: Vec<_> = (0..self.count()).map(|row| rows.row(row).as_slice()).collect();
                direct::gram(&rows, &mut gram);
                return Ok(gram);
            }
        }
        let mut rest = gram.view_mut();
        let mut strips = Vec::new();
        for rows in blocks(self.count(), GRAM_TILE) {
            let (strip, below) = rest.split_at_row_mut(rows.len());
            strips.push((rows, strip));
            rest = below;
        }
        run.map(strips, |(rows, mut strip)| {
            let mut own_scratch = Matrix::default();
            let mut scratch = Matrix::default();
            let own = self.panel(rows.clone(), &mut own_scratch)?;
            for columns in blocks(rows.start, GRAM_TILE) {
                run.check()?;
                let tile = strip.as_mut().subcols_mut(columns.start, columns.len());
                multiply(tile, own, self.panel(columns, &mut scratch)?.transpose());
            }
            lower_gram(strip.subcols_mut(rows.start, rows.len()), own);
            Ok(())
        })?;
        gram.mirror_lower();
        Ok(gram)
    }

    /// The squared length of each sample.
    pub fn squared_lengths(&self, run: &Run) -> Result<Vec<f64>> {
        let mut squares = Vec::with_capacity(self.count());
        if self.is_as_given() {
            for rows in blocks(self.count(), self.budget_rows()) {
                run.check()?;
                squares.append(&mut self.samples.slice(rows).squared_lengths());
            }
        } else {
            self.for_each(run, |_, sample| squares.push(dot(sample, sample)))?;
        }
        Ok(squares)
    }

    pub fn mean(&self, run: &Run) -> Result<Vec<f64>> {
        let mut sum = vec![0.0; self.dimension()];
        if self.is_as_given() && self.dimension() > 1 && self.samples.has_contiguous_rows() {
            for rows in blocks(self.count(), self.budget_rows()) {
                run.check()?;
                self.samples.add_rows(rows, &mut sum);
            }
        } else {
            self.for_each(run, |_, sample| add_scaled_unpadded(&mut sum, 1.0, sample))?;
        }
        scale(&mut sum, 1.0 / self.count() as f64);
        Ok(sum)
    }

    /// Visits each sample, padded.
    pub fn for_each(&self, run: &Run, mut visit: impl FnMut(usize, &[f64])) -> Result<()> {
        let mut scratch = Matrix::default();
        let mut indices = Vec::new();
        for rows in blocks(self.count(), LANES) {
            run.check()?;
            indices.clear();
            indices.extend(rows);
            self.gather(&indices, &mut scratch)?;
            for (slot, &row) in indices.iter().enumerate() {
                visit(row, scratch.padded(slot));
            }
        }
        Ok(())
    }
}

/// A bound on `|M v|` for unit vectors `v`. By Gershgorin's theorem, no eigenvalue of `M Mᵀ` is
/// above the largest absolute sum of a row.
pub(crate) fn largest_gain(matrix: &Matrix, run: &Run) -> Result<f64> {
    if matrix.rows() == 0 {
        return Ok(0.0);
    }
    let gram = Embedded::new(Samples::F64(matrix.array_view()), &[]).gram(run)?;
    let row_sums = (0..gram.rows()).map(|row| sum_of(gram.row(row), f64::abs));
    Ok(row_sums.fold(0.0, f64::max).sqrt())
}

/// `|x − v| − |v|`, with all the digits of `x` however large `v` is.
fn shifted_modulus(x: f64, v: f64) -> f64 {
    f64::max(x - 2.0 * v.max(0.0), 2.0 * v.min(0.0) - x)
}
