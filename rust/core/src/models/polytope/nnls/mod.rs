//! Non-negative least squares: `min |A x − b|` over `x ≥ 0`, for each column `b` of a matrix.
//!
//! This is a projection onto the cone of the columns of `A`. Shortcuts come first where they
//! suit `A`. They answer only what they can certify, and leave the rest to the projection.

mod batch;
mod by_dual;
mod by_sweeps;
mod by_table;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayViewMut1, ArrayViewMut2, Axis};

use self::by_dual::Dual;
use self::by_sweeps::Sweeps;
use self::by_table::FaceTable;
use super::{Polytope, Prepared, Projection};
use crate::error::ensure;
use crate::linalg::matrix::{Matrix, zeros};
use crate::run::{block_size, blocks};
use crate::search::block::with_block;
use crate::search::driver::Driver;
use crate::search::model::{Aim, ClassModel, Search};
use crate::search::route::{self, Route};
use crate::{Member, Result, Run, Samples, Stopping};

/// Where the results for a block of right sides go.
struct Answers<'a> {
    solutions: ArrayViewMut2<'a, f64>,
    norms: ArrayViewMut1<'a, f64>,
}

impl Answers<'_> {
    /// Records the `weights` of the cone's unit-length generators for the right side at `place`.
    #[inline]
    fn write(&mut self, place: usize, cone: Polytope, weights: &[f64], distance: f64) {
        self.norms[place] = distance;
        for (column, weight) in weights.iter().enumerate() {
            self.solutions[(column, place)] = weight * cone.prepared.scale(column);
        }
    }

    #[inline]
    fn write_projection(&mut self, place: usize, cone: Polytope, projection: &Projection) {
        self.norms[place] = projection.residual_length;
        for (column, weight) in cone.members(projection) {
            self.solutions[(column, place)] = weight;
        }
    }
}

enum Shortcut<'a> {
    Table(FaceTable),
    Dual(Dual),
    Sweeps(Sweeps<'a>),
}

impl<'a> Shortcut<'a> {
    fn choose(cone: Polytope<'a>, queries: Samples, stopping: Stopping) -> Result<Option<Self>> {
        // `max_iter` counts the columns that enter a face, which a shortcut cannot tell.
        if stopping.max_iter < cone.samples.count() {
            return Ok(None);
        }
        // With a Gram matrix a solve does not read the columns at all, and sweeps would.
        let Some(gram) = &cone.prepared.gram else {
            return Ok(Sweeps::new(cone)?.map(Self::Sweeps));
        };
        if let Some(table) = FaceTable::new(gram, queries.count()) {
            return Ok(Some(Self::Table(table)));
        }
        Ok(Dual::new(cone, gram, queries)?.map(Self::Dual))
    }

    /// Answers those of `queries` that it can, and returns the places of the others. These include
    /// any that may be invalid, which the projection reports.
    fn solve(
        &self,
        cone: Polytope,
        queries: Samples,
        answers: &mut Answers,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<usize>> {
        match self {
            Self::Table(table) => {
                let propose = |products: &Matrix, _: &[f64]| table.weights(products);
                batch::solve(cone, queries, propose, answers, stopping, run)
            }
            Self::Dual(dual) => {
                let propose = |products: &Matrix, squares: &[f64]| {
                    dual.weights(products, squares, stopping, run)
                };
                batch::solve(cone, queries, propose, answers, stopping, run)
            }
            Self::Sweeps(sweeps) => sweeps.solve(queries, answers, stopping, run),
        }
    }
}

/// The solutions as the columns of a matrix, and the norms of their residuals.
pub fn nnls(
    matrix: Samples,
    right_sides: Samples,
    stopping: Stopping,
    run: &Run,
) -> Result<(Array2<f64>, Array1<f64>)> {
    let rows = matrix.count();
    let found = right_sides.count();
    ensure(rows == found, || format!("A has {rows} rows, but b has {found}"))?;
    let generators = matrix.transposed();
    let queries = right_sides.transposed();
    let count = queries.count();
    // An error names a place in the arrays as they were given, not in their transposes.
    let as_given =
        |error| matrix.validate("A").and(right_sides.validate("b")).err().unwrap_or(error);
    let mut solutions = zeros(generators.count(), count)?;
    if generators.count() == 0 || rows == 0 {
        right_sides.validate("b")?;
        return Ok((solutions, Array1::from(queries.squared_lengths()).sqrt()));
    }
    let mut norms = Array1::zeros(count);
    let columns = generators.count();
    let keep_gram =
        columns <= route::gram_limit(Vec::new(), columns, rows, Some(count), run.forced());
    let prepared = Prepared::cone("A", generators, keep_gram, run).map_err(as_given)?;
    let cone = Polytope { samples: generators, prepared: &prepared };
    let limit = Route::block_queries_for_all(columns);
    let size = block_size(count, limit);
    let outputs = solutions
        .axis_chunks_iter_mut(Axis(1), size)
        .zip(norms.axis_chunks_iter_mut(Axis(0), size));
    let shortcut = Shortcut::choose(cone, queries, stopping).map_err(as_given)?;
    run.map(blocks(count, limit).zip(outputs), |(block, (solutions, norms))| {
        let mut answers = Answers { solutions, norms };
        let Some(shortcut) = &shortcut else {
            return project(cone, queries, block, 0, &mut answers, stopping, run);
        };
        let given = queries.slice(block.clone());
        let unanswered = shortcut.solve(cone, given, &mut answers, stopping, run)?;
        for places in unanswered.chunk_by(|place, next| place + 1 == *next) {
            let first = block.start + places[0];
            let rows = first..first + places.len();
            project(cone, queries, rows, places[0], &mut answers, stopping, run)?;
        }
        Ok(())
    })
    .map_err(as_given)?;
    Ok((solutions, norms))
}

/// The finished projections of the queries `rows`.
fn searches(
    cone: Polytope,
    queries: Samples,
    rows: Range<usize>,
    stopping: Stopping,
    run: &Run,
) -> Result<Vec<Search<Projection>>> {
    with_block("b", queries, rows, |block| {
        let n_queries = block.queries.count();
        Driver { queries: block, n_queries, class: |_| cone, stopping, run }.solve(0)
    })
}

/// The projection of the query `row`, from a point with the members `start`.
fn project_from(
    cone: Polytope,
    queries: Samples,
    row: usize,
    start: &[Member],
    stopping: Stopping,
    run: &Run,
) -> Result<Projection> {
    with_block("b", queries, row..row + 1, |block| {
        let mut search = cone.open(block, &[0], Aim::Distance, stopping, run)?.remove(0);
        let set = &mut search.state.set;
        set.members.extend_from_slice(start);
        set.candidates.retain(|&candidate| start.iter().all(|&(member, _)| member != candidate));
        for stage in 0..Polytope::STAGES {
            cone.refine(stage, block, &mut [&mut search], run)?;
        }
        Ok(search.state)
    })
}

/// Projects the queries `rows` onto the cone, and records them from `first_place` on.
fn project(
    cone: Polytope,
    queries: Samples,
    rows: Range<usize>,
    first_place: usize,
    answers: &mut Answers,
    stopping: Stopping,
    run: &Run,
) -> Result<()> {
    for search in searches(cone, queries, rows, stopping, run)? {
        answers.write_projection(first_place + search.query, cone, &search.state);
    }
    Ok(())
}
