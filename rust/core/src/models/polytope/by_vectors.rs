//! Projections by the samples themselves: for classes with no Gram matrix, and to finish by QR.
//!
//! The searches of a batch take their rounds in step, so that one matrix product scores them all.

use super::{Polytope, Prepared, Projection};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, multiply};
use crate::linalg::simd::{norm, scale};
use crate::search::driver::{Block, Search};
use crate::solver::active_set::Reuse;
use crate::solver::working_set::Workspace;
use crate::{Result, Run};

impl Polytope<'_> {
    pub(super) fn project_by_vectors(
        &self,
        block: &Block,
        mut searches: Vec<&mut Search<Projection>>,
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()> {
        let queries = Embedded::new(block.queries, &self.prepared.centre);
        let (mut residuals, mut scores, mut target) =
            (Matrix::default(), Matrix::default(), Vec::new());
        searches.iter_mut().for_each(|search| search.state.product_error = 0.0);
        let mut was_alone = false;
        while !searches.is_empty() {
            // The solver still holds the face of a search that had the last round to itself.
            let is_held = std::mem::replace(&mut was_alone, searches.len() == 1);
            let reuse = if is_held { Reuse::Members } else { Reuse::Nothing };
            target.resize(queries.dimension(), 0.0);
            residuals.reshape(searches.len(), queries.dimension())?;
            let mut pending = Vec::with_capacity(searches.len());
            for search in searches.drain(..) {
                queries.load(search.query, &mut target);
                scale(&mut target, self.prepared.unit);
                let residual = residuals.padded_mut(pending.len());
                let progressed =
                    self.solve_round(&mut search.state, &target, reuse, residual, workspace, run)?;
                self.record(search, norm(residual));
                if search.upper > 0.0 {
                    pending.push((search, progressed));
                } else {
                    search.state.member_gram = Vec::new();
                }
            }
            if pending.is_empty() {
                break;
            }
            self.embedded().products(
                residuals.view().subrows(0, pending.len()),
                &mut scores,
                run,
            )?;
            for ((search, progressed), scores) in pending.into_iter().zip(scores.padded_rows_mut())
            {
                self.scale_products(scores, 1.0);
                let allowed = search.state.goal.allowed(search.state.residual_length);
                let (gap, drift) = self.price(search, scores, allowed / 2.0);
                let settled = search.is_beaten() || gap.max(drift) <= allowed;
                let is_sound = search.state.goal.precise || drift <= allowed;
                if !settled && search.state.goal.goes_on(progressed && is_sound) {
                    searches.push(search);
                    continue;
                }
                search.state.member_gram = Vec::new();
                if !settled && self.fell_short(&search.state, scores, drift) {
                    run.note_early_stop();
                }
            }
        }
        Ok(())
    }

    /// Whether a search that cannot go on has missed its tolerance, by the `scores` and `drift`
    /// that pricing left.
    fn fell_short(&self, state: &Projection, scores: &[f64], drift: f64) -> bool {
        let Prepared { squares, reaches, .. } = self.prepared;
        let length = |sample: usize| squares[sample].sqrt();
        let members = state.set.members.iter();
        let longest_member = members.clone().map(|member| length(member.0)).fold(0.0, f64::max);
        let terms: f64 = members.map(|&(member, weight)| weight * length(member)).sum();
        let outsiders = (0..squares.len()).map(|at| (scores[at] / reaches[at], length(at)));
        let slopes = outsiders.chain([(drift, longest_member)]);
        state.goal.fell_short(slopes, state.residual_length, state.target_length + terms)
    }

    /// Solves on the working set, and says whether another round is worth trying.
    fn solve_round(
        &self,
        state: &mut Projection,
        target: &[f64],
        reuse: Reuse,
        residual: &mut [f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<bool> {
        // The first candidates are not chosen by a gradient, so their failure says nothing.
        let is_first = !std::mem::replace(&mut state.is_priced, true);
        workspace.select(&state.set);
        let count = workspace.indices.len();
        self.embedded().gather(&workspace.indices, &mut workspace.vectors)?;
        for (vector, &index) in workspace.vectors.padded_rows_mut().zip(&workspace.indices) {
            scale(vector, self.prepared.scales[index]);
        }
        if !state.goal.precise {
            extend_gram(&state.member_gram, &workspace.vectors, &mut workspace.gram)?;
        }
        workspace.project(&mut state.goal, target, self.simplices(&count), reuse, residual, run)?;
        if !state.goal.precise {
            let passive = workspace.solver.passive_set();
            state.member_gram.clear();
            for row in passive.iter().map(|&slot| workspace.gram.row(slot)) {
                state.member_gram.extend(passive.iter().map(|&slot| row[slot]));
            }
        }
        Ok(workspace.harvest(&mut state.set) || is_first)
    }
}

/// Makes `gram` the Gram matrix of `vectors`, given that of the first few in `known`.
fn extend_gram(known: &[f64], vectors: &Matrix, gram: &mut Matrix) -> Result<()> {
    let (old, count) = (known.len().isqrt(), vectors.rows());
    gram.reshape(count, count)?;
    for (row, entries) in known.chunks_exact(old.max(1)).enumerate() {
        gram.row_mut(row)[..old].copy_from_slice(entries);
    }
    let new = vectors.view().subrows(old, count - old);
    multiply(gram.view_mut().subrows_mut(old, count - old), new, vectors.view().transpose());
    gram.mirror_lower();
    Ok(())
}
