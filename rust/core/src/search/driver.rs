//! Measures queries against class models: blocking, pruning, threads and cancellation.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::{ArrayViewMut2, Axis};

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::run::{block_size, blocks};
use crate::solver::active_set::Member;
use crate::{Result, Run, Samples, Stopping};

/// The most queries in a block, and the bytes that a block's searches should stay under.
const BLOCK_QUERIES: usize = 256;
const BLOCK_BYTES: usize = 64 << 20;
/// A class is dropped only when it is farther by more than the bounds' rounding and tolerances.
const PRUNING_MARGIN: f64 = 1e-5;

/// A convex set whose distance from a query can be bounded, and the bounds refined.
pub trait ClassModel: Sync {
    /// What a search keeps between stages.
    type State: Send;
    /// The number of stages of refinement. After the last, `upper` is the distance.
    const STAGES: usize;

    fn features(&self) -> usize;

    /// About the bytes that one search holds.
    fn search_bytes(&self) -> usize;

    /// How many searches to refine together.
    fn batch(&self) -> usize;

    /// A search for each query of the block, with a first upper bound.
    fn bound(
        &self,
        block: &Block,
        wanted: Wanted,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Self::State>>>;

    /// Takes each search through `stage`, or until it is beaten.
    fn refine(
        &self,
        stage: usize,
        block: &Block,
        searches: &mut [&mut Search<Self::State>],
        run: &Run,
    ) -> Result<()>;

    /// The samples that make up the nearest point of a finished search.
    fn members(&self, state: &Self::State) -> impl Iterator<Item = Member>;
}

/// The search for one query's distance from one class.
pub struct Search<State> {
    /// The query's row in its block.
    pub query: usize,
    pub lower: f64,
    pub upper: f64,
    /// Another class is known to be this near.
    pub cutoff: f64,
    pub state: State,
}

impl<State> Search<State> {
    pub(crate) fn new(query: usize, upper: f64, state: State) -> Self {
        Self { query, lower: 0.0, upper, cutoff: f64::INFINITY, state }
    }

    pub(crate) fn is_beaten(&self) -> bool {
        self.lower > self.cutoff * (1.0 + PRUNING_MARGIN)
    }
}

/// Some valid queries in float64.
pub struct Block<'a> {
    pub(crate) queries: Samples<'a>,
    pub(crate) squares: Vec<f64>,
    directions: OnceLock<Result<Matrix<f32>>>,
}

impl Block<'_> {
    /// The queries at unit length in float32, converted when a class first asks.
    pub(crate) fn directions(&self) -> Result<&Matrix<f32>> {
        let convert = || {
            let (mut directions, unit) = (Matrix::default(), |row: usize| {
                1.0 / self.squares[row].max(f64::MIN_POSITIVE).sqrt()
            });
            self.queries.round_rows(0..self.squares.len(), unit, &mut directions)?;
            Ok(directions)
        };
        self.directions.get_or_init(convert).as_ref().map_err(Clone::clone)
    }
}

/// Runs `work` on the queries `rows`, converted once for all classes.
pub(crate) fn with_block<T>(
    name: &str,
    queries: Samples,
    rows: Range<usize>,
    work: impl FnOnce(&Block) -> Result<T>,
) -> Result<T> {
    let (given, mut converted) = (queries.slice(rows.clone()), Matrix::default());
    let block = match given {
        Samples::F64(_) => given,
        Samples::F32(_) => {
            Embedded::new(given, &[]).panel(0..rows.len(), &mut converted)?;
            Samples::F64(converted.array_view())
        }
    };
    let squares = block.squared_lengths();
    queries.validate_by(name, rows, &squares)?;
    work(&Block { queries: block, squares, directions: OnceLock::new() })
}

pub(crate) fn block_limit<M: ClassModel>(models: &[M]) -> usize {
    let bytes = |model: &M| model.search_bytes() + size_of::<Search<M::State>>();
    (BLOCK_BYTES / models.iter().map(bytes).sum::<usize>().max(1)).clamp(1, BLOCK_QUERIES)
}

fn refine<M: ClassModel>(
    model: &M,
    stages: Range<usize>,
    block: &Block,
    searches: &mut [&mut Search<M::State>],
    run: &Run,
) -> Result<()> {
    let batch = block_size(searches.len(), model.batch());
    run.map(searches.chunks_mut(batch), |batch| {
        stages.clone().try_for_each(|stage| model.refine(stage, block, batch, run))
    })?;
    Ok(())
}

/// The finished search of each query of a block.
pub(crate) fn solve<M: ClassModel>(
    model: &M,
    block: &Block,
    stopping: Stopping,
    run: &Run,
) -> Result<Vec<Search<M::State>>> {
    let mut searches = model.bound(block, Wanted::All, stopping, run)?;
    refine(model, 0..M::STAGES, block, &mut searches.iter_mut().collect::<Vec<_>>(), run)?;
    Ok(searches)
}

