//! The sequence of angles between two cones: the smallest, then the smallest after both cones are
//! projected off the pair of rays just found, and so on.

use std::f64::consts::FRAC_PI_2;

use super::closest_rays::{Pair, closest_rays};
use super::query::QueryCone;
use super::span::SpannedCone;
use super::volume::DeflatedSpans;
use super::wedge::Wedge;
use crate::linalg::simd::normalise;
use crate::search::model::{Aim, ClassModel, Search};
use crate::{Result, Run, Samples, Stopping};

/// Rays closer than this are one, and deflate by one direction.
const SAME_RAY: f64 = 1e-6;

/// As many angles, in radians and in the order found, as the smaller cone has non-zero generators.
pub fn angles(
    cone: &SpannedCone,
    other: Samples,
    stopping: Stopping,
    run: &Run,
) -> Result<Vec<f64>> {
    let mut sequence = Sequence::new(cone, &QueryCone::new(other, run)?, run)?;
    (0..sequence.n_left).map(|_| sequence.next_angle(stopping, run)).collect()
}

/// Two cones, deflated by the rays of the angles found so far.
pub(super) struct Sequence {
    cones: [Wedge; 2],
    spans: Option<DeflatedSpans>,
    /// The number of angles still to come.
    pub n_left: usize,
    /// Once no search is needed any more, the acute angles that are left.
    known: Option<std::vec::IntoIter<f64>>,
    /// The cones are deflated only when the next angle is asked for, since most are beaten first.
    pending: Option<Deflation>,
}

/// The closest pair of rays, off which both cones are projected.
struct Deflation {
    pair: Pair,
    /// The unit vectors along the pair.
    rays: [Vec<f64>; 2],
    /// An orthonormal basis of their span.
    directions: Vec<Vec<f64>>,
}

impl Deflation {
    fn directions(&self) -> Vec<&[f64]> {
        self.directions.iter().map(Vec::as_slice).collect()
    }

    fn apply(&self, cones: &mut [Wedge; 2]) -> Result<()> {
        let directions = self.directions();
        for (side, cone) in cones.iter_mut().enumerate() {
            cone.deflate(&self.pair.rays[side], &self.rays[side], &directions)?;
        }
        Ok(())
    }
}

impl Sequence {
    pub fn new(class: &SpannedCone, query: &QueryCone, run: &Run) -> Result<Self> {
        let placed = query.beside(class, run)?;
        let width = placed.coordinates.columns();
        let cones = [
            Wedge::new(class.coordinates.view(), width)?,
            Wedge::new(placed.coordinates.view(), width)?,
        ];
        let n_left = cones[0].count().min(cones[1].count());
        Ok(Self { cones, spans: placed.spans, n_left, known: None, pending: None })
    }

    pub fn next_angle(&mut self, stopping: Stopping, run: &Run) -> Result<f64> {
        self.n_left -= 1;
        if let Some(deflation) = self.pending.take() {
            deflation.apply(&mut self.cones)?;
        }
        if self.known.is_none() {
            self.known = self.angles_without_search().map(Vec::into_iter);
        }
        if let Some(known) = &mut self.known {
            // The volume is not followed through these angles.
            self.spans = None;
            return Ok(known.next().unwrap_or(FRAC_PI_2));
        }
        let Some(pair) = closest_rays(&mut self.cones, stopping, run)? else {
            self.known = Some(Vec::new().into_iter());
            return Ok(FRAC_PI_2);
        };
        let rays = [0, 1].map(|side| self.cones[side].direction(&pair.rays[side]));
        // The sum and the difference are orthogonal, and give small angles to full precision.
        let [mut sum, mut difference] = rays.clone();
        sum.iter_mut().zip(&mut difference).for_each(|(p, q)| (*p, *q) = (*p + *q, *p - *q));
        let gap = normalise(&mut difference);
        let angle = (2.0 * gap.atan2(normalise(&mut sum))).min(FRAC_PI_2);
        if self.n_left == 0 {
            return Ok(angle);
        }
        let directions = if gap > SAME_RAY { vec![sum, difference] } else { vec![sum] };
        let deflation = Deflation { pair, rays, directions };
        if let Some(spans) = &mut self.spans {
            spans.deflate(&deflation.rays, angle, &deflation.directions());
        }
        self.pending = Some(deflation);
        Ok(angle)
    }

    /// The acute angles that are left, if a cone is used up or both have become subspaces.
    fn angles_without_search(&self) -> Option<Vec<f64>> {
        if self.cones.iter().any(|cone| cone.count() == 0 || cone.axes.rows() == 0) {
            Some(Vec::new())
        } else if self.cones.iter().all(Wedge::is_subspace) {
            // Alternation finds the top singular pair, and deflating by it leaves the other pairs.
            self.cones[0].lines.angles(&self.cones[1].lines)
        } else {
            None
        }
    }

    /// The least that the squared sines of the angles to come can sum to.
    pub fn least_sum(&self) -> f64 {
        self.spans.as_ref().map_or(0.0, |spans| spans.volume.least_sum(self.n_left))
    }
}

/// The distance from a query cone is the mean squared sine of the angles, which is 1 less the
/// similarity of Eq. 7. A cone of no direction is at 1 from all.
impl ClassModel<[QueryCone<'_>]> for &SpannedCone {
    type State = Stopping;
    const STAGES: usize = 1;

    fn batch(&self) -> usize {
        1
    }

    fn open(
        &self,
        _: &[QueryCone],
        rows: &[usize],
        _: Aim,
        stopping: Stopping,
        _: &Run,
    ) -> Result<Vec<Search<Stopping>>> {
        Ok(rows.iter().map(|&row| Search::new(row, 1.0, stopping)).collect())
    }

    fn refine(
        &self,
        _: usize,
        queries: &[QueryCone],
        searches: &mut [&mut Search<Stopping>],
        run: &Run,
    ) -> Result<()> {
        for search in searches {
            let mut sequence = Sequence::new(self, &queries[search.query], run)?;
            let n_angles = sequence.n_left;
            let mut total = 0.0;
            while sequence.n_left > 0 {
                total += sequence.next_angle(search.state, run)?.sin().powi(2);
                search.lower = (total + sequence.least_sum()) / n_angles as f64;
                if sequence.n_left == 0 {
                    search.upper = search.lower;
                } else if search.is_beaten() {
                    break;
                }
            }
        }
        Ok(())
    }
}
