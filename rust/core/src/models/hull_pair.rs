//! The distance between two convex hulls: `min |Σ vᵢ aᵢ − Σ wⱼ bⱼ|` over two simplices.

use ndarray::ArrayViewMut2;

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{norm, scale};
use crate::solver::active_set::{Member, ROUNDING, Reuse};
use crate::solver::working_set::{Goal, WorkingSet, Workspace};
use crate::{Result, Run, Samples, Stopping};

/// A centre this many times longer than the heaviest member rounds off too many of its digits.
const HUGE_CENTRE: f64 = 100.0;

/// The nearest points of two hulls, by their members.
#[derive(Debug, Clone)]
pub struct NearestPoints {
    pub distance: f64,
    pub members: [Vec<Member>; 2],
}

/// A point among the samples that one far sample cannot drag away: the median of three.
fn inner_point(samples: Samples) -> Vec<f64> {
    let last = samples.count() - 1;
    let [first, middle, end] = [0, last / 2, last].map(|row| {
        let mut sample = vec![0.0; samples.features()];
        samples.load(row, &[], &mut sample);
        sample
    });
    (0..first.len())
        .map(|at| first[at].clamp(middle[at].min(end[at]), middle[at].max(end[at])))
        .collect()
}

/// The sample that has the most weight in `set`.
fn heaviest_member(samples: Samples, set: &WorkingSet) -> Vec<f64> {
    let heaviest = set.members.iter().max_by(|left, right| left.1.total_cmp(&right.1));
    let mut sample = vec![0.0; samples.features()];
    samples.load(heaviest.map_or(0, |member| member.0), &[], &mut sample);
    sample
}

/// `tol` and `max_iter` are as for a projection onto one hull.
pub fn nearest_points(hulls: [Samples; 2], stopping: Stopping, run: &Run) -> Result<NearestPoints> {
    ensure(hulls.iter().all(|hull| hull.count() > 0), || "a hull needs a sample".into())?;
    let features = hulls[0].features();
    hulls[1].expect_features(features)?;
    let mut centre = inner_point(hulls[0]);
    let mut residual = Matrix::zeros(1, features)?;
    let mut scores = [Matrix::default(), Matrix::default()];
    let mut sets = [(); 2].map(|()| WorkingSet::at(0));
    let (mut goal, origin) = (Goal::new(stopping), vec![0.0; features]);

    let distance = Workspace::with(|workspace| {
        loop {
            let is_first = sets.iter().all(|set| set.candidates.is_empty());
            let known = sets.each_ref().map(|set| set.members.len());
            workspace.select(&sets[0]);
            let split = workspace.indices.len();
            workspace.append(&sets[1]);
            let Workspace { indices, vectors, gram, .. } = workspace;
            vectors.reshape(indices.len(), features)?;
            let mut radius = f64::MIN_POSITIVE;
            for (slot, &sample) in indices.iter().enumerate() {
                hulls[usize::from(slot >= split)].load(sample, &centre, vectors.row_mut(slot));
                radius = radius.max(norm(vectors.row(slot)));
            }
            for (slot, vector) in vectors.padded_rows_mut().enumerate() {
                scale(vector, if slot < split { 1.0 } else { -1.0 } / radius);
            }
            if !goal.precise {
                gram.set_gram(vectors.view())?;
            }
            let simplices = [split, indices.len()];
            workspace.project(
                &mut goal,
                &origin,
                &simplices,
                Reuse::Nothing,
                residual.padded_mut(0),
                run,
            )?;

            let was_member =
                |&slot: &usize| slot < known[0] || (split..split + known[1]).contains(&slot);
            let progressed = is_first || !workspace.solver.passive_set().iter().all(was_member);
            sets.iter_mut().for_each(|set| set.members.clear());
            for (slot, weight) in workspace.solver.members() {
                sets[usize::from(slot >= split)].members.push((workspace.indices[slot], weight));
            }
            if goal.precise {
                // The median of a few samples can still be a huge one.
                let member = heaviest_member(hulls[0], &sets[0]);
                if norm(&centre) > HUGE_CENTRE * norm(&member) {
                    centre = member;
                    sets.iter_mut().for_each(|set| set.candidates.clear());
                    continue;
                }
            }
            let distance = norm(residual.row(0)) * radius;
            if distance <= goal.allowed(radius) + ROUNDING * norm(&centre) {
                return Result::Ok(0.0);
            }
            for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
                let (hull, set, scores) = (hulls[side], &mut sets[side], &mut scores[side]);
                Embedded::new(hull, &centre).products(residual.view(), scores, run)?;
                let scores = scores.padded_mut(0);
                let level = set.level(scores);
                scores.iter_mut().for_each(|score| *score = sign * (*score - level));
                set.choose(scores, hull.count(), goal.allowed(distance));
            }
            if sets.iter().all(|set| set.candidates.is_empty()) {
                return Ok(distance);
            }
            if !goal.goes_on(progressed) {
                let mut slopes = Vec::new();
                for (hull, scores) in hulls.iter().zip(&scores) {
                    let squares = Embedded::new(*hull, &centre).squared_lengths(run)?;
                    for (score, square) in scores.row(0).iter().zip(squares) {
                        slopes.push((score / radius, square.sqrt() / radius));
                    }
                }
                if goal.fell_short(slopes.into_iter(), distance / radius, goal.reach) {
                    run.note_early_stop();
                }
                return Ok(distance);
            }
        }
    })?;
    Ok(NearestPoints { distance, members: sets.map(|set| set.members.into_vec()) })
}

/// Writes the distance between the hull of each query set (a row of `out`) and each class's.
pub fn hull_distances(
    classes: &[Samples],
    queries: &[Samples],
    stopping: Stopping,
    out: ArrayViewMut2<f64>,
    run: &Run,
) -> Result<()> {
    run.fill(queries, classes, out, |&query, &class| {
        Ok(nearest_points([class, query], stopping, run)?.distance)
    })
}
