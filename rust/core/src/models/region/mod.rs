//! Polyhedral conic regions as class models (Cevikalp et al. 2021).
//!
//! Samples are centred on their mean and lifted. The region is the hull of the lifted samples plus
//! the rays `−eⱼ` of the lifted coordinates, so in those only a query's excess counts. Its distance
//! in one norm is `max w·x − maxᵢ w·aᵢ` over the unit ball of the dual norm with `γ ≥ 0`: every
//! point of the set bounds it from above, and every such `w` from below.

mod euclidean;
mod highs;
mod programme;
mod smoothing;

use ndarray::{Axis, aview1};

use self::programme::Programme;
use crate::error::ensure;
use crate::linalg::embedded::{Embedded, Lift};
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{combine, dot, largest, norm, sum_of};
use crate::models::polytope::{Polytope, Projection};
use crate::search::driver::{self, Block, ClassModel, Search, Wanted};
use crate::solver::active_set::Member;
use crate::solver::working_set::{Goal, WorkingSet, Workspace};
use crate::{Result, Run, Samples, Stopping};

/// The most searches that are scored by one matrix product.
const BATCH: usize = 32;
/// A sample is huge if it is this many times longer than the present point and its distance.
const HUGE: f64 = 100.0;
/// The share of `|w| |a|` by which HiGHS may leave the constraint of a sample `a` violated.
const SCORE_ERROR: f64 = 1e-9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    /// The linear programme, which bounds the largest weight.
    L1,
    L2,
}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// The convex hull of the samples, where each search starts.
    pub hull: Polytope<'a>,
    /// The mean of the samples.
    pub vertex: &'a [f64],
    /// EPCCR rather than PCCR.
    pub extended: bool,
    pub metric: Metric,
}

/// One query's search for its best separator.
pub struct Separation {
    hull: Search<Projection>,
    set: WorkingSet,
    goal: Goal,
    /// The separator `(w, γ)`, and the most that it gives a sample.
    slopes: Vec<f64>,
    offset: f64,
    /// The lower bound that it gives.
    margin: f64,
    /// The lifted query less the present point.
    residual: Vec<f64>,
    /// The rounds taken in this stage, and whether the last one gained anything.
    rounds: usize,
    progressed: bool,
    /// The size of the working set, to which tolerances are relative.
    radius: f64,
    programme: Programme,
}

/// The solution of Eq. 11.
#[derive(Debug, Clone)]
pub struct Separator {
    /// `w` and then `γ`.
    pub slopes: Vec<f64>,
    pub offset: f64,
    pub distance: f64,
}

/// A stage of refinement, as rounds that each end with the scoring of all samples.
trait Stage {
    /// Improves the point and the separator on the working set.
    fn step(
        &mut self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
        run: &Run,
    ) -> Result<()>;

    /// Chooses candidates by `scores`, which are zero at the present point, and says whether to go on.
    fn goes_on(&self, search: &mut Search<Separation>, scores: &mut [f64], run: &Run) -> bool;
}

