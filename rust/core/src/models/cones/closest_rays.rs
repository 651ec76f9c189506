//! The closest pair of rays of two cones, by alternating projections from many starts.
//!
//! The problem is not convex, so every generator of the smaller cone is a start and the best end is
//! kept. It works on inner products of generators alone, unless a projection by those stalls.

use super::rays::Rays;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{combine, normalise};
use crate::solver::active_set::{Member, ROUNDING};
use crate::{Result, Run, Stopping};

/// Cosines closer than this are equal, and the earlier start is kept.
const TIE: f64 = 1e-14;
/// Steps on the same two faces before the search begins to take strides.
const SETTLED_STEPS: usize = 3;
/// A stride is at most `2^LONGEST_STRIDE` steps, beyond which rounding would steer it.
const LONGEST_STRIDE: usize = 24;

/// A ray of each cone, as its members.
#[derive(Default)]
pub(super) struct Pair {
    pub cosine: f64,
    pub rays: [Vec<Member>; 2],
}

/// The two cones in the order in which a search visits them.
struct Walk<'a> {
    home: &'a mut Rays,
    away: &'a mut Rays,
    /// The inner products of each home generator with the away ones, and the reverse.
    outward: &'a Matrix,
    homeward: &'a Matrix,
    products: Matrix,
}

/// The best pair, or `None` if no two rays are at an acute angle.
///
/// A search ends when a step changes no cosine of its ray with the other cone's generators by more
/// than `tol`.
pub(super) fn closest_rays(
    cones: &mut [Rays; 2],
    stopping: Stopping,
    run: &Run,
) -> Result<Option<Pair>> {
    let [first, second] = cones;
    let (mut forward, mut backward) = (Matrix::default(), Matrix::default());
    forward.set_products(first.generators.view(), second.generators.view())?;
    backward.set_products(second.generators.view(), first.generators.view())?;
    let mut best: Option<Pair> = None;
    for swapped in [false, true] {
        let (home, away, outward, homeward) = if swapped {
            (&mut *second, &mut *first, &backward, &forward)
        } else {
            (&mut *first, &mut *second, &forward, &backward)
        };
        if home.count() > away.count() {
            continue;
        }
        let products = Matrix::zeros(1, away.count())?;
        let mut walk = Walk { home, away, outward, homeward, products };
        let mut ends = Vec::new();
        for start in 0..walk.home.count() {
            let Some(mut pair) = walk.climb(start, &mut ends, stopping, run)? else { continue };
            if swapped {
                pair.rays.reverse();
            }
            if best.as_ref().is_none_or(|best| pair.cosine > best.cosine + TIE) {
                best = Some(pair);
            }
        }
    }
    Ok(best)
}

fn cross<'a>(
    out: &'a mut Matrix,
    products: &Matrix,
    ray: impl Iterator<Item = Member> + Clone,
) -> &'a [f64] {
    let out = &mut out.padded_mut(0)[..products.width()];
    out.fill(0.0);
    combine(out, ray.map(|(member, weight)| (weight, products.padded(member))));
    out
}

/// A fingerprint of two faces that does not depend on the order of their generators.
fn fingerprint(home: &[usize], away: &[usize]) -> u64 {
    let marks =
        home.iter().map(|member| 2 * member).chain(away.iter().map(|member| 2 * member + 1));
    marks.fold(0, |sum, mark| sum.wrapping_add(crate::nmf::scrambled(mark).to_bits()))
}

