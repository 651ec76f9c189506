//! How many distinct views a set of frames has. A track that stands still has one, and the noise of
//! its frames must not pass for more dimensions.

use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, normalise};
use crate::nmf::scrambled;
use crate::{Result, Run, Samples};

/// Frames of unit length that are this close show one view. It is an angle of 1.7 degrees.
const SAME_VIEW: f64 = 0.03;

/// The number of views in each set, counted up to `most`. Zero frames show none.
pub fn view_counts(sets: &[Samples], most: usize, run: &Run) -> Result<Vec<usize>> {
    run.map(sets, |&set| {
        // Frames that are two radii apart cannot share a view, in whatever order they are taken.
        if separated_frames(set, 0..set.count(), 2.0 * SAME_VIEW, most)? == most {
            return Ok(most);
        }
        separated_frames(set, order_of_directions(set), SAME_VIEW, most)
    })
}

/// Counts, up to `most`, the frames that are farther than `radius` from all those counted before.
fn separated_frames(
    set: Samples,
    order: impl IntoIterator<Item = usize>,
    radius: f64,
    most: usize,
) -> Result<usize> {
    let same_cosine = 1.0 - radius * radius / 2.0;
    let mut views = Matrix::zeros(most.min(set.count()), set.features())?;
    let mut count = 0;
    for row in order {
        if count == most {
            break;
        }
        let (mut earlier, frame) = views.split_at_row(count);
        set.load(row, &[], frame);
        let length = normalise(frame);
        if length > 0.0 && earlier.all(|view| dot(view, frame) < same_cosine) {
            count += 1;
        }
    }
    Ok(count)
}

/// The rows in an order that depends on their directions alone, and not on the order given.
fn order_of_directions(set: Samples) -> Vec<usize> {
    let probe: Vec<f64> = (0..set.features()).map(scrambled).collect();
    let mut frame = vec![0.0; set.features()];
    let mut keys = Vec::with_capacity(set.count());
    for row in 0..set.count() {
        set.load(row, &[], &mut frame);
        normalise(&mut frame);
        keys.push(dot(&frame, &probe));
    }
    let mut order: Vec<usize> = (0..set.count()).collect();
    order.sort_by(|&left, &right| keys[left].total_cmp(&keys[right]));
    order
}
