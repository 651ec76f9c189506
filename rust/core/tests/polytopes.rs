//! Cones, hulls and balls, by their optimality conditions.

mod support;

use ndarray::{Array1, Array2, array};
use nearhull_core::models::ball::enclosing_ball;
use nearhull_core::models::hull_pair::{HullPair, nearest_points};
use nearhull_core::models::polytope::{Polytope, Prepared, Shape, nnls};
use nearhull_core::search::driver::{Wanted, distances, project};
use nearhull_core::{Error, Member, Run, Samples, Status, Stopping};
use support::{rows, samples};

const TOLERANCE: f64 = 1e-9;
const SHAPES: [(usize, usize); 6] = [(1, 3), (5, 2), (12, 30), (70, 9), (150, 80), (400, 5)];

fn point(class: &Array2<f64>, members: &[Member]) -> Array1<f64> {
    assert!(members.iter().all(|member| member.1 > 0.0));
    members
        .iter()
        .fold(Array1::zeros(class.ncols()), |sum, &(row, weight)| sum + weight * &class.row(row))
}

#[test]
fn projections_are_optimal_with_and_without_a_gram_matrix() {
    let run = Run::sequential();
    for (seed, (count, features)) in (0..36).zip(SHAPES.iter().flat_map(|&shape| [shape; 6])) {
        let (class, queries) = (rows(count, features, seed), rows(10, features, seed + 100));
        for (shape, gram) in
            [(Shape::Cone, true), (Shape::Cone, false), (Shape::Hull, true), (Shape::Hull, false)]
        {
            let prepared = Prepared::new("class", samples(&class), shape, gram, &run).unwrap();
            let model = Polytope { samples: samples(&class), prepared: &prepared };
            let found = project(&model, samples(&queries), Stopping::EXACT, &run).unwrap();
            for (index, query) in queries.rows().into_iter().enumerate() {
                let start = index.checked_sub(1).map_or(0, |before| found.ends[before]);
                let members = &found.members[start..found.ends[index]];
                let nearest = point(&class, members);
                let (residual, size) = (&query - &nearest, features as f64);
                let level = residual.dot(&nearest);
                assert!(
                    (residual.dot(&residual).sqrt() - found.distances[index]).abs()
                        < TOLERANCE * size
                );
                assert!(class.dot(&residual).iter().all(|score| score - level < TOLERANCE * size));
                let slack = if shape == Shape::Hull {
                    members.iter().map(|member| member.1).sum::<f64>() - 1.0
                } else {
                    level / size
                };
                assert!(slack.abs() < TOLERANCE, "seed {seed}, {shape:?}");
            }
        }
    }
    assert_eq!(run.stopped_early(), 0);
}

#[test]
fn dependent_columns_give_the_true_residual() {
    let matrix = array![
        [0., 0., 1., 0., 0.],
        [-2., 2., -1., -1., 2.],
        [1., -1., -1., 1., -2.],
        [-2., -1., 0., 1., -2.]
    ];
    let target = array![[-1.], [-2.], [1.], [-2.]];
    let (solution, norm) =
        nnls(samples(&matrix), samples(&target), Stopping::EXACT, &Run::sequential()).unwrap();
    let square = (matrix.dot(&solution) - target).pow2().sum();
    assert!((norm[0] - 1.0).abs() < TOLERANCE && (square - 1.0).abs() < TOLERANCE);
}

#[test]
fn pruning_keeps_the_nearest_class_and_threads_change_nothing() {
    for shape in [Shape::Cone, Shape::Hull] {
        let classes: Vec<_> =
            (0..6).map(|class| rows(30 + 25 * class, 96, 2 * class as u64)).collect();
        let specs: Vec<_> =
            classes.iter().enumerate().map(|(at, class)| (samples(class), at != 4)).collect();
        let prepared = Prepared::classes(&specs, shape, &Run::sequential()).unwrap();
        let models: Vec<_> = specs
            .iter()
            .zip(&prepared)
            .map(|(&(samples, _), prepared)| Polytope { samples, prepared })
            .collect();
        let queries = rows(300, 96, 100);
        let measure = |wanted, run: Run| {
            let mut out = Array2::zeros((300, 6));
            distances(&models, samples(&queries), wanted, Stopping::EXACT, out.view_mut(), &run)
                .unwrap();
            out
        };
        let (all, pruned) =
            (measure(Wanted::All, Run::sequential()), measure(Wanted::Nearest, Run::parallel()));
        assert_eq!(all, measure(Wanted::All, Run::parallel()));
        let nearest = |table: &Array2<f64>, row| {
            (0..6).min_by(|&a, &b| table[(row, a)].total_cmp(&table[(row, b)]))
        };
        assert!((0..300).all(|row| nearest(&all, row) == nearest(&pruned, row)));
        assert!(pruned.iter().any(|distance| distance.is_infinite()));
    }
}