impl Region<'_> {
    /// The best separator of the one row of `query`. It is zero inside the region.
    pub fn separator(&self, query: Samples, stopping: Stopping, run: &Run) -> Result<Separator> {
        query.expect_features(self.features())?;
        ensure(query.count() == 1, || "a separator is for one query".into())?;
        let mut searches = driver::with_block("x", query, 0..1, |block| {
            driver::solve(self, block, stopping, run)
        })?;
        let Search { upper, state: Separation { mut slopes, mut offset, .. }, .. } =
            searches.swap_remove(0);
        slopes.resize(self.lifted(query).dimension(), 0.0);
        if self.keeps_origin() {
            // Eq. 11 measures from the vertex, so the offset loses the vertex's own score.
            let vertex = Samples::F64(aview1(self.vertex).insert_axis(Axis(0)));
            let mut lifted = vec![0.0; slopes.len()];
            self.lifted(vertex).load(0, &mut lifted);
            offset -= dot(&slopes, &lifted);
        }
        Ok(Separator { slopes, offset, distance: upper })
    }

    /// Whether lifted points are measured from the lifted origin, which changes no distance.
    ///
    /// One huge sample drags the vertex away, and centring on it would round the others off.
    fn keeps_origin(&self) -> bool {
        self.hull.prepared.is_uneven && !self.hull.prepared.is_centred()
    }

    fn lifted<'a>(&'a self, samples: Samples<'a>) -> Embedded<'a> {
        let lift = if self.extended { Lift::Moduli } else { Lift::Norm };
        if self.keeps_origin() {
            Embedded { samples, centre: &[], lift, vertex: self.vertex }
        } else {
            Embedded { samples, centre: self.vertex, lift, vertex: &[] }
        }
    }

    /// Takes the programme's tolerance off the scores of huge samples, or it would swamp the
    /// margin.
    ///
    /// With `λ` the nearest point's weights, the margin is then above the distance by at most
    /// `SCORE_ERROR |w| Σ λᵢ |aᵢ|` over the huge samples, whose weights are tiny.
    fn discount_huge_samples(&self, search: &Search<Separation>, scores: &mut [f64]) {
        let lengths: Vec<f64> = self.hull.prepared.lengths().collect();
        let longest_ordinary = HUGE * (search.state.set.level(&lengths) + search.upper);
        let error = SCORE_ERROR * norm(&search.state.slopes);
        for (score, length) in scores.iter_mut().zip(lengths) {
            *score -= error * (length - longest_ordinary).max(0.0);
        }
    }

    fn samples(&self) -> Embedded<'_> {
        self.lifted(self.hull.samples)
    }

    /// The distance that `residual` stands for.
    fn loss(&self, residual: &[f64]) -> f64 {
        let (plain, lifted) = residual.split_at(self.features());
        match self.metric {
            Metric::L1 => sum_of(plain, f64::abs) + sum_of(lifted, |excess| excess.max(0.0)),
            Metric::L2 => {
                (dot(plain, plain) + sum_of(lifted, |excess| excess.max(0.0).powi(2))).sqrt()
            }
        }
    }

    /// Makes `residual` the lifted `query` less the point that `members` make.
    fn residual_of(
        &self,
        members: &[Member],
        query: &[f64],
        residual: &mut Vec<f64>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Workspace { vectors, row, .. } = workspace;
        self.samples()
            .gather(&members.iter().map(|member| member.0).collect::<Vec<_>>(), vectors)?;
        row.reshape(1, query.len())?;
        row.row_mut(0).copy_from_slice(query);
        let terms =
            members.iter().enumerate().map(|(slot, member)| (-member.1, vectors.padded(slot)));
        combine(row.padded_mut(0), terms);
        residual.clear();
        residual.extend_from_slice(row.row(0));
        Ok(())
    }

    /// Moves a search to the point that its members make.
    fn move_to_members(
        &self,
        search: &mut Search<Separation>,
        query: &[f64],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Separation { set, residual, .. } = &mut search.state;
        self.residual_of(&set.members, query, residual, workspace)?;
        search.upper = search.upper.min(self.loss(residual));
        Ok(())
    }

    /// Takes the searches through a stage in step, so that one product scores the samples for all.
    fn run_stage(
        &self,
        mut stage: impl Stage,
        block: &Block,
        searches: &mut [&mut Search<Separation>],
        run: &Run,
    ) -> Result<()> {
        let queries = self.lifted(block.queries);
        let mut active: Vec<_> = searches
            .iter_mut()
            .filter(|search| search.upper > 0.0 && !search.is_beaten())
            .collect();
        active.iter_mut().for_each(|search| search.state.rounds = 0);
        let (mut separators, mut scores) = (Matrix::default(), Matrix::default());
        let (mut query, mut heights) = (vec![0.0; queries.dimension()], Vec::new());
        while !active.is_empty() {
            separators.reshape(active.len(), query.len())?;
            heights.clear();
            for (slot, search) in active.iter_mut().enumerate() {
                queries.load(search.query, &mut query);
                Workspace::with(|workspace| stage.step(search, &query, workspace, run))?;
                search.state.rounds += 1;
                separators.row_mut(slot).copy_from_slice(&search.state.slopes);
                heights.push(dot(&search.state.slopes, &query));
            }
            self.samples().products(separators.view(), &mut scores, run)?;
            let mut rows = scores.padded_rows_mut().zip(&heights);
            active.retain_mut(|search| {
                rows.next().is_some_and(|(scores, height)| {
                    if self.metric == Metric::L1 && self.hull.prepared.is_uneven {
                        self.discount_huge_samples(search, scores);
                    }
                    let state = &mut search.state;
                    scores[self.hull.samples.count()..].fill(f64::MIN);
                    state.offset = largest(scores);
                    let dual_norm =
                        if self.metric == Metric::L2 { norm(&state.slopes) } else { 1.0 };
                    state.margin = (height - state.offset) / dual_norm;
                    search.lower = search.lower.max(state.margin);
                    let level = state.set.level(scores);
                    scores.iter_mut().for_each(|score| *score -= level);
                    !search.is_beaten() && stage.goes_on(search, scores, run)
                })
            });
        }
        Ok(())
    }

    /// Projects onto the hull: it is no farther than the region, and has the same points.
    fn start_from_hull(
        &self,
        block: &Block,
        searches: &mut [&mut Search<Separation>],
        run: &Run,
    ) -> Result<()> {
        searches.iter_mut().for_each(|search| search.state.hull.cutoff = search.cutoff);
        let mut projections: Vec<_> =
            searches.iter_mut().map(|search| &mut search.state.hull).collect();
        (0..Polytope::STAGES)
            .try_for_each(|stage| self.hull.refine(stage, block, &mut projections, run))?;
        for search in searches {
            let Separation { hull, set, .. } = &mut search.state;
            set.members = self.hull.members(&hull.state).collect();
            search.lower = hull.lower;
            if hull.upper == 0.0 {
                search.upper = 0.0;
            }
        }
        Ok(())
    }
}

