//! The gap vectors of the discriminant space (Eq. 8 and 9).
//!
//! Each level finds a unit ray in every cone so that the rays agree most, by projecting their mean
//! onto each cone in turn. The cones are then projected off that mean.

use ndarray::{Array2, ArrayView2};

use super::rays::Rays;
use crate::error::ensure;
use crate::linalg::matrix::{Matrix, padded};
use crate::linalg::samples::as_mat;
use crate::linalg::simd::{add_scaled, combine, normalise};
use crate::{Result, Run, Stopping};

/// About the entries of the generators in one task.
const TASK_ENTRIES: usize = 1 << 17;
/// Steps without momentum, in which a level settles on the maximum that it will climb to.
const PLAIN_STEPS: usize = 20;
/// Unit vectors whose sum is shorter than this have cancelled.
const CANCELLED: f64 = 1e-9;

/// Rows `D` with `DᵀD = S_b`: at each level, the rays less their mean, times the root of their
/// number.
///
/// A cone that is used up drops out, and levels go on while two remain. A level ends when a step
/// changes the rays' agreement by less than `tol` of itself.
pub fn gap_vectors(
    classes: &[ArrayView2<f64>],
    stopping: Stopping,
    run: &Run,
) -> Result<Array2<f64>> {
    let width = classes.first().map_or(0, ArrayView2::ncols);
    ensure(classes.iter().all(|class| class.ncols() == width), || {
        "the cones differ in width".into()
    })?;
    let mut cones = run.map(classes, |&class| Rays::new(as_mat(class), width))?;
    let levels = cones.iter().map(Rays::count).max().unwrap_or(0);
    let most = cones.iter().map(Rays::count).sum::<usize>().max(levels * cones.len());
    let mut gaps = Matrix::zeros(most, width)?;
    let mut found = 0;
    for _ in 0..levels {
        cones.retain(|cone| cone.count() > 0);
        if cones.len() < 2 {
            break;
        }
        let mean = agree(&mut cones, width, stopping, run)?;
        let first = found;
        for cone in cones.iter().filter(|cone| !cone.face().is_empty()) {
            cone.direction(cone.members(), gaps.padded_mut(found));
            found += 1;
        }
        let count = (found - first) as f64;
        let mut sum = vec![0.0; padded(width)];
        combine(&mut sum, (first..found).map(|row| (1.0, gaps.padded(row))));
        for row in first..found {
            gaps.row_mut(row)
                .iter_mut()
                .zip(&sum)
                .for_each(|(ray, sum)| *ray = (*ray - sum / count) * count.sqrt());
        }
        run.map(&mut cones, |cone| cone.deflate(&[&mean]))?;
    }
    gaps.truncate(found);
    Ok(gaps.into_array())
}

/// The unit mean of the rays that agree most. Each cone is left projected at its ray.
fn agree(cones: &mut [Rays], width: usize, stopping: Stopping, run: &Run) -> Result<Vec<f64>> {
    let mut mean = vec![0.0; padded(width)];
    for cone in cones.iter() {
        combine(&mut mean, (0..cone.count()).map(|row| (1.0, cone.generators.padded(row))));
    }
    if normalise(&mut mean) < CANCELLED {
        mean.copy_from_slice(cones[0].generators.padded(0));
    }
    let largest = cones.iter().map(Rays::count).max().unwrap_or(1);
    let task = (TASK_ENTRIES / (largest * width)).max(1);
    let mut last = mean.clone();
    let mut agreement = 0.0;
    let mut streak = 0_usize;
    for step in 0..stopping.max_iter {
        let sums = run.map(cones.chunks_mut(task), |cones| {
            let mut sum = vec![0.0; mean.len()];
            for cone in cones {
                let mut length = cone.project(&cone.products(&mean), run)?;
                if cone.is_stalled {
                    length = cone.project_by_vectors(&mut mean.clone(), run)?;
                }
                let length = length.max(f64::MIN_POSITIVE);
                combine(
                    &mut sum,
                    cone.members()
                        .map(|(member, weight)| (weight / length, cone.generators.padded(member))),
                );
            }
            Ok(sum)
        })?;
        let mut next = vec![0.0; mean.len()];
        sums.iter().for_each(|sum| add_scaled(&mut next, 1.0, sum));
        let before = agreement;
        agreement = normalise(&mut next);
        if agreement < CANCELLED {
            return Ok(mean);
        }
        if (agreement - before).abs() <= stopping.tol * agreement {
            if cones.iter().any(|cone| cone.is_stalled) {
                run.note_early_stop();
            }
            return Ok(next);
        }
        // Later levels crawl, so they get Nesterov's momentum, dropped whenever it overshoots.
        streak = if step >= PLAIN_STEPS && agreement > before { streak + 1 } else { 0 };
        let momentum = streak as f64 / (streak + 3) as f64;
        for ((mean, next), last) in mean.iter_mut().zip(&next).zip(&last) {
            *mean = next + momentum * (next - last);
        }
        normalise(&mut mean);
        last = next;
    }
    run.note_early_stop();
    Ok(mean)
}
