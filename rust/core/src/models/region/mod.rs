//! Polyhedral conic regions as class models (Cevikalp et al. 2021).
//!
//! Samples are centred on their mean and lifted. The region is the hull of the lifted samples plus
//! the rays `−eⱼ` of the lifted coordinates, so in those only a query's excess counts. Its distance
//! in one norm is `max w·x − maxᵢ w·aᵢ` over the unit ball of the dual norm with `γ ≥ 0`: every
//! point of the set bounds it from above, and every such `w` from below.
//!
//! A search starts at its projection onto the plain hull. For the L2 distance, `euclidean` goes on
//! from there. For the L1 distance, `smoothing` comes close and the linear `programme` finishes.

mod euclidean;
mod highs;
mod programme;
mod rounds;
mod smoothing;

use ndarray::{Axis, aview1};

use self::programme::Programme;
use crate::error::ensure;
use crate::linalg::embedded::{Embedded, Lift};
use crate::linalg::simd::{combine, dot, sum_of};
use crate::models::polytope::{Polytope, Projection};
use crate::search::block::{Block, with_block};
use crate::search::driver::Driver;
use crate::search::model::{Aim, ClassModel, Search};
use crate::solver::active_set::Member;
use crate::solver::column_generation::Progress;
use crate::solver::working_set::WorkingSet;
use crate::solver::workspace::Workspace;
use crate::{Result, Run, Samples, Stopping};

/// The most searches that are scored by one matrix product.
const BATCH: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    /// The linear programme, which bounds the largest weight.
    L1,
    L2,
}

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    /// The convex hull of the samples, where each search starts.
    pub hull: Polytope<'a>,
    /// The mean of the samples.
    pub vertex: &'a [f64],
    /// EPCCR rather than PCCR.
    pub extended: bool,
    pub metric: Metric,
}

/// One query's search for its best separator.
pub(crate) struct Separation {
    hull: Search<Projection>,
    set: WorkingSet,
    progress: Progress,
    /// The separator `(w, γ)`.
    slopes: Vec<f64>,
    /// The most that it gives a sample.
    offset: f64,
    /// The lower bound that it gives.
    margin: f64,
    /// The lifted query less the present point.
    residual: Vec<f64>,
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

impl Region<'_> {
    /// The best separator of the one row of `query`. It is zero inside the region.
    pub fn separator(&self, query: Samples, stopping: Stopping, run: &Run) -> Result<Separator> {
        query.expect_features(self.features())?;
        ensure(query.count() == 1, || "a separator is for one query".into())?;
        let mut searches = with_block("x", query, 0..1, |block| {
            Driver { queries: block, n_queries: 1, class: |_| *self, stopping, run }.solve(0)
        })?;
        let search = searches.swap_remove(0);
        let Separation { mut slopes, mut offset, .. } = search.state;
        slopes.resize(self.lifted(query).dimension(), 0.0);
        if self.keeps_origin() {
            // Eq. 11 measures from the vertex, so the offset loses the vertex's own score.
            let vertex = Samples::F64(aview1(self.vertex).insert_axis(Axis(0)));
            let mut lifted = vec![0.0; slopes.len()];
            self.lifted(vertex).load(0, &mut lifted);
            offset -= dot(&slopes, &lifted);
        }
        Ok(Separator { slopes, offset, distance: search.upper })
    }

    fn features(&self) -> usize {
        self.hull.samples.features()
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
        // The members come first, and the last row becomes the residual.
        let scratch = &mut workspace.scratch;
        scratch.reshape(members.len() + 1, query.len())?;
        let rows: Vec<usize> = members.iter().map(|&(member, _)| member).collect();
        self.samples().gather_into(&rows, scratch);
        let (samples, sum) = scratch.split_at_row(members.len());
        sum[..query.len()].copy_from_slice(query);
        combine(sum, members.iter().map(|&(_, weight)| -weight).zip(samples));
        residual.clear();
        residual.extend_from_slice(&sum[..query.len()]);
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

    /// Projects onto the plain hull. Its points give points of the region, and its distance is a
    /// lower bound, because the lifted coordinates only add to the loss and `|r|₂ ≤ |r|₁`.
    fn start_from_hull(
        &self,
        block: &Block,
        searches: &mut [&mut Search<Separation>],
        run: &Run,
    ) -> Result<()> {
        for search in searches.iter_mut() {
            search.state.hull.cutoff = search.cutoff;
        }
        let mut projections: Vec<_> =
            searches.iter_mut().map(|search| &mut search.state.hull).collect();
        for stage in 0..Polytope::STAGES {
            self.hull.refine(stage, block, &mut projections, run)?;
        }
        for search in searches {
            let Separation { hull, set, .. } = &mut search.state;
            set.members = self.hull.members(&hull.state).collect();
            search.lower = search.lower.max(hull.lower);
            if hull.upper == 0.0 {
                search.upper = 0.0;
            }
        }
        Ok(())
    }
}

impl ClassModel<Block<'_>> for Region<'_> {
    type State = Separation;
    const STAGES: usize = 3;

    fn batch(&self) -> usize {
        self.hull.batch().min(BATCH)
    }

    fn open(
        &self,
        block: &Block,
        rows: &[usize],
        _: Aim,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Separation>>> {
        let queries = self.lifted(block.queries);
        let mut residual = vec![0.0; queries.dimension()];
        let mut sample = vec![0.0; queries.dimension()];
        let projections = self.hull.open(block, rows, Aim::Distance, stopping, run)?;
        let mut searches = Vec::with_capacity(projections.len());
        for hull in projections {
            let query = hull.query;
            let (nearest, _) = hull.state.set.members[0];
            queries.load(query, &mut residual);
            self.samples().load(nearest, &mut sample);
            for (entry, sample) in residual.iter_mut().zip(&sample) {
                *entry -= sample;
            }
            let state = Separation {
                hull,
                set: WorkingSet::default(),
                progress: Progress::new(stopping),
                slopes: Vec::new(),
                offset: 0.0,
                margin: 0.0,
                residual: Vec::new(),
                radius: 0.0,
                programme: Programme::default(),
            };
            searches.push(Search::new(query, self.loss(&residual), state));
        }
        Ok(searches)
    }

    fn refine(
        &self,
        stage: usize,
        block: &Block,
        searches: &mut [&mut Search<Separation>],
        run: &Run,
    ) -> Result<()> {
        if stage == 0 {
            self.start_from_hull(block, searches, run)?;
        }
        match (self.metric, stage) {
            (Metric::L1, 0) => self.run_stage(smoothing::FirstGuess(self), block, searches, run),
            (Metric::L1, 1) => self.run_stage(smoothing::Newton(self), block, searches, run),
            (Metric::L1, _) => {
                self.run_stage(programme::Simplex::new(self, run), block, searches, run)
            }
            (Metric::L2, 1) => self.run_stage(euclidean::Newton::new(self), block, searches, run),
            (Metric::L2, _) => Ok(()),
        }
    }

    fn members(&self, state: &Separation) -> impl Iterator<Item = Member> {
        state.set.members.iter().copied()
    }
}
