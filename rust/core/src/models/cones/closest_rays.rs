//! The closest pair of rays of two cones, by alternating projections from many starts.
//!
//! The problem is not convex, so every generator of the smaller cone is a start and the best end is
//! kept. For the first angle, that cone's centre is a start too if it already beats those ends.
//! The search works on inner products alone, unless a projection by those stalls.

use super::wedge::Wedge;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{combine, normalise};
use crate::solver::active_set::{Member, ROUNDING};
use crate::{Result, Run, Stopping};

/// Cosines closer than this are equal, and the earlier start is kept.
const TIE: f64 = 1e-14;
/// Steps on the same two faces before the search begins to take strides.
const SETTLED_STEPS: usize = 12;
/// A stride is at most `2^LONGEST_STRIDE` steps, beyond which rounding would steer it.
const LONGEST_STRIDE: usize = 24;
/// Unit generators whose sum is shorter than this have no centre.
pub(super) const SHORTEST_CENTRE: f64 = 0.25;
/// A ray on the faces of an earlier end is on its way there, if their cosine is above this.
const NEAR_END: f64 = 0.9;

/// A ray of each cone, as its members.
#[derive(Default)]
pub(super) struct Pair {
    pub cosine: f64,
    pub rays: [Vec<Member>; 2],
}

/// Where an earlier climb ended.
struct End {
    /// The fingerprint of its faces.
    faces: u64,
    /// The inner products of its unit home ray with the home axes.
    products: Vec<f64>,
}

/// The two cones in the order in which a search visits them.
struct Walk<'a> {
    home: &'a mut Wedge,
    away: &'a mut Wedge,
    /// The inner products of each home axis with the away ones, and the reverse.
    outward: &'a Matrix,
    homeward: &'a Matrix,
    products: Matrix,
}

/// The best pair, or `None` if no two rays are at an acute angle.
///
/// A search ends when a step changes no cosine of its ray with the other cone's axes by more
/// than `tol`.
pub(super) fn closest_rays(
    cones: &mut [Wedge; 2],
    stopping: Stopping,
    run: &Run,
) -> Result<Option<Pair>> {
    let [first, second] = cones;
    let (mut forward, mut backward) = (Matrix::default(), Matrix::default());
    forward.set_products(first.axes.view(), second.axes.view())?;
    backward.set_products(second.axes.view(), first.axes.view())?;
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
        let products = Matrix::zeros(1, away.axes.rows().max(home.axes.rows()))?;
        let mut walk = Walk { home, away, outward, homeward, products };
        let mut ends = Vec::new();
        let keep = |best: &mut Option<Pair>, end: Option<Pair>| {
            let Some(mut pair) = end else { return };
            if swapped {
                pair.rays.reverse();
            }
            if best.as_ref().is_none_or(|best| pair.cosine > best.cosine + TIE) {
                *best = Some(pair);
            }
        };
        for generator in 0..walk.home.count() {
            let start = walk.home.generators.padded(generator).to_vec();
            keep(&mut best, walk.climb(start, &mut ends, stopping, run)?);
        }
        let best_cosine = best.as_ref().map_or(0.0, |best| best.cosine);
        if let Some(centre) = walk.centre_above(best_cosine, run)? {
            keep(&mut best, walk.climb(centre, &mut Vec::new(), stopping, run)?);
        }
    }
    Ok(best)
}

/// The inner products of a `ray` of one cone with the axes of the other, from those of the axes.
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
fn fingerprint(home: &Wedge, away: &Wedge) -> u64 {
    // All faces of a cone hold its lines.
    let home_marks = home.face().skip(home.lines.rank()).map(|member| 2 * member);
    let away_marks = away.face().skip(away.lines.rank()).map(|member| 2 * member + 1);
    let marks = home_marks.chain(away_marks);
    marks.fold(0, |sum, mark| sum.wrapping_add(crate::nmf::scrambled(mark).to_bits()))
}

