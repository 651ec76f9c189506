//! The fast path: a projection by the class's Gram matrix, which never touches the samples.

use super::bounds::Candidates;
use super::{Polytope, Projection};
use crate::linalg::simd::combine;
use crate::search::model::Search;
use crate::solver::active_set::{Outcome, Reuse};
use crate::solver::column_generation::{
    Fallback, Precision, Pricing, Progress, Rounds, Step, TRUSTED_DISTANCE, generate,
};
use crate::solver::workspace::{GramProblem, Workspace};
use crate::{Result, Run, Status};

impl Polytope<'_> {
    /// Projects the searches that hold their products. They go one at a time, because a round
    /// needs no matrix product, and each round can then start from the face of the last.
    ///
    /// A search is left unfinished if its products were screened, or if it needs QR.
    pub(super) fn project_by_gram<'a>(
        &self,
        searches: impl Iterator<Item = &'a mut Search<Projection>>,
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()> {
        let Some(gram) = &self.prepared.gram else { return Ok(()) };
        workspace.scratch.reserve(1, self.samples.count())?;
        let mut first_reuse = Reuse::Nothing;
        for search in searches {
            let Some(products) = search.state.products.take() else { continue };
            let longest_point = if self.is_hull() { 1.0 } else { 0.0 };
            let size = search.state.target_length + longest_point;
            let problem = GramProblem {
                gram,
                products: products.padded(),
                weights: self.weights(),
                threshold: search.state.progress.gram_threshold(size),
            };
            let mut rounds = ByGram { polytope: self, problem, reuse: first_reuse, workspace, run };
            generate(&mut rounds, &mut [&mut *search], run)?;
            let state = &mut search.state;
            let keeps_face = self.warm_face_pays(state.set.members.len());
            first_reuse = if keeps_face { Reuse::Columns } else { Reuse::Nothing };

            state.set.candidates.clear();
            match state.progress.status {
                Status::Escalated => state.progress.precision = Precision::Qr,
                Status::Optimal if state.product_error > 0.0 => {
                    state.progress.status = Status::Open
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the next query should start on a face with this many members.
    ///
    /// A ridge keeps most weights of any face positive, so the solver would take the face over and
    /// then replace its members one by one. That pays only if the face holds most of the class.
    fn warm_face_pays(&self, members: usize) -> bool {
        let holds_most = 5 * members >= 3 * self.samples.count();
        self.is_solved_whole() && (self.prepared.ridge.is_none() || holds_most)
    }
}

/// The rounds of one search. The workspace's scratch holds its scores.
struct ByGram<'a> {
    polytope: &'a Polytope<'a>,
    problem: GramProblem<'a>,
    /// What the next solve shares with the last.
    reuse: Reuse,
    workspace: &'a mut Workspace,
    run: &'a Run,
}

impl ByGram<'_> {
    /// Scores the generators against the present point, and returns its distance.
    fn measure(&mut self, state: &Projection) -> f64 {
        let GramProblem { gram, products, .. } = self.problem;
        let members = state.set.members.iter();
        let scores = self.workspace.scratch.padded_mut(0);
        scores.copy_from_slice(products);
        combine(scores, members.clone().map(|&(member, weight)| (-weight, gram.padded(member))));
        // |x − p|² = |x|² − p·x − p·(x − p).
        let gains = members.map(|&(member, weight)| weight * (products[member] + scores[member]));
        (self.polytope.base_square(state) - gains.sum::<f64>()).max(0.0).sqrt()
    }
}

impl Rounds for ByGram<'_> {
    type Task = Search<Projection>;
    const FALLBACK: Fallback = Fallback::NextStage;

    fn progress(search: &mut Self::Task) -> &mut Progress {
        &mut search.state.progress
    }

    fn solve_restricted(&mut self, search: &mut Self::Task, _: usize) -> Result<Step> {
        let Projection { set, progress, .. } = &mut search.state;
        let outcome;
        let has_grown;
        if self.polytope.is_solved_whole() {
            outcome =
                self.workspace.solve_whole(self.problem, set, self.reuse, progress, self.run)?;
            has_grown = false;
        } else {
            self.workspace.select(&[set]);
            outcome = self.workspace.solve_subset(self.problem, self.reuse, progress, self.run)?;
            // A search that comes back with exact products has no candidates to grow by at first.
            let had_candidates = !set.candidates.is_empty();
            let is_first = progress.rounds == 0;
            has_grown = self.workspace.take_support(0, set) || (is_first && !had_candidates);
            self.reuse = Reuse::Members;
        }

        let length = self.measure(&search.state);
        let size = search.state.target_length + search.state.set.total_weight();
        let is_trusted = outcome == Outcome::Optimal && length > TRUSTED_DISTANCE * size;
        if !is_trusted {
            return Ok(Step::Untrusted);
        }
        self.polytope.record(search, length);
        Ok(Step::progressed_if(has_grown))
    }

    fn price(&mut self, search: &mut Self::Task, _: usize) -> Pricing {
        let is_whole = self.polytope.is_solved_whole();
        let candidates = if is_whole { Candidates::None } else { Candidates::Above(f64::MIN) };
        self.polytope.price(search, self.workspace.scratch.padded_mut(0), candidates).judge(search)
    }
}
