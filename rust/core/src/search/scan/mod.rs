//! Bounds on the distance from every class, by inner products in 8-bit integers.
//!
//! Each query `x` is rounded to a point `y` whose products with a sketch are exact. The bounds are
//! worked out for `y`, and widened by `|x − y|`, since no distance changes faster than its query.
//!
//! A class is seen from its *anchor* `m`: the mean of a hull, or the unit axis of a cone. With
//! `u = y − α m̂`, where `m̂` is the rounded anchor, and `α` is 1 for a hull and `y·m̂ / |m̂|²` for a
//! cone, the class is no farther than `|u|`. Its other rows say how much nearer it can be.

mod products;
mod queries;
mod sketch;

use std::ops::Range;

use self::products::Products;
use self::queries::RoundedQueries;
pub(super) use self::sketch::Sketch;
use self::sketch::{ClassSketch, Outline};
use super::block::Block;
use super::frames::root_mean_square;
use super::shortlist::Shortlist;
use crate::linalg::simd::vectorised;
use crate::{Result, Stopping};

/// Expanding `|u|²` loses digits. Its root is off by less than this share of the vectors' lengths.
const CANCELLATION: f64 = 1e-6;
/// A solver gives 0 for a distance below its `tol` of up to this many times those lengths.
const SNAPPED_LENGTHS: f64 = 4.0;

/// A block of queries, rounded once for all segments.
pub(super) struct Scan<'a> {
    queries: RoundedQueries,
    tracks: Option<&'a [usize]>,
    /// The share of the lengths of a query and a class by which their bounds are widened.
    allowance: f64,
}

/// One thread's buffers, each with an entry for every row of the block.
pub(super) struct Scratch {
    products: Products,
    on_centre: Vec<f64>,
    multiples: Vec<f64>,
    squares: Vec<f64>,
    /// The sum of the squares, or the largest, of `u`'s products with the class's other rows.
    reach: Vec<f64>,
    lowers: Vec<f64>,
    uppers: Vec<f64>,
}

impl<'a> Scan<'a> {
    pub fn new(block: &Block, tracks: Option<&'a [usize]>, stopping: Stopping) -> Result<Self> {
        let allowance = CANCELLATION + SNAPPED_LENGTHS * stopping.tol;
        Ok(Self { queries: RoundedQueries::new(block, allowance)?, tracks, allowance })
    }

    pub fn n_queries(&self) -> usize {
        self.tracks.map_or(self.queries.count(), |offsets| offsets.len() - 1)
    }

    pub fn scratch(&self) -> Scratch {
        let buffer = || vec![0.0; self.queries.count()];
        Scratch {
            products: Products::default(),
            on_centre: buffer(),
            multiples: buffer(),
            squares: buffer(),
            reach: buffer(),
            lowers: buffer(),
            uppers: buffer(),
        }
    }

    /// Offers `shortlist` the classes of `sketch`, which are numbered from `first_class`.
    pub fn bound(
        &self,
        sketch: &Sketch,
        first_class: usize,
        scratch: &mut Scratch,
        shortlist: &mut Shortlist,
    ) -> Result<()> {
        self.for_each_class(
            sketch,
            0..sketch.classes.len(),
            scratch,
            #[inline(always)]
            |slot, lowers, uppers| {
                self.offer(first_class + slot, lowers, uppers, shortlist);
            },
        )
    }

    /// Hands `take` each of the classes at `slots`, with its lower and upper bounds for all rows.
    pub fn for_each_class(
        &self,
        sketch: &Sketch,
        slots: Range<usize>,
        scratch: &mut Scratch,
        mut take: impl FnMut(usize, &[f64], &[f64]),
    ) -> Result<()> {
        scratch.products.start();
        vectorised(
            #[inline(always)]
            || {
                scratch.on_centre.fill(0.0);
                scratch.products.add_row(sketch, 0, &self.queries, &mut scratch.on_centre)?;
                for (slot, class) in slots.clone().zip(&sketch.classes[slots]) {
                    self.measure_from_anchor(sketch, class, scratch)?;
                    self.gather_reach(sketch, class, scratch)?;
                    self.write_bounds(sketch, class, scratch);
                    take(slot, &scratch.lowers, &scratch.uppers);
                }
                Ok(())
            },
        )
    }

    /// Works out `α` and `|u|²`.
    #[inline(always)]
    fn measure_from_anchor(
        &self,
        sketch: &Sketch,
        class: &ClassSketch,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { products, on_centre, multiples, squares, .. } = scratch;
        // The anchor is the segment's centre plus the class's first row.
        squares.copy_from_slice(on_centre);
        products.add_row(sketch, class.rows.start, &self.queries, squares)?;
        let inverse = 1.0 / class.anchor_square.max(f64::MIN_POSITIVE);
        let anchor_square = class.anchor_square;
        let is_cone = sketch.is_cone;
        for ((square, multiple), &own) in
            squares.iter_mut().zip(multiples).zip(&self.queries.squares)
        {
            let on_anchor = *square;
            *multiple = if is_cone { on_anchor * inverse } else { 1.0 };
            *square = positive(own - *multiple * (2.0 * on_anchor - *multiple * anchor_square));
        }
        Ok(())
    }

