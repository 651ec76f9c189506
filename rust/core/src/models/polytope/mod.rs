//! Cones and convex hulls as class models: `min |x − Σ wⱼ aⱼ|` over `w ≥ 0`, with `Σ w = 1` for hulls.
//!
//! A hull may also have a [`Penalty`] on its weights.
//!
//! `start` opens a search. The first stage of refinement uses only the class's Gram matrix, if it
//! has one (`by_gram`, or an estimate in `ridge`). The second finishes what that left open, by the
//! samples themselves if need be (`by_vectors`). Each round ends in `bounds`.

mod bounds;
mod by_gram;
mod by_vectors;
mod nnls;
mod prepared;
mod ridge;
mod screening;
mod start;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::nnls::nnls;
use self::prepared::Shape;
pub(crate) use self::prepared::{Penalty, Prepared};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::search::block::Block;
use crate::search::model::{Aim, ClassModel, Search};
use crate::solver::active_set::Member;
use crate::solver::column_generation::Progress;
use crate::solver::working_set::WorkingSet;
use crate::solver::workspace::{Weights, Workspace};
use crate::{Result, Run, Samples, Status, Stopping};

/// With a Gram matrix, up to this many generators are solved for at once, with no working set.
const FEW_GENERATORS: usize = 128;
/// The most searches refined together.
const BATCH: usize = 128;
/// The most entries in the scores of a batch.
const BATCH_SCORES: usize = 1 << 22;

/// A class's samples with what was prepared from them.
#[derive(Clone, Copy)]
pub(crate) struct Polytope<'a> {
    pub samples: Samples<'a>,
    pub prepared: &'a Prepared,
}

/// One query's projection under way. Lengths and weights are those of the scaled problem.
pub(crate) struct Projection {
    pub(crate) set: WorkingSet,
    progress: Progress,
    aim: Aim,
    /// The query's inner products with the generators, while the Gram matrix serves it.
    products: Option<SharedRow>,
    /// The most by which each of `products` is off, beyond rounding in float64.
    product_error: f64,
    /// While the samples themselves serve it: the Gram matrix of the members, row by row.
    member_gram: Vec<f64>,
    target_square: f64,
    target_length: f64,
    /// The distance to the present point, before it is snapped to zero or charged.
    residual_length: f64,
}

/// One search's row of a matrix that was made for several.
#[derive(Clone)]
struct SharedRow {
    matrix: Arc<Matrix>,
    row: usize,
}

impl SharedRow {
    fn padded(&self) -> &[f64] {
        self.matrix.padded(self.row)
    }
}

impl Projection {
    pub fn status(&self) -> Status {
        self.progress.status
    }
}

impl Polytope<'_> {
    fn embedded(&self) -> Embedded<'_> {
        Embedded::new(self.samples, &self.prepared.centre)
    }

    fn is_hull(&self) -> bool {
        self.prepared.shape == Shape::Hull
    }

    fn weights(&self) -> Weights {
        if self.is_hull() { Weights::SumToOne } else { Weights::Free }
    }

    /// Whether a solve by the Gram matrix takes all generators, and so needs no candidates.
    fn is_solved_whole(&self) -> bool {
        self.prepared.gram.is_some() && self.samples.count() <= FEW_GENERATORS
    }
}

/// The searches that refinement can still change.
fn unfinished<'a>(
    searches: &'a mut [&mut Search<Projection>],
) -> impl Iterator<Item = &'a mut Search<Projection>> {
    let searches = searches.iter_mut().map(|search| &mut **search);
    searches.filter(|search| !search.state.status().is_final() && !search.is_beaten())
}

impl ClassModel<Block<'_>> for Polytope<'_> {
    type State = Projection;
    const STAGES: usize = 2;

    fn batch(&self) -> usize {
        (BATCH_SCORES / self.samples.count()).clamp(1, BATCH)
    }

    fn open(
        &self,
        block: &Block,
        rows: &[usize],
        aim: Aim,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Projection>>> {
        self.open_searches(block, rows, aim, stopping, run)
    }

    fn refine(
        &self,
        stage: usize,
        block: &Block,
        searches: &mut [&mut Search<Projection>],
        run: &Run,
    ) -> Result<()> {
        Workspace::with(|workspace| {
            if stage == 0 {
                return match self.ridge_worth_estimating() {
                    Some(ridge) => self.estimate(ridge, unfinished(searches), workspace),
                    None => self.project_by_gram(unfinished(searches), workspace, run),
                };
            }
            if self.prepared.ridge.is_some() {
                // The faces are large, and to gather their samples would cost far more than this.
                self.replace_screened_products(block, unfinished(searches), run)?;
                self.project_by_gram(unfinished(searches), workspace, run)?;
            }
            self.project_by_vectors(block, unfinished(searches), workspace, run)
        })
    }

    fn members(&self, state: &Projection) -> impl Iterator<Item = Member> {
        let prepared = self.prepared;
        let members = state.set.members.iter();
        members.map(|&(member, weight)| (member, weight * (prepared.scale(member) / prepared.unit)))
    }
}
