//! Cones, hulls and balls, by their optimality conditions.

mod support;

use ndarray::{Array1, Array2, array};
use nearhull_core::models::ball::enclosing_ball;
use nearhull_core::models::polytope::nnls;
use nearhull_core::search::{Kind, Segment};
use nearhull_core::{Error, Member, Run, Samples, Stopping};
use support::{HULL, project, rows, samples};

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
    for (seed, (count, features)) in (0..36).zip(SHAPES.iter().flat_map(|&shape| [shape; 6])) {
        let (class, queries) = (rows(count, features, seed), rows(10, features, seed + 100));
        for (shape, gram) in [(Kind::Cone, true), (Kind::Cone, false), (HULL, true), (HULL, false)]
        {
            let found = project(shape, samples(&class), gram, &queries);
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
                let slack = if shape == HULL {
                    members.iter().map(|member| member.1).sum::<f64>() - 1.0
                } else {
                    level / size
                };
                assert!(slack.abs() < TOLERANCE, "seed {seed}, {shape:?}");
            }
        }
    }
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
        assert!(project(HULL, samples(&surface), true, &centre).distances[0] < TOLERANCE);
    }
}

#[test]
fn float32_samples_give_the_distances_of_their_float64_values() {
    for (count, features, queries) in [(10, 77, 1), (10, 64, 4), (900, 100, 1), (30, 5, 2)] {
        let single = rows(count, features, 2).mapv(|entry| entry as f32);
        let double = single.mapv(f64::from);
        let queries = rows(queries, features, 4);
        let measure = |class| project(HULL, class, count < 100, &queries).distances;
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
        |class| Segment::new(HULL, samples(class), vec![0, 4], 4, true, &run).err().unwrap();
    assert_eq!(prepare(&class).to_string(), "a class contains NaN at row 2, column 1");
    run.cancel();
    assert_eq!(prepare(&class), Error::Cancelled);
}