/// Which distances are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    All,
    /// Just enough to tell the nearest class. Beaten classes are at infinity, and the entry of a
    /// class that has beaten all others may be only an upper bound.
    Nearest,
}

/// Writes the distance from each query (a row of `out`) to each class (a column).
pub fn distances<M: ClassModel>(
    models: &[M],
    queries: Samples,
    wanted: Wanted,
    stopping: Stopping,
    mut out: ArrayViewMut2<f64>,
    run: &Run,
) -> Result<()> {
    models.iter().try_for_each(|model| queries.expect_features(model.features()))?;
    ensure(out.dim() == (queries.count(), models.len()), || {
        "the output has the wrong shape".into()
    })?;
    let limit = block_limit(models);
    let outputs = out.axis_chunks_iter_mut(Axis(0), block_size(queries.count(), limit));
    run.map(blocks(queries.count(), limit).zip(outputs), |(rows, mut out)| {
        with_block("X", queries, rows.clone(), |block| match wanted {
            Wanted::Nearest => race(models, block, stopping, out, run),
            Wanted::All => {
                run.map(models.iter().zip(out.columns_mut()), |(model, mut column)| {
                    let searches = solve(model, block, stopping, run)?;
                    searches.iter().for_each(|search| column[search.query] = search.upper);
                    Ok(())
                })?;
                Ok(())
            }
        })?;
        run.advance(rows.len());
        Ok(())
    })?;
    Ok(())
}

/// Stage by stage, refines each query's leading class and then its rivals, until one is left.
fn race<M: ClassModel>(
    models: &[M],
    block: &Block,
    stopping: Stopping,
    mut out: ArrayViewMut2<f64>,
    run: &Run,
) -> Result<()> {
    let mut classes =
        run.map(models, |model| model.bound(block, Wanted::Nearest, stopping, run))?;
    let mut standings = rank(&mut classes, out.nrows());
    for stage in 0..M::STAGES {
        let leaders: Vec<usize> = standings.iter().map(|standing| standing.leader).collect();
        for leading in [true, false] {
            run.map(models.iter().zip(&mut classes).enumerate(), |(class, (model, searches))| {
                let is_due = |search: &&mut Search<_>| {
                    standings[search.query].left > 1 && (leaders[search.query] == class) == leading
                };
                let mut due: Vec<_> = searches.iter_mut().filter(is_due).collect();
                refine(model, stage..stage + 1, block, &mut due, run)
            })?;
            standings = rank(&mut classes, out.nrows());
        }
    }
    out.fill(f64::INFINITY);
    for (class, searches) in classes.iter().enumerate() {
        searches.iter().for_each(|search| out[(search.query, class)] = search.upper);
    }
    Ok(())
}

#[derive(Clone)]
struct Standing {
    leader: usize,
    upper: f64,
    left: usize,
}

/// Finds each query's leader, hands its bound to the others, and drops those that it beats.
fn rank<State>(classes: &mut [Vec<Search<State>>], queries: usize) -> Vec<Standing> {
    let mut standings = vec![Standing { leader: 0, upper: f64::INFINITY, left: 0 }; queries];
    for (class, searches) in classes.iter().enumerate() {
        for search in searches {
            let standing = &mut standings[search.query];
            if search.upper < standing.upper {
                (standing.leader, standing.upper) = (class, search.upper);
            }
        }
    }
    for (class, searches) in classes.iter_mut().enumerate() {
        searches.retain_mut(|search| {
            let standing = &mut standings[search.query];
            let leads = standing.leader == class;
            search.cutoff = if leads { f64::INFINITY } else { standing.upper };
            standing.left += usize::from(!search.is_beaten());
            !search.is_beaten()
        });
    }
    standings
}

/// Distances, and the weights of the nearest points as the arrays of a CSR matrix.
#[derive(Debug, Default)]
pub struct Projections {
    pub distances: Vec<f64>,
    /// Where each query's entries end.
    pub ends: Vec<usize>,
    pub members: Vec<Member>,
}

/// Projects each query onto one class.
pub fn project<M: ClassModel>(
    model: &M,
    queries: Samples,
    stopping: Stopping,
    run: &Run,
) -> Result<Projections> {
    queries.expect_features(model.features())?;
    let limit = block_limit(std::slice::from_ref(model));
    let parts = run.map(blocks(queries.count(), limit), |rows| {
        let searches = with_block("X", queries, rows, |block| solve(model, block, stopping, run))?;
        let mut part = Projections::default();
        for search in &searches {
            part.distances.push(search.upper);
            part.members.extend(model.members(&search.state));
            part.ends.push(part.members.len());
        }
        Ok(part)
    })?;
    let mut whole = Projections::default();
    for part in parts {
        whole.distances.extend(part.distances);
        whole.ends.extend(part.ends.iter().map(|end| end + whole.members.len()));
        whole.members.extend(part.members);
    }
    Ok(whole)
}
