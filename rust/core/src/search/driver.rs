//! The one search, for vectors and for sets: best first, with the searches batched by class.

use ndarray::ArrayViewMut2;

use super::model::{Aim, ClassModel, Search};
use super::shortlist::{BestUppers, Candidate, Shortlist};
use crate::run::block_size;
use crate::{Member, Result, Run, Stopping};

/// A class is dropped only when it is farther by this share, which is more than the error of any
/// bound or distance. So a search also finds every class that may tie with a wanted one.
pub const TIE_MARGIN: f64 = 1e-4;
/// Each wave opens this many times as many classes for a query as the one before.
const WAVE_GROWTH: usize = 8;

/// Which classes a search has to find for each query.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    /// The nearest `count`, which is at least one.
    pub count: usize,
    /// And all whose squared distance is within this of the last of those.
    pub slack: f64,
    /// Without this, a class that has beaten all the others may get only an upper bound.
    pub needs_distances: bool,
}

impl Wanted {
    /// The farthest that a wanted class can be, if the last of the nearest is at `last`.
    pub(crate) fn cutoff(&self, last: f64) -> f64 {
        if self.slack > 0.0 { (last * last + self.slack).sqrt() } else { last }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Neighbour {
    pub class: usize,
    pub distance: f64,
}

/// For each query, the wanted classes and any that nearly tie with them, nearest first.
pub type Neighbours = Vec<Vec<Neighbour>>;

/// How a search opens the classes of its shortlist.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Waves {
    /// How many classes each query opens at first, and at most at a time.
    pub first: usize,
    pub most: usize,
    pub aim: Aim,
}

/// A block of queries, and the classes to measure them against.
pub(crate) struct Driver<'a, Queries: ?Sized, Classes> {
    pub queries: &'a Queries,
    pub n_queries: usize,
    /// The model of the class at a place.
    pub class: Classes,
    pub stopping: Stopping,
    pub run: &'a Run,
}

/// The searches that are under way in one class.
struct Group<State> {
    class: usize,
    searches: Vec<Search<State>>,
}

/// What is known of one query's nearest classes.
struct Standing {
    /// The shortlisted classes that have no search yet.
    unopened: Vec<Candidate>,
    /// The last wanted class is no farther than this.
    last: f64,
    /// The same by the open searches alone. Those at or below it are the leaders.
    last_open: f64,
    n_open: usize,
}

/// The leaders go first, since their distances let the others stop early.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Leaders,
    Rivals,
}

impl Standing {
    fn is_decided(&self, wanted: Wanted) -> bool {
        !wanted.needs_distances && self.n_open + self.unopened.len() == 1
    }

    /// Takes out the `count` unopened classes with the lowest bounds.
    fn next_wave(&mut self, count: usize) -> impl Iterator<Item = Candidate> {
        let kept = self.unopened.len().saturating_sub(count);
        if kept > 0 {
            self.unopened.select_nth_unstable_by(kept, |left, right| {
                right.lower.total_cmp(&left.lower).then(right.class.cmp(&left.class))
            });
        }
        self.unopened.drain(kept..)
    }
}

