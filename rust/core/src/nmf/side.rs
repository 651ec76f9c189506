//! One factor of an NMF and its half-step.
//!
//! Both factors are stored with a component in each row, so the NNLS problems are the columns.
//! These are cut into panels, each with its own packed slice of the data.

use std::ops::{Range, RangeInclusive};

use faer::MatRef;
use ndarray::{ArrayView2, Axis};

use super::panel::{HalfStep, Panel};
use super::registers::Packed;
use crate::linalg::matrix::{Matrix, Real, multiply};
use crate::linalg::simd::{sum_of, vectorised};
use crate::{Result, Run};

/// The columns of a panel.
const PANEL: usize = 256;
/// Panels with fewer multiplications in a half-step are not worth another thread's waking.
const PARALLEL_WORK: usize = 1 << 25;
/// The sweeps of a half-step: one more for each time that the other side is this many ranks long.
const SWEEPS: RangeInclusive<usize> = 2..=8;
const LENGTH_PER_SWEEP: usize = 8;

pub(super) struct Side<T> {
    panels: Vec<Panel<T>>,
    /// The panels' extrapolated factors side by side, and its Gram matrix.
    factor: Matrix<T>,
    gram: Matrix<T>,
    data_entries: usize,
}

impl<T: Packed> Side<T> {
    /// The side whose factor has a column for each column of `data`, which is scaled by `unit`.
    /// It has no components until `set_factor`.
    pub fn new(data: ArrayView2<T>, unit: f64, run: &Run) -> Result<Self> {
        let panels =
            run.map(data.axis_chunks_iter(Axis(1), PANEL).enumerate(), |(index, slice)| {
                let (rows, width) = slice.dim();
                let mut data = Matrix::zeros(rows, width)?;
                data.view_mut().copy_from(crate::linalg::samples::as_mat(slice));
                for row in data.padded_rows_mut() {
                    vectorised(
                        #[inline(always)]
                        || {
                            for entry in row.iter_mut() {
                                *entry = T::from_double((*entry).into() * unit);
                            }
                        },
                    );
                }
                Ok(Panel::new(index * PANEL..index * PANEL + width, data))
            })?;
        let factor = Matrix::zeros(0, data.ncols())?;
        Ok(Self { panels, factor, gram: Matrix::default(), data_entries: data.len() })
    }

    pub fn factor(&self) -> &Matrix<T> {
        &self.factor
    }

    pub fn data_square(&self) -> f64 {
        let rows = self
            .panels
            .iter()
            .flat_map(|panel| (0..panel.data.rows()).map(|row| panel.data.row(row)));
        rows.map(|row| sum_of(row, |entry| entry.into() * entry.into())).sum()
    }

    fn each_panel<U: Send>(
        &mut self,
        rank: usize,
        run: &Run,
        work: impl Fn(&mut Panel<T>) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        run.check()?;
        if self.data_entries * rank >= PARALLEL_WORK {
            run.map(&mut self.panels, work)
        } else {
            self.panels.iter_mut().map(work).collect()
        }
    }

    /// `left` times the data.
    pub fn times(&mut self, left: MatRef<T>, run: &Run) -> Result<Matrix<T>> {
        let parts = self.each_panel(left.nrows(), run, |panel| {
            let mut part = Matrix::default();
            part.set_products(left, panel.data.view().transpose())?;
            Ok(part)
        })?;
        let mut whole = Matrix::zeros(left.nrows(), self.factor.columns())?;
        for (panel, part) in self.panels.iter().zip(&parts) {
            copy_columns(part, &mut whole, panel.columns.clone());
        }
        Ok(whole)
    }

    /// Starts afresh from `factor`, whose rank may be a new one.
    pub fn set_factor(&mut self, factor: &Matrix<T>) -> Result<()> {
        let rank = factor.rows();
        self.factor.reshape(rank, factor.columns())?;
        self.gram.reshape(rank, rank)?;
        for panel in &mut self.panels {
            panel.set_rank(rank)?;
            panel
                .solution
                .view_mut()
                .copy_from(factor.view().subcols(panel.columns.start, panel.columns.len()));
        }
        self.restart();
        Ok(())
    }

    /// Takes back the extrapolation.
    pub fn restart(&mut self) {
        for panel in &mut self.panels {
            panel.ahead.view_mut().copy_from(panel.solution.view());
            copy_columns(&panel.ahead, &mut self.factor, panel.columns.clone());
        }
        multiply(self.gram.view_mut(), self.factor.view(), self.factor.view().transpose());
    }

    /// The half-step. If it `measures_error`, it returns the squared error before extrapolation,
    /// less the data's square.
    pub fn update(
        &mut self,
        other: &Self,
        momentum: f64,
        measures_error: bool,
        run: &Run,
    ) -> Result<f64> {
        // Sweeps are cheap beside the product when the other side is long beside the rank.
        let extra_sweeps = other.factor.columns() / (LENGTH_PER_SWEEP * self.gram.rows());
        let step = HalfStep {
            gram: &other.gram,
            sweeps: (SWEEPS.start() + extra_sweeps).min(*SWEEPS.end()),
            momentum: T::from_double(momentum),
            measures_error,
        };
        let errors = self.each_panel(self.gram.rows(), run, |panel| {
            multiply(panel.products.view_mut(), other.factor.view(), panel.data.view());
            let error = panel.sweep(&step);
            panel.gram.set_products(panel.ahead.view(), panel.ahead.view())?;
            Ok(error)
        })?;
        self.gram.padded_rows_mut().for_each(|row| row.fill(T::default()));
        for panel in &self.panels {
            copy_columns(&panel.ahead, &mut self.factor, panel.columns.clone());
            for (row, sums) in self.gram.padded_rows_mut().enumerate() {
                sums.iter_mut().zip(panel.gram.row(row)).for_each(|(sum, &part)| *sum += part);
            }
        }
        Ok(errors.iter().sum())
    }
}

fn copy_columns<T: Real>(part: &Matrix<T>, whole: &mut Matrix<T>, columns: Range<usize>) {
    (0..part.rows())
        .for_each(|row| whole.row_mut(row)[columns.clone()].copy_from_slice(part.row(row)));
}