impl ClassModel for Region<'_> {
    type State = Separation;
    const STAGES: usize = 3;

    fn features(&self) -> usize {
        self.hull.features()
    }

    fn search_bytes(&self) -> usize {
        self.hull.search_bytes() + self.samples().dimension() * size_of::<f64>()
    }

    fn batch(&self) -> usize {
        self.hull.batch().min(BATCH)
    }

    fn bound(
        &self,
        block: &Block,
        _: Wanted,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Separation>>> {
        ensure(self.vertex.len() == self.features(), || "the vertex has the wrong length".into())?;
        let queries = self.lifted(block.queries);
        let (mut residual, mut sample) =
            (vec![0.0; queries.dimension()], vec![0.0; queries.dimension()]);
        let open = |hull: Search<Projection>| {
            queries.load(hull.query, &mut residual);
            self.samples().load(hull.state.set.members[0].0, &mut sample);
            residual.iter_mut().zip(&sample).for_each(|(entry, sample)| *entry -= sample);
            let query = hull.query;
            let state = Separation {
                hull,
                set: WorkingSet::default(),
                goal: Goal::new(stopping),
                slopes: Vec::new(),
                offset: 0.0,
                margin: 0.0,
                residual: Vec::new(),
                rounds: 0,
                progressed: true,
                radius: 0.0,
                programme: Programme::default(),
            };
            Search::new(query, self.loss(&residual), state)
        };
        Ok(self.hull.bound(block, Wanted::All, stopping, run)?.into_iter().map(open).collect())
    }

    fn refine(
        &self,
        stage: usize,
        block: &Block,
        searches: &mut [&mut Search<Separation>],
        run: &Run,
    ) -> Result<()> {
        match (stage, self.metric) {
            (0, metric) => {
                self.start_from_hull(block, searches, run)?;
                match metric {
                    Metric::L1 => self.run_stage(smoothing::FirstGuess(self), block, searches, run),
                    Metric::L2 => Ok(()),
                }
            }
            (1, Metric::L1) => self.run_stage(smoothing::Newton(self), block, searches, run),
            (_, Metric::L1) => {
                self.run_stage(programme::Simplex::new(self, run), block, searches, run)
            }
            (1, Metric::L2) => self.run_stage(euclidean::Newton(self), block, searches, run),
            (_, Metric::L2) => Ok(()),
        }
    }

    fn members(&self, state: &Separation) -> impl Iterator<Item = Member> {
        state.set.members.iter().copied()
    }
}