impl<Queries, Classes, Model> Driver<'_, Queries, Classes>
where
    Queries: Sync + ?Sized,
    Classes: Fn(usize) -> Model + Sync,
    Model: ClassModel<Queries>,
{
    /// The finished search of every query in one class.
    pub fn solve(&self, class: usize) -> Result<Vec<Search<Model::State>>> {
        let model = (self.class)(class);
        let rows: Vec<usize> = (0..self.n_queries).collect();
        let mut searches =
            model.open(self.queries, &rows, Aim::Distance, self.stopping, self.run)?;
        self.run.counters().opened(searches.len());
        self.refine(&model, 0..Model::STAGES, &mut searches.iter_mut().collect::<Vec<_>>())?;
        Ok(searches)
    }

    /// Writes the distance from each query (a row of `out`) to each of `classes` (a column).
    pub fn distances(&self, classes: &[usize], mut out: ArrayViewMut2<f64>) -> Result<()> {
        self.run.map(classes.iter().zip(out.columns_mut()), |(&class, mut column)| {
            self.solve(class)?.iter().for_each(|search| column[search.query] = search.upper);
            Ok(())
        })?;
        Ok(())
    }

    /// The distances and nearest points of all queries in one class.
    pub fn project(&self, class: usize) -> Result<Projections> {
        let model = (self.class)(class);
        let mut projections = Projections::default();
        for search in self.solve(class)? {
            projections.distances.push(search.upper);
            projections.members.extend(model.members(&search.state));
            projections.ends.push(projections.members.len());
        }
        Ok(projections)
    }

    /// Opens the shortlisted classes wave by wave, and then refines those left stage by stage.
    pub fn nearest(
        &self,
        shortlist: Shortlist,
        wanted: Wanted,
        waves: Waves,
    ) -> Result<Neighbours> {
        let standing =
            |(unopened, last)| Standing { unopened, last, last_open: f64::INFINITY, n_open: 0 };
        let mut standings: Vec<Standing> = shortlist.into_queries().map(standing).collect();
        let mut groups = Vec::new();
        rank(&mut groups, &mut standings, wanted);
        let mut wave = waves.first;
        loop {
            let opened = self.open_wave(&mut standings, wanted, wave, waves.aim)?;
            if opened.is_empty() {
                break;
            }
            groups.extend(opened);
            rank(&mut groups, &mut standings, wanted);
            self.race(0, &mut groups, &mut standings, wanted)?;
            wave = (wave * WAVE_GROWTH).min(waves.most).max(waves.first);
        }
        for stage in 1..Model::STAGES {
            self.race(stage, &mut groups, &mut standings, wanted)?;
        }
        Ok(results(groups, standings, wanted))
    }

    fn open_wave(
        &self,
        standings: &mut [Standing],
        wanted: Wanted,
        wave: usize,
        aim: Aim,
    ) -> Result<Vec<Group<Model::State>>> {
        let mut pairs = Vec::new();
        for (query, standing) in standings.iter_mut().enumerate() {
            if !standing.is_decided(wanted) {
                pairs.extend(standing.next_wave(wave).map(|candidate| (candidate, query)));
            }
        }
        pairs.sort_unstable_by_key(|(candidate, query)| (candidate.class, *query));
        self.run.counters().opened(pairs.len());
        self.run.map(pairs.chunk_by(|left, right| left.0.class == right.0.class), |pairs| {
            let class = pairs[0].0.class;
            let rows: Vec<usize> = pairs.iter().map(|pair| pair.1).collect();
            let model = (self.class)(class);
            let mut searches = model.open(self.queries, &rows, aim, self.stopping, self.run)?;
            for (search, (candidate, _)) in searches.iter_mut().zip(pairs) {
                search.lower = search.lower.max(candidate.lower);
            }
            Ok(Group { class, searches })
        })
    }

    /// Takes the searches that still matter through `stage`.
    fn race(
        &self,
        stage: usize,
        groups: &mut Vec<Group<Model::State>>,
        standings: &mut [Standing],
        wanted: Wanted,
    ) -> Result<()> {
        for turn in [Turn::Leaders, Turn::Rivals] {
            let is_due = |search: &&mut Search<Model::State>| {
                let standing = &standings[search.query];
                let has_turn = turn == Turn::Rivals || search.upper <= standing.last_open;
                search.stages_done == stage && has_turn && !standing.is_decided(wanted)
            };
            let mut due = Vec::new();
            for group in groups.iter_mut() {
                let searches: Vec<_> = group.searches.iter_mut().filter(is_due).collect();
                if !searches.is_empty() {
                    due.push((group.class, searches));
                }
            }
            if !due.is_empty() {
                self.run.map(due, |(class, mut searches)| {
                    self.refine(&(self.class)(class), stage..stage + 1, &mut searches)
                })?;
                rank(groups, standings, wanted);
            }
        }
        Ok(())
    }

    fn refine(
        &self,
        model: &Model,
        stages: std::ops::Range<usize>,
        searches: &mut [&mut Search<Model::State>],
    ) -> Result<()> {
        if stages.start == 0 {
            self.run.counters().solved(searches.len());
        }
        searches.iter_mut().for_each(|search| search.stages_done = stages.end);
        let batch = block_size(searches.len(), model.batch());
        self.run.map(searches.chunks_mut(batch), |batch| {
            stages.clone().try_for_each(|stage| model.refine(stage, self.queries, batch, self.run))
        })?;
        Ok(())
    }
}

/// Brings each query's cutoff up to date, hands it to the searches, and drops what it beats.
fn rank<State>(groups: &mut Vec<Group<State>>, standings: &mut [Standing], wanted: Wanted) {
    let mut uppers = vec![BestUppers::new(); standings.len()];
    for search in groups.iter().flat_map(|group| &group.searches) {
        uppers[search.query].insert(search.upper, wanted);
    }
    for (standing, uppers) in standings.iter_mut().zip(uppers) {
        standing.last_open = uppers.last(wanted);
        standing.last = standing.last.min(standing.last_open);
        standing.n_open = 0;
        let limit = wanted.cutoff(standing.last) * (1.0 + TIE_MARGIN);
        standing.unopened.retain(|candidate| candidate.lower <= limit);
    }
    groups.retain_mut(|group| {
        group.searches.retain_mut(|search| {
            let standing = &mut standings[search.query];
            // A search that sets the cutoff must not be beaten by the rounding of its own bounds.
            let sets_cutoff = search.upper <= standing.last;
            search.cutoff = if sets_cutoff { f64::INFINITY } else { wanted.cutoff(standing.last) };
            standing.n_open += usize::from(!search.is_beaten());
            !search.is_beaten()
        });
        !group.searches.is_empty()
    });
}

fn results<State>(
    groups: Vec<Group<State>>,
    standings: Vec<Standing>,
    wanted: Wanted,
) -> Neighbours {
    let mut found: Neighbours = vec![Vec::new(); standings.len()];
    for group in groups {
        for search in group.searches {
            found[search.query].push(Neighbour { class: group.class, distance: search.upper });
        }
    }
    for (neighbours, standing) in found.iter_mut().zip(standings) {
        // A class that won by its first bounds alone was never opened.
        let unopened = standing.unopened.iter();
        neighbours
            .extend(unopened.map(|won| Neighbour { class: won.class, distance: standing.last }));
        neighbours.sort_unstable_by(|left, right| {
            left.distance.total_cmp(&right.distance).then(left.class.cmp(&right.class))
        });
        if let Some(last) = neighbours.get(wanted.count - 1) {
            let limit = wanted.cutoff(last.distance) * (1.0 + TIE_MARGIN);
            neighbours.retain(|neighbour| neighbour.distance <= limit);
        }
    }
    found
}

/// Distances, and the weights of the nearest points as the arrays of a CSR matrix.
#[derive(Debug, Default)]
pub struct Projections {
    pub distances: Vec<f64>,
    /// Where each query's members end.
    pub ends: Vec<usize>,
    pub members: Vec<Member>,
}

impl Projections {
    pub(crate) fn joined(parts: Vec<Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.distances.extend(part.distances);
            whole.ends.extend(part.ends.iter().map(|end| end + whole.members.len()));
            whole.members.extend(part.members);
        }
        whole
    }
}

#[cfg(test)]
mod tests;