#[test]
fn a_ball_is_centred_in_the_hull_of_the_samples_on_its_surface() {
    let run = Run::sequential();
    for (seed, (count, features)) in (0..24).zip(SHAPES.into_iter().flat_map(|shape| [shape; 4])) {
        let class = rows(count, features, seed);
        let ball = enclosing_ball(samples(&class), Stopping::EXACT, &run).unwrap();
        let centre = Array2::from_shape_vec((1, features), ball.centre).unwrap();
        let lengths = (&class - &centre).pow2().sum_axis(ndarray::Axis(1)).sqrt();
        assert!(lengths.iter().all(|&length| length <= ball.radius + TOLERANCE));
        let surface: Vec<_> =
            (0..count).filter(|&row| lengths[row] > ball.radius - TOLERANCE).collect();
        let surface = class.select(ndarray::Axis(0), &surface);
        assert!(
            nearest_points([samples(&surface), samples(&centre)], Stopping::EXACT, &run)
                .unwrap()
                .distance
                < TOLERANCE
        );
    }
}

#[test]
fn the_nearest_points_of_two_hulls_separate_them() {
    for (seed, (count, features)) in (0..24).zip(SHAPES.into_iter().flat_map(|shape| [shape; 4])) {
        let (first, second) = (rows(count, features, seed), rows(40, features, seed + 50) + 1.5);
        let found = nearest_points(
            [samples(&first), samples(&second)],
            Stopping::EXACT,
            &Run::sequential(),
        )
        .unwrap();
        let (near, far) = (point(&first, &found.members[0]), point(&second, &found.members[1]));
        let gap = &far - &near;
        assert!((gap.dot(&gap).sqrt() - found.distance).abs() < 10.0 * TOLERANCE);
        assert!((&first - &near).dot(&gap).iter().all(|&lead| lead < 100.0 * TOLERANCE));
        assert!((&second - &far).dot(&gap).iter().all(|&lead| lead > -100.0 * TOLERANCE));
    }
}

#[test]
fn a_pair_of_hulls_stops_when_beaten_and_goes_on_under_a_higher_cutoff() {
    let run = Run::sequential();
    let mut early_stops = 0;
    for (seed, (count, features)) in (0..24).zip(SHAPES.into_iter().flat_map(|shape| [shape; 4])) {
        let first = rows(count, features, seed);
        let second = rows(90, features, seed + 50) + 4.5;
        let hulls = [samples(&first), samples(&second)];
        let distance = nearest_points(hulls, Stopping::EXACT, &run).unwrap().distance;
        let pair = HullPair::new(hulls).unwrap();
        let mut search = pair.open(0, Stopping::EXACT);
        for share in [0.1, 0.5, 0.9, 0.999] {
            search.cutoff = share * distance;
            pair.refine(&mut search, &run).unwrap();
            assert_eq!(search.state.status(), Status::Beaten);
            assert!(search.cutoff < search.lower && search.lower <= distance, "seed {seed}");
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

#[test]
fn float32_samples_give_the_distances_of_their_float64_values() {
    let run = Run::sequential();
    for (count, features, queries) in [(10, 77, 1), (10, 64, 4), (900, 100, 1), (30, 5, 2)] {
        let single = rows(count, features, 2).mapv(|entry| entry as f32);
        let double = single.mapv(f64::from);
        let queries = rows(queries, features, 4);
        let measure = |class| {
            let prepared = Prepared::new("class", class, Shape::Hull, count < 100, &run).unwrap();
            let model = Polytope { samples: class, prepared: &prepared };
            project(&model, samples(&queries), Stopping::EXACT, &run).unwrap().distances
        };
        let found = measure(Samples::F32(single.view()));
        for (found, expected) in found.iter().zip(measure(samples(&double))) {
            assert!((found - expected).abs() < TOLERANCE);
        }
    }
}

#[test]
fn bad_input_and_cancellation_are_errors() {
    let (mut class, run) = (rows(4, 3, 0), Run::sequential());
    class[(2, 1)] = f64::NAN;
    let prepare =
        |class| Prepared::new("class", samples(class), Shape::Hull, true, &run).unwrap_err();
    assert_eq!(prepare(&class).to_string(), "class contains NaN at row 2, column 1");
    run.cancel();
    assert_eq!(prepare(&class), Error::Cancelled);
}
