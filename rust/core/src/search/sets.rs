//! The bounds of the search whose queries are whole sets, hull against hull.

use super::driver::Wanted;
use super::shortlist::Shortlist;
use crate::linalg::embedded::Embedded;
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
