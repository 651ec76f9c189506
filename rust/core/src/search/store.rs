//! All classes of a gallery, and the three questions that it answers.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::block::{Block, with_block};
use super::driver::{Driver, Neighbours, Projections, Wanted};
use super::frames::{FrameMean, Tracks};
use super::model::ClassModel;
use super::route::{Gallery, Route};
use super::scan::{Products, Scan};
use super::segment::{Kind, Segment};
use super::sets::hull_pair_bounds;
use super::shortlist::{Bounds, Shortlist};
use crate::error::ensure;
use crate::linalg::matrix::zeros;
use crate::models::hull_pair::HullOfClass;
use crate::models::region::Separator;
use crate::run::{block_size, blocks};
use crate::{Error, Result, Run, Samples, Stopping};

/// One task scans about this many rows.
const SCANNED_ROWS: usize = 1 << 15;
/// The most query sets in a block.
const BLOCK_SETS: usize = 16;

#[derive(Clone, Copy)]
pub enum Queries<'a> {
    Vectors(Samples<'a>),
    /// Sets of `frames`, divided by `offsets`. Each is at the root mean square of their distances.
    Tracks {
        frames: Samples<'a>,
        offsets: &'a [usize],
    },
    /// Sets that count as their convex hulls.
    Hulls(&'a [Samples<'a>]),
}

impl Queries<'_> {
    pub fn count(&self) -> usize {
        match self {
            Self::Vectors(vectors) => vectors.count(),
            Self::Tracks { offsets, .. } => offsets.len() - 1,
            Self::Hulls(sets) => sets.len(),
        }
    }

    /// The vectors or frames in all.
    pub fn rows(&self) -> usize {
        match self {
            Self::Vectors(frames) | Self::Tracks { frames, .. } => frames.count(),
            Self::Hulls(sets) => sets.iter().map(Samples::count).sum(),
        }
    }

    fn check(&self, features: usize) -> Result<()> {
        match self {
            Self::Vectors(vectors) => vectors.expect_features(features),
            Self::Tracks { frames, offsets } => {
                let is_divided = offsets.is_sorted_by(|start, end| start < end)
                    && offsets.last() == Some(&frames.count());
                ensure(is_divided, || "the offsets do not divide the frames into sets".into())?;
                frames.expect_features(features)
            }
            Self::Hulls(sets) => sets.iter().try_for_each(|set| set.expect_features(features)),
        }
    }

    /// How many queries make a block, if `vectors` single ones would.
    fn block_limit(&self, vectors: usize) -> usize {
        match self {
            Self::Vectors(_) => vectors,
            Self::Tracks { .. } => vectors * self.count() / self.rows().max(1),
            Self::Hulls(_) => vectors.min(BLOCK_SETS),
        }
    }
}

/// Something to do with the driver of a block, whatever the kinds of its queries and classes.
trait Task {
    type Output;

    fn with<Q: Sync + ?Sized, Model: ClassModel<Q>>(
        self,
        driver: &Driver<Q, impl Fn(usize) -> Model + Sync>,
        bounds: impl FnOnce(Wanted) -> Result<Shortlist>,
    ) -> Result<Self::Output>;
}

struct Measure<'a> {
    classes: &'a [usize],
    out: ArrayViewMut2<'a, f64>,
}

impl Task for Measure<'_> {
    type Output = ();

    fn with<Q: Sync + ?Sized, Model: ClassModel<Q>>(
        self,
        driver: &Driver<Q, impl Fn(usize) -> Model + Sync>,
        _: impl FnOnce(Wanted) -> Result<Shortlist>,
    ) -> Result<()> {
        driver.distances(self.classes, self.out)
    }
}

struct Project {
    class: usize,
}

impl Task for Project {
    type Output = Projections;

    fn with<Q: Sync + ?Sized, Model: ClassModel<Q>>(
        self,
        driver: &Driver<Q, impl Fn(usize) -> Model + Sync>,
        _: impl FnOnce(Wanted) -> Result<Shortlist>,
    ) -> Result<Projections> {
        driver.project(self.class)
    }
}

struct Find {
    wanted: Wanted,
    route: Route,
    classes: usize,
}

impl Task for Find {
    type Output = Neighbours;

    fn with<Q: Sync + ?Sized, Model: ClassModel<Q>>(
        self,
        driver: &Driver<Q, impl Fn(usize) -> Model + Sync>,
        bounds: impl FnOnce(Wanted) -> Result<Shortlist>,
    ) -> Result<Neighbours> {
        let shortlist = if self.route.is_scanned {
            driver.run.counters().bounded(driver.n_queries * self.classes);
            bounds(self.wanted)?
        } else {
            Shortlist::of_all(driver.n_queries, self.classes, self.wanted)
        };
        driver.nearest(shortlist, self.wanted, self.route.waves)
    }
}

