//! No bound exceeds the distance, on cones of many kinds.

use ndarray::Array2;

use super::angles::Sequence;
use super::{BoundScratch, QueryCone, QuerySketch, SpannedCone, least_distances};
use crate::{Run, Samples, Stopping};

/// Mixtures of `rank` sparse parts, less `offset`. They are dependent if `count` is above `rank`.
fn cone(rng: &mut fastrand::Rng, features: usize, offset: f64) -> Array2<f64> {
    let count = rng.usize(1..9);
    let rank = if rng.bool() { 2 * count } else { rng.usize(1..=count) };
    let mut sparse = |shape| Array2::from_shape_simple_fn(shape, || rng.f64().powi(4));
    sparse((count, rank)).dot(&(sparse((rank, features)) - offset))
}

#[test]
fn bounds_hold_before_and_during_a_search() {
    let mut rng = fastrand::Rng::with_seed(0);
    let run = Run::sequential();
    let mut tightest: f64 = 0.0;
    for _ in 0..3000 {
        let features = rng.usize(4..60);
        let offset = [0.0, 0.1, 0.2][rng.usize(0..3)];
        let class = cone(&mut rng, features, offset);
        let class = SpannedCone::new(Samples::F64(class.view()), &run).unwrap();
        let query = cone(&mut rng, features, offset);
        let query = QueryCone::new(Samples::F64(query.view()), &run).unwrap();

        let mut sequence = Sequence::new(&class, &query, &run).unwrap();
        let n_angles = sequence.n_left as f64;
        let sketches = [QuerySketch::of_query(&query.cone).unwrap()];
        let mut bounds = Vec::new();
        least_distances(&sketches, &class, &mut BoundScratch::default(), &mut bounds).unwrap();
        bounds[0] *= n_angles;
        let mut total = 0.0;
        while sequence.n_left > 0 {
            bounds.push(total + sequence.least_sum());
            total += sequence.next_angle(Stopping::EXACT, &run).unwrap().sin().powi(2);
        }
        assert!(bounds.iter().all(|&bound| bound <= total + 1e-12), "{bounds:?} against {total}");
        if n_angles > 1.0 {
            tightest = tightest.max(bounds[0] / total);
        }
    }
    assert!(tightest > 0.99, "{tightest}");
}
