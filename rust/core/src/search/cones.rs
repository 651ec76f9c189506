//! The search whose queries are cones, among classes that are cones.

use std::sync::Arc;

use ndarray::{Array2, Axis};

use super::driver::{Driver, Neighbours, Wanted};
use super::route::{Gallery, Route};
use super::shortlist::Shortlist;
use crate::error::ensure;
use crate::linalg::matrix::zeros;
use crate::models::cones::{BoundScratch, QueryCone, QuerySketch, SpannedCone, least_distances};
use crate::run::block_size;
use crate::{Result, Run, Samples, Stopping};

/// This many queries share one reading of each class's basis.
const BLOCK_QUERIES: usize = 32;
/// The classes that one task bounds.
const TASK_CLASSES: usize = 16;

/// The cones of a gallery's classes. A query is the generators of another cone.
pub struct ConeStore {
    cones: Vec<Arc<SpannedCone>>,
}

impl ConeStore {
    pub fn new(cones: Vec<Arc<SpannedCone>>) -> Self {
        Self { cones }
    }

    pub fn cones(&self) -> &[Arc<SpannedCone>] {
        &self.cones
    }

    /// The mean squared sine of the angles between each query (a row) and each of `classes`.
    pub fn distances(
        &self,
        queries: &[Samples],
        classes: &[usize],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Array2<f64>> {
        self.check(classes)?;
        let mut out = zeros(queries.len(), classes.len())?;
        let class = |class: usize| &*self.cones[class];
        let size = block_size(queries.len(), BLOCK_QUERIES);
        run.map(
            queries.chunks(size).zip(out.axis_chunks_iter_mut(Axis(0), size)),
            |(block, out)| {
                let queries = &spanned(block, run)?[..];
                Driver { queries, n_queries: block.len(), class, stopping, run }
                    .distances(classes, out)?;
                run.advance(block.len());
                Ok(())
            },
        )?;
        Ok(out)
    }

    /// The wanted ones among `classes`, numbered by their places there.
    pub fn nearest(
        &self,
        queries: &[Samples],
        classes: &[usize],
        wanted: Wanted,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Neighbours> {
        self.check(classes)?;
        let gallery = Gallery { classes: classes.len(), features: 0, largest: 0, has_bounds: true };
        let route = Route::choose(gallery, wanted, run.forced());
        let class = |place: usize| &*self.cones[classes[place]];
        let size = block_size(queries.len(), BLOCK_QUERIES.min(route.block_queries));
        let parts = run.map(queries.chunks(size), |block| {
            let queries = &spanned(block, run)?[..];
            let shortlist = if route.is_scanned {
                self.shortlist(queries, classes, wanted, run)?
            } else {
                Shortlist::of_all(block.len(), classes.len(), wanted)
            };
            let driver = Driver { queries, n_queries: block.len(), class, stopping, run };
            let found = driver.nearest(shortlist, wanted, route.waves)?;
            run.advance(block.len());
            Ok(found)
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// All of `classes`, each with the lower bound that the spans give.
    fn shortlist(
        &self,
        queries: &[QueryCone],
        classes: &[usize],
        wanted: Wanted,
        run: &Run,
    ) -> Result<Shortlist> {
        let sketches = run.map(queries, |query| QuerySketch::of_query(&query.cone))?;
        let bounds = run.map(classes.chunks(TASK_CLASSES), |classes| {
            let mut scratch = BoundScratch::default();
            let mut bounds = Vec::with_capacity(classes.len() * queries.len());
            for &class in classes {
                least_distances(&sketches, &self.cones[class], &mut scratch, &mut bounds)?;
            }
            Ok(bounds)
        })?;
        run.counters().bounded(queries.len() * classes.len());
        let mut shortlist = Shortlist::new(queries.len(), wanted);
        for (place, lowers) in bounds.iter().flat_map(|task| task.chunks(queries.len())).enumerate()
        {
            for (query, &lower) in lowers.iter().enumerate() {
                shortlist.offer_to(query, place, lower, 1.0);
            }
        }
        Ok(shortlist)
    }

    fn check(&self, classes: &[usize]) -> Result<()> {
        ensure(classes.iter().all(|&class| class < self.cones.len()), || "no such class".into())
    }
}

fn spanned<'a>(queries: &[Samples<'a>], run: &Run) -> Result<Vec<QueryCone<'a>>> {
    run.map(queries, |&generators| QueryCone::new(generators, run))
}