/// A class is known by its place among those of all segments.
pub struct Store<'a> {
    segments: Vec<Arc<Segment<'a>>>,
    /// The place of each segment's first class, and then the number of classes.
    starts: Vec<usize>,
    kind: Kind,
    gallery: Gallery,
    rows: usize,
}

impl<'a> Store<'a> {
    pub fn new(segments: Vec<Arc<Segment<'a>>>) -> Result<Self> {
        let first = segments.first().ok_or(Error::InvalidInput("a store needs a class".into()))?;
        let kind = first.kind;
        let mut gallery =
            Gallery { classes: 0, features: first.features(), largest: 0, has_bounds: true };
        let mut starts = vec![0];
        let mut rows = 0;
        for segment in &segments {
            let is_alike = segment.kind == kind && segment.features() == gallery.features;
            ensure(is_alike, || "the segments differ in kind or in features".into())?;
            gallery.classes += segment.len();
            gallery.largest = gallery.largest.max(segment.largest);
            gallery.has_bounds &= kind == Kind::HullPair || segment.sketch.is_some();
            starts.push(gallery.classes);
            rows += segment.rows();
        }
        Ok(Self { segments, starts, kind, gallery, rows })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn classes(&self) -> usize {
        self.gallery.classes
    }

    pub fn features(&self) -> usize {
        self.gallery.features
    }

    /// The samples in all, and of the largest class.
    pub fn rows(&self) -> (usize, usize) {
        (self.rows, self.gallery.largest)
    }

    /// The distance from each query (a row) to each of `classes` (a column).
    pub fn distances(
        &self,
        queries: Queries,
        classes: &[usize],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Array2<f64>> {
        self.check(queries, classes)?;
        let mut out = zeros(queries.count(), classes.len())?;
        let limit = queries.block_limit(Route::block_queries_for_all(self.gallery.largest));
        let outputs = out.axis_chunks_iter_mut(Axis(0), block_size(queries.count(), limit));
        run.map(blocks(queries.count(), limit).zip(outputs), |(rows, mut out)| {
            self.run_block(queries, rows, Measure { classes, out: out.view_mut() }, stopping, run)
        })?;
        Ok(out)
    }

    /// At most the distances to `classes`: by their sketches if they have any, and otherwise exact.
    pub fn lower_bounds(
        &self,
        queries: Queries,
        classes: &[usize],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Array2<f64>> {
        self.check(queries, classes)?;
        let sketch_of = |&class: &usize| {
            let (segment, slot) = self.locate(class);
            Some((segment.sketch.as_ref()?, slot))
        };
        let sketches: Option<Vec<_>> = classes.iter().map(sketch_of).collect();
        let (Queries::Vectors(vectors), Some(sketches)) = (queries, sketches) else {
            return self.distances(queries, classes, stopping, run);
        };
        let mut out = zeros(vectors.count(), classes.len())?;
        let limit = Route::block_queries_for_all(0);
        let outputs = out.axis_chunks_iter_mut(Axis(0), block_size(vectors.count(), limit));
        run.map(blocks(vectors.count(), limit).zip(outputs), |(rows, mut out)| {
            with_block("X", vectors, rows, |block| {
                let scan = Scan::one_by_one(block, stopping)?;
                let mut products = Products::default();
                for (&(sketch, slot), mut column) in sketches.iter().zip(out.columns_mut()) {
                    let write = |_, bounds: Bounds| {
                        bounds.iter().for_each(|bound| column[bound.query] = bound.lower);
                    };
                    scan.for_each_class(sketch, slot..slot + 1, &mut products, write)?;
                }
                Ok(())
            })
        })?;
        Ok(out)
    }

    /// The wanted classes of each query.
    pub fn nearest(
        &self,
        queries: Queries,
        wanted: Wanted,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Neighbours> {
        self.check(queries, &[])?;
        ensure(wanted.count > 0, || "a search needs to want a class".into())?;
        let route = Route::choose(self.gallery, wanted, run.forced());
        let parts =
            run.map(blocks(queries.count(), queries.block_limit(route.block_queries)), |rows| {
                self.run_block(
                    queries,
                    rows,
                    Find { wanted, route, classes: self.classes() },
                    stopping,
                    run,
                )
            })?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// The point of one class that is nearest to each query.
    pub fn project(
        &self,
        queries: Queries,
        class: usize,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Projections> {
        self.check(queries, &[class])?;
        let limit = queries.block_limit(Route::block_queries_for_all(self.gallery.largest));
        let parts = run.map(blocks(queries.count(), limit), |rows| {
            self.run_block(queries, rows, Project { class }, stopping, run)
        })?;
        Ok(Projections::joined(parts))
    }

    /// The best separator of the one row of `query` from the first class, which is a region.
    pub fn separator(&self, query: Samples, stopping: Stopping, run: &Run) -> Result<Separator> {
        let Kind::Region { extended, metric } = self.kind else {
            return Err(Error::InvalidInput("only a region has a separator".into()));
        };
        self.segments[0].region(0, extended, metric).separator(query, stopping, run)
    }

    fn check(&self, queries: Queries, classes: &[usize]) -> Result<()> {
        ensure(classes.iter().all(|&class| class < self.classes()), || "no such class".into())?;
        let is_flat = matches!(self.kind, Kind::Flat { .. });
        let is_vectors = matches!(queries, Queries::Vectors(_));
        ensure(is_vectors || !is_flat, || "flats take only vectors as queries".into())?;
        queries.check(self.features())
    }

    fn locate(&self, class: usize) -> (&Segment<'a>, usize) {
        let index = self.starts.partition_point(|&start| start <= class) - 1;
        (&self.segments[index], class - self.starts[index])
    }

    /// Does `task` for the queries `rows`, with the model that suits them and the classes.
    fn run_block<T: Task>(
        &self,
        queries: Queries,
        rows: Range<usize>,
        task: T,
        stopping: Stopping,
        run: &Run,
    ) -> Result<T::Output> {
        let n_queries = rows.len();
        let polytope = |class| {
            let (segment, slot) = self.locate(class);
            segment.polytope(slot)
        };
        let output = match queries {
            Queries::Vectors(vectors) => with_block("X", vectors, rows, |queries| {
                let bounds = |wanted| self.scan(queries, None, wanted, stopping, run);
                match self.kind {
                    Kind::Region { extended, metric } => {
                        let class = |class| {
                            let (segment, slot) = self.locate(class);
                            segment.region(slot, extended, metric)
                        };
                        task.with(&Driver { queries, n_queries, class, stopping, run }, bounds)
                    }
                    Kind::Flat { .. } => {
                        let class = |class| {
                            let (segment, slot) = self.locate(class);
                            segment.flat(slot)
                        };
                        task.with(&Driver { queries, n_queries, class, stopping, run }, bounds)
                    }
                    _ => {
                        let class = polytope;
                        task.with(&Driver { queries, n_queries, class, stopping, run }, bounds)
                    }
                }
            }),
            Queries::Tracks { frames, offsets } => {
                let (first, last) = (offsets[rows.start], offsets[rows.end]);
                let offsets: Vec<_> =
                    offsets[rows.start..=rows.end].iter().map(|at| at - first).collect();
                with_block("X", frames, first..last, |block| {
                    let tracks = Tracks { block, offsets: &offsets };
                    let class = |class| FrameMean(polytope(class));
                    let driver = Driver { queries: &tracks, n_queries, class, stopping, run };
                    task.with(&driver, |wanted| {
                        self.scan(block, Some(&offsets), wanted, stopping, run)
                    })
                })
            }
            Queries::Hulls(sets) => {
                let class = |class| {
                    let (segment, slot) = self.locate(class);
                    HullOfClass(segment.samples_of(slot))
                };
                let sets = &sets[rows];
                let driver = Driver { queries: sets, n_queries, class, stopping, run };
                task.with(&driver, |wanted| {
                    hull_pair_bounds(sets, self.classes(), class, wanted, stopping, run)
                })
            }
        }?;
        run.advance(n_queries);
        Ok(output)
    }

    /// Bounds every class by its sketch. With `tracks`, the rows of `block` are their frames.
    fn scan(
        &self,
        block: &Block,
        tracks: Option<&[usize]>,
        wanted: Wanted,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Shortlist> {
        let scan = Scan::new(block, stopping)?;
        let n_queries = tracks.map_or(block.queries.count(), |offsets| offsets.len() - 1);
        let segments_a_task = (SCANNED_ROWS * self.segments.len()).div_ceil(self.rows);
        // The frames of a track may be in several parts, so one task takes them all.
        let n_parts = if tracks.is_some() { 1 } else { scan.parts() };
        let runs = blocks(self.segments.len(), segments_a_task);
        let tasks = runs.flat_map(|indices| (0..n_parts).map(move |part| (part, indices.clone())));
        let shortlists = run.map(tasks, |(part, indices)| {
            let mut shortlist = Shortlist::new(n_queries, wanted);
            let products = &mut Products::default();
            for index in indices {
                run.check()?;
                let Some(sketch) = &self.segments[index].sketch else { continue };
                let first = self.starts[index];
                match tracks {
                    Some(offsets) => {
                        scan.offer_to_tracks(offsets, sketch, first, products, &mut shortlist)?
                    }
                    None => scan.offer(part, sketch, first, products, &mut shortlist)?,
                }
            }
            Ok(shortlist)
        })?;
        Ok(shortlists.into_iter().fold(Shortlist::new(n_queries, wanted), Shortlist::merge))
    }
}
