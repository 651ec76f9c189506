//! The fast path: a projection by the class's Gram matrix, which never touches the samples.

use super::{Polytope, Projection};
use crate::linalg::simd::combine;
use crate::search::driver::Search;
use crate::solver::active_set::{Columns, Outcome, Problem, Reuse};
use crate::solver::working_set::{TRUSTED_DISTANCE, Workspace};
use crate::{Result, Run};

impl Polytope<'_> {
    /// Leaves the search unfinished if it has to go on by the samples themselves.
    ///
    /// With few generators, a query starts from the face of the one before it.
    pub(super) fn project_by_gram(
        &self,
        search: &mut Search<Projection>,
        workspace: &mut Workspace,
        last_query: &mut Reuse,
        run: &Run,
    ) -> Result<()> {
        let (Some(gram), Some(block_products)) =
            (&self.prepared.gram, search.state.products.take())
        else {
            return Ok(());
        };
        let products = block_products.padded(search.query);
        let count = self.samples.count();
        let scale = search.state.target_length + f64::from(u8::from(self.is_hull()));
        let threshold = search.state.goal.gram_threshold(scale);
        workspace.row.reserve(1, count)?;
        let mut last_round = Reuse::Nothing;
        loop {
            let Projection { set, goal, .. } = &mut search.state;
            let (outcome, progressed);
            if self.is_small() {
                let (columns, target) = (Columns::Gram(gram), products);
                let problem =
                    Problem { columns, target, simplices: self.simplices(&count), threshold };
                let reuse = std::mem::replace(last_query, Reuse::Columns);
                outcome =
                    workspace.solver.solve(&problem, &set.members, reuse, &mut goal.steps, run)?;
                set.members.clear();
                set.members.extend(workspace.solver.members());
                progressed = false;
            } else {
                workspace.select(set);
                let Workspace { solver, indices, start, products: target, .. } = workspace;
                target.clear();
                target.extend(indices.iter().map(|&index| products[index]));
                let (columns, size) = (Columns::Subset(gram, indices), indices.len());
                let problem =
                    Problem { columns, target, simplices: self.simplices(&size), threshold };
                outcome = solver.solve(
                    &problem,
                    start,
                    std::mem::replace(&mut last_round, Reuse::Members),
                    &mut goal.steps,
                    run,
                )?;
                progressed = workspace.harvest(set);
            }

            let scores = workspace.row.padded_mut(0);
            scores.copy_from_slice(products);
            combine(
                scores,
                set.members.iter().map(|&(member, weight)| (-weight, gram.padded(member))),
            );
            let gains = set
                .members
                .iter()
                .map(|&(member, weight)| weight * (products[member] + scores[member]));
            let total_weight: f64 = set.members.iter().map(|member| member.1).sum();
            let gain: f64 = gains.sum();
            let length = (search.state.target_square - gain).max(0.0).sqrt();
            if outcome == Outcome::Optimal
                && length > TRUSTED_DISTANCE * (search.state.target_length + total_weight)
            {
                self.record(search, length);
                let (gap, drift) = self.price(search, scores, f64::MIN);
                let allowed = search.state.goal.allowed(length);
                if search.is_beaten() || gap.max(drift) <= allowed {
                    search.state.is_finished = search.state.product_error == 0.0;
                    search.state.set.candidates.clear();
                    return Ok(());
                }
                if progressed && drift <= allowed {
                    continue;
                }
            }
            search.state.goal.precise = true;
            search.state.set.candidates.clear();
            return Ok(());
        }
    }
}
