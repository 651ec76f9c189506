//! The searches whose queries are whole sets: hull against hull, and cone against cone.

use std::sync::Arc;

use ndarray::Array2;

use super::driver::{Driver, Neighbours, Wanted};
use super::route::{Gallery, Route};
use super::shortlist::Shortlist;
use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::zeros;
use crate::models::cones::SpannedCone;
use crate::models::hull_pair::{HullOfClass, separation};
use crate::{Result, Run, Samples, Stopping};

/// Bounds each pair of hulls by their gap along the line through their means.
pub(super) fn hull_pair_bounds<'a>(
    sets: &[Samples],
    classes: usize,
    class: impl Fn(usize) -> HullOfClass<'a> + Sync,
    wanted: Wanted,
    stopping: Stopping,
    run: &Run,
) -> Result<Shortlist> {
    let mean_of = |samples: Samples| Embedded::new(samples, &[]).mean(run);
    let set_means = run.map(sets, |&set| mean_of(set))?;
    let bounds = run.map(0..classes, |place| {
        let samples = class(place).0;
        let class_mean = mean_of(samples)?;
        let pairs = sets.iter().zip(&set_means);
        pairs
            .map(|(&set, mean)| separation([samples, set], [&class_mean, mean], stopping, run))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut shortlist = Shortlist::new(sets.len(), wanted);
    for (place, bounds) in bounds.into_iter().enumerate() {
        for (query, range) in bounds.into_iter().enumerate() {
            shortlist.offer_to(query, place, range.start, range.end);
        }
    }
    Ok(shortlist)
}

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
        run.map(
            queries.chunks(1).zip(out.axis_chunks_iter_mut(ndarray::Axis(0), 1)),
            |(queries, out)| {
                Driver { queries, n_queries: 1, class, stopping, run }.distances(classes, out)?;
                run.advance(1);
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
        let gallery =
            Gallery { classes: classes.len(), features: 0, largest: 0, has_bounds: false };
        let route = Route::choose(gallery, wanted, run.forced());
        let class = |place: usize| &*self.cones[classes[place]];
        let parts = run.map(queries.chunks(1), |queries| {
            let driver = Driver { queries, n_queries: 1, class, stopping, run };
            let found =
                driver.nearest(Shortlist::of_all(1, classes.len(), wanted), wanted, route.waves)?;
            run.advance(1);
            Ok(found)
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn check(&self, classes: &[usize]) -> Result<()> {
        ensure(classes.iter().all(|&class| class < self.cones.len()), || "no such class".into())
    }
}
