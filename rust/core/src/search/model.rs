//! The one trait that every kind of class implements for the driver.

use super::driver::TIE_MARGIN;
use crate::{Member, Result, Run, Stopping};

/// What a search is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    /// It will be solved to the end, so early bounds are of no use.
    Distance,
    /// It may well be beaten.
    Ranking,
    /// And if it wins, its distance is not needed, so float32 will do at first.
    Screening,
}

/// A class whose distance from some `Queries` can be bounded, and the bounds refined.
pub(crate) trait ClassModel<Queries: ?Sized>: Sync {
    /// What a search keeps between stages.
    type State: Send;
    /// The number of stages of refinement. After the last, `upper` is the distance.
    const STAGES: usize;

    /// How many searches to refine together.
    fn batch(&self) -> usize;

    /// A search for each of the queries at `rows`, with its first bounds.
    fn open(
        &self,
        queries: &Queries,
        rows: &[usize],
        aim: Aim,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Self::State>>>;

    /// Takes each search through `stage`, or until it is beaten.
    fn refine(
        &self,
        stage: usize,
        queries: &Queries,
        searches: &mut [&mut Search<Self::State>],
        run: &Run,
    ) -> Result<()>;

    /// The samples that make up the nearest point of a finished search, if the model has one.
    fn members(&self, _state: &Self::State) -> impl Iterator<Item = Member> {
        std::iter::empty()
    }
}

/// The search for one query's distance from one class.
pub(crate) struct Search<State> {
    /// The query's row in its block.
    pub query: usize,
    pub lower: f64,
    pub upper: f64,
    /// The search may stop once its distance is known to be above this.
    pub cutoff: f64,
    /// The stages that the driver has taken it through.
    pub stages_done: usize,
    pub state: State,
}

impl<State> Search<State> {
    pub fn new(query: usize, upper: f64, state: State) -> Self {
        Self { query, lower: 0.0, upper, cutoff: f64::INFINITY, stages_done: 0, state }
    }

    pub fn is_beaten(&self) -> bool {
        self.lower > self.cutoff * (1.0 + TIE_MARGIN)
    }
}
