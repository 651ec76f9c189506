//! The sequence of angles between two cones: the smallest, then the smallest after both cones are
//! projected off the pair of rays just found, and so on.

use std::f64::consts::FRAC_PI_2;

use super::closest_rays::closest_rays;
use super::rays::Rays;
use super::span::SpannedCone;
use crate::linalg::matrix::padded;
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
    let other = cone.beside(other, run)?;
    let width = other.coordinates.columns();
    let mut cones =
        [Rays::new(cone.coordinates.view(), width)?, Rays::new(other.coordinates.view(), width)?];
    let mut angles = vec![FRAC_PI_2; cones[0].count().min(cones[1].count())];
    let mut rays = [vec![0.0; padded(width)], vec![0.0; padded(width)]];
    for angle in &mut angles {
        if cones.iter().any(|cone| cone.count() == 0) {
            break;
        }
        let Some(pair) = closest_rays(&mut cones, stopping, run)? else { break };
        for ((cone, members), ray) in cones.iter().zip(&pair.rays).zip(&mut rays) {
            cone.direction(members.iter().copied(), ray);
        }
        // The sum and the difference are orthogonal, and give small angles to full precision.
        let [sum, difference] = &mut rays;
        sum.iter_mut().zip(&mut *difference).for_each(|(p, q)| (*p, *q) = (*p + *q, *p - *q));
        let gap = normalise(difference);
        *angle = (2.0 * gap.atan2(normalise(sum))).min(FRAC_PI_2);
        let directions: [&[f64]; 2] = [sum, difference];
        let directions = &directions[..if gap > SAME_RAY { 2 } else { 1 }];
        cones.iter_mut().try_for_each(|cone| cone.deflate(directions))?;
    }
    Ok(angles)
}

/// The distance from a query cone is the mean squared sine of the angles, which is 1 less the
/// similarity of Eq. 7. A cone of no direction is at 1 from all.
impl ClassModel<[Samples<'_>]> for &SpannedCone {
    type State = Stopping;
    const STAGES: usize = 1;

    fn batch(&self) -> usize {
        1
    }

    fn open(
        &self,
        _: &[Samples],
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
        queries: &[Samples],
        searches: &mut [&mut Search<Stopping>],
        run: &Run,
    ) -> Result<()> {
        for search in searches {
            let angles = angles(self, queries[search.query], search.state, run)?;
            let total: f64 = angles.iter().map(|angle| angle.sin().powi(2)).sum();
            search.upper = if angles.is_empty() { 1.0 } else { total / angles.len() as f64 };
            search.lower = search.upper;
        }
        Ok(())
    }
}
