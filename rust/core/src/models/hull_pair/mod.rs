//! The distance between two convex hulls: `min |Σ vᵢ aᵢ − Σ wⱼ bⱼ|` over two simplices.

use std::ops::Range;

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{norm, normalise, scale};
use crate::search::model::{Aim, ClassModel, Search};
use crate::solver::active_set::{Member, Outcome, ROUNDING, Reuse};
use crate::solver::column_generation::{
    Fallback, Precision, Pricing, Progress, Rounds, Step, generate,
};
use crate::solver::working_set::WorkingSet;
use crate::solver::workspace::{VectorProblem, Weights, Workspace};
use crate::{Result, Run, Samples, Status, Stopping};

/// A centre this many times longer than the heaviest member rounds off too many of its digits.
const HUGE_CENTRE: f64 = 100.0;
/// The sign of each hull's samples in the objective.
const SIGNS: [f64; 2] = [1.0, -1.0];

/// Two hulls with the same features.
#[derive(Clone, Copy)]
struct HullPair<'a> {
    hulls: [Samples<'a>; 2],
}

/// The search for the nearest points of a pair, between calls of [`HullPair::refine`].
pub(crate) struct PairState {
    sets: [WorkingSet; 2],
    progress: Progress,
    /// The point that samples are measured from.
    centre: Vec<f64>,
}

impl PairState {
    pub fn status(&self) -> Status {
        self.progress.status
    }

    /// The samples that make up the present point of each hull.
    pub fn members(&self) -> [&[Member]; 2] {
        self.sets.each_ref().map(|set| set.members.as_slice())
    }
}

impl<'a> HullPair<'a> {
    pub fn new(hulls: [Samples<'a>; 2]) -> Result<Self> {
        ensure(hulls.iter().all(|hull| hull.count() > 0), || "a hull needs a sample".into())?;
        hulls[1].expect_features(hulls[0].features())?;
        Ok(Self { hulls })
    }

    /// A search with bounds of zero and infinity, which bears the number `query`.
    ///
    /// `tol` and `max_iter` are as for a projection onto one hull.
    pub fn open(&self, query: usize, stopping: Stopping) -> Search<PairState> {
        let state = PairState {
            sets: [WorkingSet::at(0), WorkingSet::at(0)],
            progress: Progress::new(stopping),
            centre: inner_point(self.hulls[0]),
        };
        Search::new(query, f64::INFINITY, state)
    }

    /// Takes rounds until `upper` is the distance, or `lower` has passed the search's `cutoff`.
    ///
    /// A beaten search goes on where it stopped if it is given a higher cutoff.
    pub fn refine(&self, search: &mut Search<PairState>, run: &Run) -> Result<()> {
        if search.state.status().is_final() || search.is_beaten() {
            return Ok(());
        }
        let features = self.hulls[0].features();
        Workspace::with(|workspace| {
            let mut rounds = PairRounds {
                hulls: self.hulls,
                origin: vec![0.0; features],
                radius: 0.0,
                residual: Matrix::zeros(1, features)?,
                scores: Default::default(),
                workspace,
                run,
            };
            generate(&mut rounds, &mut [search], run)
        })
    }
}

/// The rounds of one search.
struct PairRounds<'a> {
    hulls: [Samples<'a>; 2],
    /// The target.
    origin: Vec<f64>,
    /// The distance of the working sets' farthest sample from the centre.
    radius: f64,
    /// From the first hull's present point to the second's, divided by the radius.
    residual: Matrix,
    scores: [Matrix; 2],
    workspace: &'a mut Workspace,
    run: &'a Run,
}

impl PairRounds<'_> {
    /// Finds the nearest points of the two working sets.
    fn solve_working_sets(&mut self, state: &mut PairState) -> Result<Step> {
        let [first, second] = &mut state.sets;
        let had_candidates = !first.candidates.is_empty() || !second.candidates.is_empty();
        let first_slots = first.members.len() + first.candidates.len();
        self.workspace.select(&[first, second]);
        self.workspace.load(|rows, vectors| {
            vectors.reshape(rows.len(), self.origin.len())?;
            for (slot, &sample) in rows.iter().enumerate() {
                let vector = vectors.row_mut(slot);
                if slot < first_slots {
                    self.hulls[0].load(sample, &state.centre, vector);
                } else {
                    self.hulls[1].load(sample, &state.centre, vector);
                    scale(vector, SIGNS[1]);
                }
            }
            Ok(())
        })?;
        self.radius = self.workspace.shrink_to_unit_ball();

        let problem = VectorProblem {
            target: &self.origin,
            weights: Weights::SumToOne,
            member_gram: None,
            reuse: Reuse::Nothing,
        };
        let residual = self.residual.padded_mut(0);
        let outcome = self.workspace.project(problem, &mut state.progress, residual, self.run)?;
        let first_has_grown = self.workspace.take_support(0, first);
        let second_has_grown = self.workspace.take_support(1, second);
        if outcome == Outcome::OutOfSteps {
            return Ok(Step::OutOfSteps);
        }
        Ok(Step::progressed_if(first_has_grown || second_has_grown || !had_candidates))
    }

