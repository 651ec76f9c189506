//! Bounds on the distance from every class, by inner products in 8-bit integers.
//!
//! Each query `x` is rounded to a point `y` whose products with a sketch are exact. The bounds are
//! worked out for `y`, and widened by `|x − y|`, since no distance changes faster than its query.

mod bounds;
mod products;
mod queries;
mod rounding;
mod sketch;

use std::ops::Range;

use self::bounds::Lanes;
pub(super) use self::products::Products;
use self::queries::{Form, Group, RoundedQueries};
pub(super) use self::sketch::Sketch;
use super::block::Block;
use super::route;
use super::shortlist::{Bounds, Shortlist};
use crate::linalg::simd::vectorised;
use crate::{Result, Stopping};

/// Expanding a square loses digits. Its root is off by less than this share of the vectors' lengths.
const CANCELLATION: f64 = 1e-6;
/// A solver gives 0 for a distance below its `tol` of up to this many times those lengths.
const SNAPPED_LENGTHS: f64 = 4.0;

/// A block of queries, rounded once for all segments.
pub(super) struct Scan {
    queries: RoundedQueries,
    /// The share of the lengths of a query and a class by which their bounds are widened.
    allowance: f64,
}

impl Scan {
    /// For all classes of a sketch at once.
    pub fn new(block: &Block, stopping: Stopping) -> Result<Self> {
        Self::rounding(block, route::is_batched(block.queries.count()), stopping)
    }

    /// For a few classes of a sketch, since a batch always multiplies all of its rows.
    pub fn one_by_one(block: &Block, stopping: Stopping) -> Result<Self> {
        Self::rounding(block, false, stopping)
    }

    fn rounding(block: &Block, is_batched: bool, stopping: Stopping) -> Result<Self> {
        let allowance = CANCELLATION + SNAPPED_LENGTHS * stopping.tol;
        Ok(Self { queries: RoundedQueries::new(block, is_batched, allowance)?, allowance })
    }

    /// The number of parts in which threads can share out the queries.
    pub fn parts(&self) -> usize {
        match &self.queries.form {
            Form::Batches(groups) => groups.len(),
            // These are few, and one part reads each sketch from memory once for all.
            Form::Each(_) => 1,
        }
    }

    /// Offers `shortlist` the classes of `sketch`, which are numbered from `first_class`.
    pub fn offer(
        &self,
        part: usize,
        sketch: &Sketch,
        first_class: usize,
        products: &mut Products,
        shortlist: &mut Shortlist,
    ) -> Result<()> {
        self.for_each_class_in_part(
            part,
            sketch,
            0..sketch.classes.len(),
            products,
            #[inline(always)]
            |slot, bounds| shortlist.offer(first_class + slot, bounds),
        )
    }

    /// The same for all parts, where the rows of the block are the frames of sets, which `offsets` divide.
    pub fn offer_to_tracks(
        &self,
        offsets: &[usize],
        sketch: &Sketch,
        first_class: usize,
        products: &mut Products,
        shortlist: &mut Shortlist,
    ) -> Result<()> {
        let tracks = offsets.len() - 1;
        let lengths: Vec<usize> = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
        let track_of_frame: Vec<usize> =
            (0..tracks).flat_map(|track| std::iter::repeat_n(track, lengths[track])).collect();
        let mut lower_squares = vec![0.0; sketch.classes.len() * tracks];
        let mut upper_squares = lower_squares.clone();
        self.for_each_class(sketch, 0..sketch.classes.len(), products, |slot, bounds| {
            for bound in bounds.iter() {
                let pair = slot * tracks + track_of_frame[bound.query];
                lower_squares[pair] += bound.lower * bound.lower;
                upper_squares[pair] += bound.upper * bound.upper;
            }
        })?;
        for (pair, (lower, upper)) in lower_squares.iter().zip(&upper_squares).enumerate() {
            let track = pair % tracks;
            let frames = lengths[track] as f64;
            let class = first_class + pair / tracks;
            shortlist.offer_to(track, class, (lower / frames).sqrt(), (upper / frames).sqrt());
        }
        Ok(())
    }

    /// Hands `take` the bounds of each of the classes at `slots`, for some queries at a time.
    pub fn for_each_class(
        &self,
        sketch: &Sketch,
        slots: Range<usize>,
        products: &mut Products,
        mut take: impl FnMut(usize, Bounds),
    ) -> Result<()> {
        (0..self.parts()).try_for_each(|part| {
            self.for_each_class_in_part(part, sketch, slots.clone(), products, &mut take)
        })
    }

    fn for_each_class_in_part(
        &self,
        part: usize,
        sketch: &Sketch,
        slots: Range<usize>,
        products: &mut Products,
        mut take: impl FnMut(usize, Bounds),
    ) -> Result<()> {
        let take = &mut take;
        match &self.queries.form {
            Form::Batches(groups) => self.bound_group(&groups[part], sketch, slots, products, take),
            Form::Each(groups) => groups.iter().try_for_each(|group| {
                self.bound_group(group, sketch, slots.clone(), products, take)
            }),
        }
    }

    fn bound_group<const N: usize>(
        &self,
        group: &Group<N>,
        sketch: &Sketch,
        slots: Range<usize>,
        products: &mut Products,
        take: &mut impl FnMut(usize, Bounds),
    ) -> Result<()> {
        // A cone has no size of its own, so the queries give the unit that suits float32.
        let unit = if sketch.is_cone { self.queries.longest } else { sketch.extent };
        let classes = &sketch.classes[slots.clone()];
        let rows = classes[0].rows.start..classes[classes.len() - 1].rows.end;
        products.set_centre(sketch, rows, group.centre.as_ref(), unit);
        for panel in &group.panels {
            let rows = products.with_panel(sketch, panel)?;
            vectorised(
                #[inline(always)]
                || {
                    let lanes = Lanes::new(sketch, panel, rows, unit, self.allowance);
                    let mut lowers = [0.0; N];
                    let mut uppers = [0.0; N];
                    for (slot, class) in slots.clone().zip(classes) {
                        lanes.bound(class, &mut lowers, &mut uppers);
                        let lowers = &lowers[..panel.queries.len()];
                        let uppers = &uppers[..panel.queries.len()];
                        let first_query = panel.queries.start;
                        take(slot, Bounds { first_query, unit: unit * unit, lowers, uppers });
                    }
                },
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