    #[inline(always)]
    fn gather_reach(
        &self,
        sketch: &Sketch,
        class: &ClassSketch,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch { products, multiples, reach, .. } = scratch;
        reach.fill(0.0);
        let rows = class.rows.start + 1..class.rows.end;
        if class.outline == Outline::Span {
            products.fold_rows(sketch, rows, &self.queries, multiples, reach, |sum, p| sum + p * p)
        } else {
            let larger = |most, p| if p > most { p } else { most };
            products.fold_rows(sketch, rows, &self.queries, multiples, reach, larger)
        }
    }

    #[inline(always)]
    fn write_bounds(&self, sketch: &Sketch, class: &ClassSketch, scratch: &mut Scratch) {
        let error = class.row_error;
        match (class.outline, sketch.is_cone) {
            // The part of u within the span is at most √reach + error |u|, and the rest is left.
            (Outline::Span, _) => self.widen(sketch, class, scratch, |_, length, reach| {
                let inside = reach.sqrt() + error * length;
                positive((length - inside) * (length + inside)).sqrt()
            }),
            // No vertex b has u·b above reach + error |u|, so none is nearer along u. They are
            // measured from the rounded anchor, so its error needs no margin here.
            (Outline::Vertices, false) => self.widen(sketch, class, scratch, |_, length, reach| {
                length - reach / (length + f64::MIN_POSITIVE) - error + class.anchor_error
            }),
            // With r that bound on u·b, the vector u − r m is obtuse to every generator m + b. So
            // the cone is at least the query's component along that vector away.
            (Outline::Vertices, true) => {
                self.widen(sketch, class, scratch, |multiple, length, reach| {
                    let rise = reach + error * length;
                    let square = length * length;
                    (square - rise * positive(multiple))
                        / ((square + rise * rise).sqrt() + f64::MIN_POSITIVE)
                })
            }
            (Outline::Unknown, _) => self.widen(sketch, class, scratch, |_, _, _| 0.0),
        }
        if class.outline == Outline::Span && sketch.is_cone {
            self.raise_by_projection(class, scratch);
        }
    }

    /// A query `x` is `√(|x|² − p²)` from a cone on which its projection has the length `p`. For a
    /// far cone `p` is short, and an error in it then matters much less than one in the distance.
    #[inline(always)]
    fn raise_by_projection(&self, class: &ClassSketch, scratch: &mut Scratch) {
        let count = self.queries.count();
        let (errors, norms) = (&self.queries.errors[..count], &self.queries.norms[..count]);
        let (multiples, reach) = (&scratch.multiples[..count], &scratch.reach[..count]);
        let lowers = &mut scratch.lowers[..count];
        for query in 0..count {
            let multiple = multiples[query].abs();
            let length = norms[query] + errors[query];
            let on_axis = multiple * class.anchor_square + length * class.anchor_error;
            let off_axis =
                reach[query].sqrt() + length * class.row_error + multiple * class.anchor_error;
            let projection = (on_axis * on_axis + off_axis * off_axis).sqrt() + errors[query];
            let bound = positive((norms[query] - projection) * (norms[query] + projection)).sqrt();
            lowers[query] = if bound > lowers[query] { bound } else { lowers[query] };
        }
    }

    /// Writes both bounds for the true queries, given `lower` of `α`, `|u|` and the reach.
    #[inline(always)]
    fn widen(
        &self,
        sketch: &Sketch,
        class: &ClassSketch,
        scratch: &mut Scratch,
        lower: impl Fn(f64, f64, f64) -> f64,
    ) {
        let count = self.queries.count();
        let anchor_error = class.anchor_error + self.allowance * class.size;
        // A cone's u is orthogonal to the rounded axis, and so leans a little along the true one.
        let lean = if sketch.is_cone { 2.0 * class.anchor_error } else { 0.0 };
        let (errors, multiples) = (&self.queries.errors[..count], &scratch.multiples[..count]);
        let (squares, reach) = (&scratch.squares[..count], &scratch.reach[..count]);
        let (lowers, uppers) = (&mut scratch.lowers[..count], &mut scratch.uppers[..count]);
        for query in 0..count {
            let multiple = multiples[query];
            let length = squares[query].sqrt();
            let margin = errors[query] + multiple.abs() * anchor_error;
            let bound = lower(multiple, length, reach[query]);
            lowers[query] = positive(bound - margin - lean * length);
            // Behind a cone, the apex is nearer than the axis's other half would be.
            uppers[query] = length + positive(-multiple) + margin + class.overshoot;
        }
        if class.charge > 0.0 {
            for query in 0..count {
                lowers[query] = (lowers[query] * lowers[query] + class.charge).sqrt();
                uppers[query] = (uppers[query] * uppers[query] + class.charge).sqrt();
            }
        }
    }

    #[inline(always)]
    fn offer(&self, class: usize, lowers: &[f64], uppers: &[f64], shortlist: &mut Shortlist) {
        let Some(offsets) = self.tracks else {
            return shortlist.offer(class, lowers, uppers);
        };
        for (track, ends) in offsets.windows(2).enumerate() {
            let pooled =
                |bounds: &[f64]| root_mean_square(bounds[ends[0]..ends[1]].iter().copied());
            shortlist.offer_to(track, class, pooled(lowers), pooled(uppers));
        }
    }
}

/// `value` if it is above zero, and otherwise zero, which is also a safe lower bound for NaN.
#[inline(always)]
fn positive(value: f64) -> f64 {
    if value > 0.0 { value } else { 0.0 }
}

#[cfg(test)]
mod tests;
