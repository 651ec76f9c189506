//! The distance between two convex hulls: `min |Σ vᵢ aᵢ − Σ wⱼ bⱼ|` over two simplices.

use ndarray::ArrayViewMut2;

use crate::active_set::{Member, ROUNDING, Reuse};
use crate::embedded::Embedded;
use crate::error::ensure;
use crate::matrix::Matrix;
use crate::simd::{norm, scale};
use crate::working_set::{Goal, WorkingSet, Workspace};
use crate::{Result, Run, Samples, Stopping};

/// The nearest points of two hulls, by their members.
#[derive(Debug, Clone)]
pub struct NearestPoints {
    pub distance: f64,
    pub members: [Vec<Member>; 2],
}

/// A point among the samples that one far sample cannot drag away: the median of three.
fn inner_point(samples: Samples) -> Vec<f64> {
    let last = samples.count() - 1;
    let [first, mut middle, end] = [0, last / 2, last].map(|row| {
        let mut sample = vec![0.0; samples.features()];
        samples.load(row, &[], &mut sample);
        sample
    });
    if samples.count() == 2 {
        // The origin stands in for a third sample, or the first would count twice.
        middle.fill(0.0);
    }
    (0..first.len())
        .map(|at| first[at].clamp(middle[at].min(end[at]), middle[at].max(end[at])))
        .collect()
}

/// `tol` and `max_iter` are as for a projection onto one hull.
pub fn nearest_points(hulls: [Samples; 2], stopping: Stopping, run: &Run) -> Result<NearestPoints> {
    ensure(hulls.iter().all(|hull| hull.count() > 0), || "a hull needs a sample".into())?;
    let features = hulls[0].features();
    hulls[1].expect_features(features)?;
    let centre = inner_point(hulls[0]);
    let (mut residual, mut scores) = (Matrix::zeros(1, features)?, Matrix::default());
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
            let distance = norm(residual.row(0)) * radius;
            if distance <= goal.allowed(radius) + ROUNDING * norm(&centre) {
                return Result::Ok(0.0);
            }
            for ((hull, set), sign) in hulls.iter().zip(&mut sets).zip([1.0, -1.0]) {
                Embedded::new(*hull, &centre).products(residual.view(), &mut scores, run)?;
                let scores = scores.padded_mut(0);
                let level = set.level(scores);
                scores.iter_mut().for_each(|score| *score = sign * (*score - level));
                set.choose(scores, hull.count(), goal.allowed(distance));
            }
            if sets.iter().all(|set| set.candidates.is_empty()) {
                return Ok(distance);
            }
            if !goal.goes_on(progressed) {
                if goal.exhausted {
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
