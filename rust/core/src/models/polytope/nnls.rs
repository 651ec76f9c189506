//! Non-negative least squares: `min |A x − b|` over `x ≥ 0`, for each column `b` of a matrix.

use ndarray::{Array1, Array2, Axis};

use super::{Polytope, Prepared};
use crate::error::ensure;
use crate::linalg::matrix::zeros;
use crate::run::{block_size, blocks};
use crate::search::block::with_block;
use crate::search::driver::Driver;
use crate::search::model::ClassModel;
use crate::search::route::{self, Route};
use crate::{Result, Run, Samples, Stopping};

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
    run.map(blocks(count, limit).zip(outputs), |(columns, (mut solutions, mut norms))| {
        let searches = with_block("b", queries, columns, |block| {
            let n_queries = block.queries.count();
            Driver { queries: block, n_queries, class: |_| cone, stopping, run }.solve(0)
        })?;
        for search in searches {
            norms[search.query] = search.state.residual_length;
            for (row, weight) in cone.members(&search.state) {
                solutions[(row, search.query)] = weight;
            }
        }
        Ok(())
    })
    .map_err(as_given)?;
    Ok((solutions, norms))
}