impl Walk<'_> {
    /// Alternates from one home generator. Gives `None` if it leads nowhere, or to the faces of one
    /// of the earlier `ends`, where it would end alike.
    fn climb(
        &mut self,
        start: usize,
        ends: &mut Vec<u64>,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Option<Pair>> {
        self.home.cool();
        self.away.cool();
        let (mut ray, mut pull) = (vec![(start, 1.0)], self.outward.row(start).to_vec());
        let (mut best, mut faces, mut settled, mut before_stride) = (Pair::default(), 0, 0, 0.0);
        for _ in 0..stopping.max_iter {
            let length = self.away.project(&pull, run)?;
            if length == 0.0 {
                return Ok(None);
            }
            let there = self.away.members().map(|(member, weight)| (member, weight / length));
            let cosine = self.home.project(cross(&mut self.products, self.homeward, there), run)?;
            if self.home.is_stalled || self.away.is_stalled {
                return self.climb_by_vectors(&ray, stopping, run);
            }
            let reached = fingerprint(self.home.face(), self.away.face());
            if cosine == 0.0 || ends.contains(&reached) {
                return Ok(None);
            }
            // Generators that nearly cancel take large weights, which magnify rounding errors.
            let members = self.home.members().chain(self.away.members());
            let noise = ROUNDING * members.map(|member| member.1).sum::<f64>().powi(2);
            // No step can lose, unless the rank test has turned on a nearly dependent generator.
            if cosine < best.cosine - TIE - noise.min(stopping.tol) {
                return Ok(Some(best));
            }
            best.cosine = cosine;
            for (ray, cone) in best.rays.iter_mut().zip([&self.home, &self.away]) {
                ray.clear();
                ray.extend(cone.members());
            }
            settled = if reached == faces { settled + 1 } else { 0 };
            faces = reached;

            ray.clear();
            ray.extend(self.home.members().map(|(member, weight)| (member, weight / cosine)));
            let next = cross(&mut self.products, self.outward, ray.iter().copied());
            let is_still =
                pull.iter().zip(next).all(|(old, new)| (new - old).abs() <= stopping.tol + noise);
            let is_settled = settled >= SETTLED_STEPS;
            // A whole stride that gained nothing has reached the limit of the arithmetic.
            if is_still || is_settled && cosine <= std::mem::replace(&mut before_stride, cosine) {
                ends.push(faces);
                return Ok(Some(best));
            }
            if is_settled {
                self.stride(&mut ray, stopping.tol)?;
                settled = 0;
            }
            let next = cross(&mut self.products, self.outward, ray.iter().copied());
            pull.iter_mut().zip(next).for_each(|(old, &new)| *old = new);
        }
        run.note_early_stop();
        Ok(Some(best))
    }

    /// Alternates from the home `ray` by the generators themselves, with momentum for strides.
    fn climb_by_vectors(
        &mut self,
        ray: &[Member],
        stopping: Stopping,
        run: &Run,
    ) -> Result<Option<Pair>> {
        let mut direction = vec![0.0; self.home.generators.width()];
        self.home.direction(ray.iter().copied(), &mut direction);
        let mut last = direction.clone();
        let mut best = Pair::default();
        let mut streak = 0_usize;
        let mut is_finished = false;
        for _ in 0..stopping.max_iter {
            self.away.project_by_vectors(&mut direction, run)?;
            let cosine = self.home.project_by_vectors(&mut direction, run)?;
            if cosine <= best.cosine + TIE {
                // A step without momentum cannot lose, so it has reached the limit of the
                // arithmetic.
                is_finished = streak <= 1;
                if is_finished {
                    break;
                }
                direction.copy_from_slice(&last);
                streak = 0;
                continue;
            }
            best.cosine = cosine;
            best.rays = [self.home.members().collect(), self.away.members().collect()];
            let momentum = streak as f64 / (streak + 3) as f64;
            for (entry, last) in direction.iter_mut().zip(&mut last) {
                let change = *entry - *last;
                *last = *entry;
                *entry += momentum * change;
            }
            normalise(&mut direction);
            streak += 1;
        }
        if !is_finished || self.home.is_stalled || self.away.is_stalled {
            run.note_early_stop();
        }
        Ok((best.cosine > 0.0).then_some(best))
    }

    /// One step within the present faces from the home face's `weights`, which it replaces.
    /// Says whether a full step would have stayed on those faces too.
    fn step_on_faces(&mut self, weights: &mut [f64]) -> bool {
        let here = self.home.face().iter().copied().zip(weights.iter().copied());
        let (there, stays_there) =
            self.away.project_on_face(cross(&mut self.products, self.outward, here));
        let there = there.to_vec();
        let there = self.away.face().iter().copied().zip(there.iter().copied());
        let (back, stays_here) =
            self.home.project_on_face(cross(&mut self.products, self.homeward, there));
        weights.copy_from_slice(back);
        stays_there && stays_here
    }

    /// On fixed faces a step is a linear map, so squaring it takes 2, 4, 8… steps at once. This
    /// follows the plain path to the faces' top singular pair, or until it would leave them.
    fn stride(&mut self, ray: &mut [Member], tol: f64) -> Result<()> {
        let size = ray.len();
        let (mut map, mut squared) = (Matrix::zeros(size, size)?, Matrix::default());
        for row in 0..size {
            map.row_mut(row)[row] = 1.0;
            self.step_on_faces(map.row_mut(row));
        }
        let (mut next, mut probe) = (vec![0.0; map.width()], vec![0.0; size]);
        let total: f64 = ray.iter().map(|member| member.1).sum();
        let mut last_move = 0.0;
        for _ in 0..LONGEST_STRIDE {
            squared.set_products(map.view(), map.view().transpose())?;
            std::mem::swap(&mut map, &mut squared);
            next.fill(0.0);
            combine(
                &mut next,
                ray.iter().enumerate().map(|(row, member)| (member.1, map.padded(row))),
            );
            let growth = next.iter().sum::<f64>() / total;
            next.iter_mut().for_each(|weight| *weight /= growth);
            probe.copy_from_slice(&next[..size]);
            if !(growth > 0.0
                && probe.iter().all(|&weight| weight > 0.0)
                && self.step_on_faces(&mut probe))
            {
                break;
            }
            map.padded_rows_mut().for_each(|row| row.iter_mut().for_each(|entry| *entry /= growth));
            let moves = ray.iter().zip(&next).map(|(member, weight)| (member.1 - weight).abs());
            let moved = moves.fold(0.0, f64::max);
            ray.iter_mut().zip(&next).for_each(|(member, &weight)| member.1 = weight);
            // While longer strides still go farther, a small move only means a slow path.
            if moved <= f64::min(tol * total, std::mem::replace(&mut last_move, moved)) {
                break;
            }
        }
        Ok(())
    }
}