impl Walk<'_> {
    /// The unit ray along the sum of the home generators, if the cones are as given and it has a
    /// larger cosine with the other than `cosine`. The bound on the first angle rests on this.
    fn centre_above(&mut self, cosine: f64, run: &Run) -> Result<Option<Vec<f64>>> {
        if self.home.is_deflated() {
            return Ok(None);
        }
        let generators = &self.home.generators;
        let mut centre = vec![0.0; generators.width()];
        combine(&mut centre, (0..generators.rows()).map(|row| (1.0, generators.padded(row))));
        if normalise(&mut centre) < SHORTEST_CENTRE {
            return Ok(None);
        }
        let reached = self.away.project(&self.away.products(&centre), run)?;
        Ok((reached > cosine + TIE).then_some(centre))
    }

    /// Whether the last step, which reached these `faces` at this `cosine`, leads to `end`.
    ///
    /// On fixed faces, steps converge to the top singular pair or to its opposite. The opposite is
    /// in the faces only if they hold lines.
    fn leads_to(&self, end: &End, faces: u64, cosine: f64) -> bool {
        let has_lines = self.home.lines.rank() + self.away.lines.rank() > 0;
        let terms = self.home.members().map(|(member, weight)| weight * end.products[member]);
        end.faces == faces && (!has_lines || terms.sum::<f64>() > NEAR_END * cosine)
    }

    /// Alternates from the unit home ray `start`. Gives `None` if it leads nowhere, or to one of
    /// the earlier `ends`.
    fn climb(
        &mut self,
        start: Vec<f64>,
        ends: &mut Vec<End>,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Option<Pair>> {
        self.home.reset_warm_start();
        self.away.reset_warm_start();
        let mut pull = self.away.products(&start);
        let mut ray = Vec::new();
        let mut best = Pair::default();
        let mut faces = 0;
        let mut steps_on_faces = 0;
        let mut cosine_before_stride = 0.0;
        for _ in 0..stopping.max_iter {
            let length = self.away.project(&pull, run)?;
            if length == 0.0 {
                return Ok(None);
            }
            let there = self.away.members().map(|(member, weight)| (member, weight / length));
            let cosine = self.home.project(cross(&mut self.products, self.homeward, there), run)?;
            if self.home.is_stalled() || self.away.is_stalled() {
                let direction = if ray.is_empty() { start } else { self.home.direction(&ray) };
                return self.climb_by_vectors(direction, stopping, run);
            }
            let reached = fingerprint(self.home, self.away);
            if cosine == 0.0 || ends.iter().any(|end| self.leads_to(end, reached, cosine)) {
                return Ok(None);
            }
            // Generators that nearly cancel take large weights, which magnify rounding errors.
            let members = self.home.members().chain(self.away.members());
            let noise = ROUNDING * members.map(|member| member.1.abs()).sum::<f64>().powi(2);
            // No step can lose, unless the rank test has turned on a nearly dependent generator.
            if cosine < best.cosine - TIE - noise.min(stopping.tol) {
                return Ok(Some(best));
            }
            best.cosine = cosine;
            for (ray, cone) in best.rays.iter_mut().zip([&self.home, &self.away]) {
                ray.clear();
                ray.extend(cone.members());
            }
            steps_on_faces = if reached == faces { steps_on_faces + 1 } else { 0 };
            faces = reached;

            ray.clear();
            ray.extend(self.home.members().map(|(member, weight)| (member, weight / cosine)));
            let next = cross(&mut self.products, self.outward, ray.iter().copied());
            let is_still =
                pull.iter().zip(next).all(|(old, new)| (new - old).abs() <= stopping.tol + noise);
            let is_settled = steps_on_faces >= SETTLED_STEPS;
            // A whole stride that gained nothing has reached the limit of the arithmetic.
            if is_still || is_settled && cosine <= cosine_before_stride {
                ends.push(End { faces, products: self.home.products(&self.home.direction(&ray)) });
                return Ok(Some(best));
            }
            if is_settled {
                self.stride(&mut ray, stopping.tol)?;
                cosine_before_stride = cosine;
                steps_on_faces = 0;
            }
            let next = cross(&mut self.products, self.outward, ray.iter().copied());
            pull.iter_mut().zip(next).for_each(|(old, &new)| *old = new);
        }
        run.note_early_stop();
        Ok(Some(best))
    }

    /// Alternates from the unit home `direction` by the axes themselves, with momentum for strides.
    fn climb_by_vectors(
        &mut self,
        mut direction: Vec<f64>,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Option<Pair>> {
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
        if !is_finished || self.home.is_stalled() || self.away.is_stalled() {
            run.note_early_stop();
        }
        Ok((best.cosine > 0.0).then_some(best))
    }

    /// One step within the present faces from the home face's `weights`, which it replaces.
    /// Says whether a full step would have stayed on those faces too.
    fn step_on_faces(&mut self, weights: &mut [f64]) -> bool {
        let here = self.home.face().zip(weights.iter().copied());
        let mut there = vec![0.0; self.away.members().len()];
        let stays_there =
            self.away.project_on_face(cross(&mut self.products, self.outward, here), &mut there);
        let there = self.away.face().zip(there.iter().copied());
        let stays_here =
            self.home.project_on_face(cross(&mut self.products, self.homeward, there), weights);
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
        let total: f64 = ray.iter().map(|member| member.1.abs()).sum();
        let mut last_move = 0.0;
        for _ in 0..LONGEST_STRIDE {
            squared.set_products(map.view(), map.view().transpose())?;
            std::mem::swap(&mut map, &mut squared);
            next.fill(0.0);
            combine(
                &mut next,
                ray.iter().enumerate().map(|(row, member)| (member.1, map.padded(row))),
            );
            let growth = next.iter().map(|weight| weight.abs()).sum::<f64>() / total;
            next.iter_mut().for_each(|weight| *weight /= growth);
            probe.copy_from_slice(&next[..size]);
            if !(growth > 0.0
                && probe[self.home.lines.rank()..].iter().all(|&weight| weight > 0.0)
                && self.step_on_faces(&mut probe))
            {
                break;
            }
            map.padded_rows_mut().for_each(|row| row.iter_mut().for_each(|entry| *entry /= growth));
            let moves = ray.iter().zip(&next).map(|(member, weight)| (member.1 - weight).abs());
            let moved = moves.fold(0.0, f64::max);
            ray.iter_mut().zip(&next).for_each(|(member, &weight)| member.1 = weight);
            // While longer strides still go farther, a small move only means a slow path.
            if moved <= f64::min(tol * total, last_move) {
                break;
            }
            last_move = moved;
        }
        Ok(())
    }
}