    /// A centre that rounds off fewer digits, if QR is in use and needs one. The median of a few
    /// samples can still be a huge one.
    fn better_centre(&self, state: &PairState) -> Option<Vec<f64>> {
        if state.progress.precision != Precision::Qr {
            return None;
        }
        let members = state.sets[0].members.iter();
        let &(heaviest, _) = members.max_by(|(_, left), (_, right)| left.total_cmp(right))?;
        let sample = sample(self.hulls[0], heaviest);
        (norm(&state.centre) > HUGE_CENTRE * norm(&sample)).then_some(sample)
    }

    /// The distance that counts as zero.
    fn zero_tolerance(&self, state: &PairState) -> f64 {
        state.progress.allowed_gradient(self.radius) + ROUNDING * norm(&state.centre)
    }
}

impl Rounds for PairRounds<'_> {
    type Task = Search<PairState>;
    const FALLBACK: Fallback = Fallback::Qr;

    fn progress(search: &mut Self::Task) -> &mut Progress {
        &mut search.state.progress
    }

    fn solve_restricted(&mut self, search: &mut Self::Task, _: usize) -> Result<Step> {
        let state = &mut search.state;
        let mut step = self.solve_working_sets(state)?;
        while let Some(centre) = self.better_centre(state) {
            state.centre = centre;
            for set in &mut state.sets {
                set.candidates.clear();
            }
            step = self.solve_working_sets(state)?;
        }
        search.upper = norm(self.residual.row(0)) * self.radius;
        if search.upper <= self.zero_tolerance(state) {
            search.upper = 0.0;
            return Ok(Step::ReachedTarget);
        }
        for (hull, scores) in self.hulls.iter().zip(&mut self.scores) {
            Embedded::new(*hull, &state.centre).products(self.residual.view(), scores, self.run)?;
        }
        Ok(step)
    }

    fn price(&mut self, search: &mut Self::Task, _: usize) -> Pricing {
        let state = &mut search.state;
        let allowed = state.progress.allowed_gradient(search.upper);
        // Any direction r separates the hulls by (min r·b − max r·a) / |r|, which is at most their
        // distance. Each extreme is the score of that hull's present point, plus its steepest slope.
        let mut separation = 0.0;
        let mut violation = 0.0_f64;
        for (side, sign) in SIGNS.into_iter().enumerate() {
            let set = &mut state.sets[side];
            let scores = self.scores[side].padded_mut(0);
            scale(scores, sign);
            let point_score = set.weighted_sum(scores);
            set.subtract_multiplier(scores);
            let drift = set.best_member_score(scores);
            let outsider = set.choose_candidates(scores, self.hulls[side].count(), allowed / 2.0);
            separation -= point_score + outsider.score.max(drift);
            violation = violation.max(outsider.score);
        }
        let rounding = ROUNDING * self.radius + self.zero_tolerance(state);
        search.lower = search.lower.max(separation / norm(self.residual.row(0)) - rounding);
        if search.is_beaten() { Pricing::Beaten } else { Pricing::of(violation, allowed) }
    }

    fn falls_short(&self, search: &Self::Task, _: usize) -> Result<bool> {
        let PairState { progress, centre, .. } = &search.state;
        let residual_length = search.upper / self.radius;
        for (hull, scores) in self.hulls.iter().zip(&self.scores) {
            let squares = Embedded::new(*hull, centre).squared_lengths(self.run)?;
            for (score, square) in scores.row(0).iter().zip(squares) {
                let slope = score / self.radius;
                let length = square.sqrt() / self.radius;
                if progress.is_violation(slope, length, residual_length, progress.gradient_scale) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn sample(samples: Samples, row: usize) -> Vec<f64> {
    let mut sample = vec![0.0; samples.features()];
    samples.load(row, &[], &mut sample);
    sample
}

/// A point among the samples that one far sample cannot drag away: the median of three.
fn inner_point(samples: Samples) -> Vec<f64> {
    let last = samples.count() - 1;
    let [first, middle, end] = [0, last / 2, last].map(|row| sample(samples, row));
    (0..first.len())
        .map(|at| first[at].clamp(middle[at].min(end[at]), middle[at].max(end[at])))
        .collect()
}

/// The hull of a class, as a model of query sets that count as their hulls.
pub(crate) struct HullOfClass<'a>(pub Samples<'a>);

impl ClassModel<[Samples<'_>]> for HullOfClass<'_> {
    type State = PairState;
    const STAGES: usize = 1;

    fn batch(&self) -> usize {
        1
    }

    fn open(
        &self,
        sets: &[Samples],
        rows: &[usize],
        _: Aim,
        stopping: Stopping,
        _: &Run,
    ) -> Result<Vec<Search<PairState>>> {
        rows.iter()
            .map(|&row| Ok(HullPair::new([self.0, sets[row]])?.open(row, stopping)))
            .collect()
    }

    fn refine(
        &self,
        _: usize,
        sets: &[Samples],
        searches: &mut [&mut Search<PairState>],
        run: &Run,
    ) -> Result<()> {
        searches
            .iter_mut()
            .try_for_each(|search| HullPair::new([self.0, sets[search.query]])?.refine(search, run))
    }

    fn members(&self, state: &PairState) -> impl Iterator<Item = Member> {
        state.members()[0].iter().copied()
    }
}

/// Bounds on the distance between two hulls, by their gap along the line through their `means`.
pub(crate) fn separation(
    hulls: [Samples; 2],
    means: [&[f64]; 2],
    stopping: Stopping,
    run: &Run,
) -> Result<Range<f64>> {
    let mut direction = Matrix::zeros(1, means[0].len())?;
    for ((entry, first), second) in direction.row_mut(0).iter_mut().zip(means[0]).zip(means[1]) {
        *entry = second - first;
    }
    let between_means = normalise(direction.row_mut(0));
    let mut scores = Matrix::default();
    let mut gap = 0.0;
    let mut size = 0.0_f64;
    for (hull, sign) in hulls.into_iter().zip(SIGNS) {
        let samples = Embedded::new(hull, &[]);
        samples.products(direction.view(), &mut scores, run)?;
        gap -= scores.row(0).iter().fold(f64::MIN, |most, score| most.max(sign * score));
        size = samples.squared_lengths(run)?.into_iter().fold(size, f64::max);
    }
    // A solve gives 0 for a distance that is within its tolerance of the samples' size.
    let margin = 4.0 * (stopping.tol + ROUNDING * means[0].len() as f64) * size.sqrt();
    Ok((gap - margin).max(0.0)..between_means + margin)
}

#[cfg(test)]
mod tests;
