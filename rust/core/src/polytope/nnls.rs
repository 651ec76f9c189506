//! Non-negative least squares: `min |A x − b|` over `x ≥ 0`, for each column `b` of a matrix.

use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};

use super::{Polytope, Prepared, Shape, gram_pays};
use crate::driver::{ClassModel, block_limit, solve, with_block};
use crate::error::ensure;
use crate::run::{block_size, blocks};
use crate::{Result, Run, Samples, Stopping};

/// Writes each solution to a column of `solutions`, which holds zeros, and its residual's norm to
/// `norms`.
pub fn nnls(
    matrix: Samples,
    right_sides: Samples,
    stopping: Stopping,
    mut solutions: ArrayViewMut2<f64>,
    mut norms: ArrayViewMut1<f64>,
    run: &Run,
) -> Result<()> {
    let (rows, found) = (matrix.count(), right_sides.count());
    ensure(rows == found, || format!("A has {rows} rows, but b has {found}"))?;
    let (generators, queries) = (matrix.transposed(), right_sides.transposed());
    let count = queries.count();
    // An error names a place in the arrays as they were given, not in their transposes.
    let as_given =
        |error| matrix.validate("A").and(right_sides.validate("b")).err().unwrap_or(error);
    if generators.count() == 0 || rows == 0 {
        right_sides.validate("b")?;
        norms
            .iter_mut()
            .zip(queries.squared_lengths())
            .for_each(|(norm, square)| *norm = square.sqrt());
        return Ok(());
    }
    let keep_gram = gram_pays(generators.count(), rows, count);
    let prepared = Prepared::new("A", generators, Shape::Cone, keep_gram, run).map_err(as_given)?;
    let cone = Polytope { samples: generators, prepared: &prepared };
    let limit = block_limit(&[cone]);
    let size = block_size(count, limit);
    let outputs = solutions
        .axis_chunks_iter_mut(Axis(1), size)
        .zip(norms.axis_chunks_iter_mut(Axis(0), size));
    run.map(blocks(count, limit).zip(outputs), |(columns, (mut solutions, mut norms))| {
        for search in with_block("b", queries, columns, |block| solve(&cone, block, stopping, run))?
        {
            norms[search.query] = search.state.residual_length;
            cone.members(&search.state)
                .for_each(|(row, weight)| solutions[(row, search.query)] = weight);
        }
        Ok(())
    })
    .map_err(as_given)?;
    Ok(())
}
