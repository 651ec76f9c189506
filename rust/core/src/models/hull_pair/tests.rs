//! Pairs of hulls, by the hyperplanes that separate them.

use ndarray::{Array1, Array2, Axis};

use super::*;

const TOLERANCE: f64 = 1e-9;
const SHAPES: [(usize, usize); 6] = [(1, 3), (5, 2), (12, 30), (70, 9), (150, 80), (400, 5)];

/// Pairs of hulls, the second moved by `shift`. Half have small integers, which bring ties.
fn pairs(shift: f64) -> impl Iterator<Item = [Array2<f64>; 2]> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..24).map(move |turn| {
        let (count, features) = SHAPES[turn / 4];
        let mut entry = || if turn % 2 == 1 { f64::from(rng.i8(-2..=2)) } else { 2.0 * rng.f64() };
        let first = Array2::from_shape_simple_fn((count, features), &mut entry);
        [first, Array2::from_shape_simple_fn((90, features), &mut entry) + shift]
    })
}

fn views(hulls: &[Array2<f64>; 2]) -> [Samples<'_>; 2] {
    hulls.each_ref().map(|hull| Samples::F64(hull.view()))
}

fn solved(hulls: &[Array2<f64>; 2]) -> Search<PairState> {
    let pair = HullPair::new(views(hulls)).unwrap();
    let mut search = pair.open(0, Stopping::EXACT);
    pair.refine(&mut search, &Run::sequential()).unwrap();
    search
}

fn point(hull: &Array2<f64>, members: &[Member]) -> Array1<f64> {
    assert!(members.iter().all(|member| member.1 > 0.0));
    let terms = members.iter().map(|&(row, weight)| weight * &hull.row(row));
    terms.fold(Array1::zeros(hull.ncols()), |sum, term| sum + term)
}

#[test]
fn the_nearest_points_separate_the_hulls() {
    for hulls in pairs(1.5) {
        let search = solved(&hulls);
        let [near, far] = [0, 1].map(|side| point(&hulls[side], search.state.members()[side]));
        let gap = &far - &near;
        assert!((gap.dot(&gap).sqrt() - search.upper).abs() < 10.0 * TOLERANCE);
        assert!((&hulls[0] - &near).dot(&gap).iter().all(|&lead| lead < 100.0 * TOLERANCE));
        assert!((&hulls[1] - &far).dot(&gap).iter().all(|&lead| lead > -100.0 * TOLERANCE));
    }
}

#[test]
fn the_line_through_the_means_bounds_the_distance() {
    for (shift, is_apart) in [(0.0, false), (1.5, false), (9.0, true)] {
        for hulls in pairs(shift) {
            let means = hulls.each_ref().map(|hull| hull.mean_axis(Axis(0)).unwrap().to_vec());
            let means = [means[0].as_slice(), means[1].as_slice()];
            let bounds =
                separation(views(&hulls), means, Stopping::EXACT, &Run::sequential()).unwrap();
            assert!(bounds.contains(&solved(&hulls).upper));
            assert!(bounds.start > 0.0 || !is_apart);
        }
    }
}

#[test]
fn a_search_stops_when_beaten_and_goes_on_under_a_higher_cutoff() {
    let run = Run::sequential();
    let mut early_stops = 0;
    for hulls in pairs(4.5) {
        let distance = solved(&hulls).upper;
        let pair = HullPair::new(views(&hulls)).unwrap();
        let mut search = pair.open(0, Stopping::EXACT);
        for share in [0.1, 0.5, 0.9, 0.999] {
            search.cutoff = share * distance;
            pair.refine(&mut search, &run).unwrap();
            assert_eq!(search.state.status(), Status::Beaten);
            assert!(search.cutoff < search.lower && search.lower <= distance);
            assert!(search.upper > distance - TOLERANCE);
            early_stops += usize::from(search.upper > distance + 1e-3);
        }
        search.cutoff = distance;
        pair.refine(&mut search, &run).unwrap();
        assert_eq!(search.state.status(), Status::Optimal);
        assert!((search.upper - distance).abs() < TOLERANCE);
        assert!((search.lower - distance).abs() < 1e-6);
    }
    assert!(early_stops > 24);
    assert_eq!(run.stopped_early(), 0);
}
