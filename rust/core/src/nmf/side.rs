//! One factor of an NMF and its half-step.
//!
//! Both factors are stored with a component in each row, so the NNLS problems are the columns and
//! SIMD runs across them. The columns are cut into panels, each with its own packed slice of the data.

use std::ops::{Range, RangeInclusive};

use faer::MatRef;
use ndarray::{ArrayView2, Axis};
use pulp::{Arch, Simd};

use crate::linalg::matrix::{Matrix, Real, multiply};
use crate::linalg::simd::{sum_of, vectorised};
use crate::{Result, Run};

/// The columns of a panel, and of a tile that stays in registers through a sweep.
const PANEL: usize = 256;
const TILE: usize = 64;
/// Rows are padded to a multiple of this in both float types.
const NARROW_TILE: usize = 8;
/// Panels with fewer multiplications in a half-step are not worth another thread's waking.
const PARALLEL_WORK: usize = 1 << 25;
/// The sweeps of a half-step: one more for each time that the other side is this many ranks long.
const SWEEPS: RangeInclusive<usize> = 2..=8;
const LENGTH_PER_SWEEP: usize = 8;

#[derive(Clone, Copy)]
struct Plan<T> {
    sweeps: usize,
    momentum: T,
    measures: bool,
}

struct Panel<T> {
    columns: Range<usize>,
    data: Matrix<T>,
    /// The right sides: the other factor times `data`.
    products: Matrix<T>,
    /// The last solution, and that carried along its change.
    solution: Matrix<T>,
    ahead: Matrix<T>,
    gram: Matrix<T>,
}

pub(super) struct Side<T> {
    panels: Vec<Panel<T>>,
    /// The panels' extrapolated factors side by side, and its Gram matrix.
    factor: Matrix<T>,
    gram: Matrix<T>,
    data_entries: usize,
}

impl<T: Real> Side<T> {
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
                Ok(Panel {
                    columns: index * PANEL..index * PANEL + width,
                    data,
                    products: Matrix::default(),
                    solution: Matrix::default(),
                    ahead: Matrix::default(),
                    gram: Matrix::default(),
                })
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
            for part in [&mut panel.products, &mut panel.solution, &mut panel.ahead] {
                part.reshape(rank, panel.columns.len())?;
            }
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

    /// The half-step. If it `measures`, it returns the squared error before
    /// extrapolation, less the data's square.
    pub fn update(
        &mut self,
        other: &Self,
        momentum: f64,
        measures: bool,
        run: &Run,
    ) -> Result<f64> {
        // Sweeps are cheap beside the product when the other side is long beside the rank.
        let sweeps = (SWEEPS.start()
            + other.factor.columns() / (LENGTH_PER_SWEEP * self.gram.rows()))
        .min(*SWEEPS.end());
        let plan = Plan { sweeps, momentum: T::from_double(momentum), measures };
        let errors = self.each_panel(self.gram.rows(), run, |panel| {
            multiply(panel.products.view_mut(), other.factor.view(), panel.data.view());
            let error = descend(panel, &other.gram, plan);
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

#[pulp::with_simd(descend = Arch::new())]
#[inline(always)]
fn descend_with<S: Simd, T: Real>(
    _simd: S,
    panel: &mut Panel<T>,
    gram: &Matrix<T>,
    plan: Plan<T>,
) -> f64 {
    let (done, wide) = descend_tiles::<S, T, TILE>(panel, 0, gram, plan);
    let (done, half) = descend_tiles::<S, T, { 2 * NARROW_TILE }>(panel, done, gram, plan);
    wide + half + descend_tiles::<S, T, NARROW_TILE>(panel, done, gram, plan).1
}

/// Sweeps and extrapolates `N` columns at a time from `start`. Returns where the whole tiles end,
/// and their share of the error.
#[inline(always)]
fn descend_tiles<S: Simd, T: Real, const N: usize>(
    panel: &mut Panel<T>,
    mut start: usize,
    gram: &Matrix<T>,
    plan: Plan<T>,
) -> (usize, f64) {
    let (zero, rank) = (T::default(), gram.rows());
    let positive = |value: T| if value > zero { value } else { zero };
    let load = |matrix: &Matrix<T>, row: usize, start: usize| -> [T; N] {
        let mut tile = [zero; N];
        tile.copy_from_slice(&matrix.padded(row)[start..start + N]);
        tile
    };
    let (mut tile, mut errors) = (Vec::new(), [0.0; N]);
    while start + N <= panel.ahead.padded(0).len() {
        tile.clear();
        tile.extend((0..rank).map(|row| load(&panel.ahead, row, start)));
        for _ in 0..plan.sweeps {
            // A component that the other factor does not use stays, and may be taken up again.
            for row in (0..rank).filter(|&row| gram.row(row)[row] > T::min_positive_value()) {
                let slopes =
                    descent::<S, T, N>(load(&panel.products, row, start), gram.row(row), &tile);
                let step = gram.row(row)[row].recip();
                let entries = &mut tile[row];
                for lane in 0..N {
                    entries[lane] = positive(entries[lane] + step * slopes[lane]);
                }
            }
        }
        for row in 0..rank {
            let (now, before) = (tile[row], load(&panel.solution, row, start));
            if plan.measures {
                let products = load(&panel.products, row, start);
                let slopes = descent::<S, T, N>(products, gram.row(row), &tile);
                for lane in 0..N {
                    errors[lane] -=
                        now[lane].into() * (products[lane].into() + slopes[lane].into());
                }
            }
            let ahead = &mut panel.ahead.padded_mut(row)[start..start + N];
            for lane in 0..N {
                ahead[lane] = positive(now[lane] + plan.momentum * (now[lane] - before[lane]));
            }
            panel.solution.padded_mut(row)[start..start + N].copy_from_slice(&now);
        }
        start += N;
    }
    (start, errors.iter().sum())
}

/// Minus the gradient of one component: `products − Σ gram[l] tile[l]`.
#[inline(always)]
fn descent<S: Simd, T: Real, const N: usize>(
    mut products: [T; N],
    gram: &[T],
    tile: &[[T; N]],
) -> [T; N] {
    for (&overlap, entries) in gram.iter().zip(tile) {
        for lane in 0..N {
            // Without the instruction, `mul_add` is a slow library call.
            products[lane] = if S::IS_SCALAR {
                products[lane] - overlap * entries[lane]
            } else {
                entries[lane].mul_add(-overlap, products[lane])
            };
        }
    }
    products
}
