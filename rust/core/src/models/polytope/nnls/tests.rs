use fastrand::Rng;
use ndarray::{Array2, ShapeBuilder};

use super::*;

fn random(rows: usize, columns: usize, offset: f64, seed: u64) -> Array2<f64> {
    let mut rng = Rng::with_seed(seed);
    Array2::from_shape_simple_fn((rows, columns), || rng.f64() + offset)
}

/// Checks `nnls` against the projection alone. Returns the shortcut's name, and how many right
/// sides that left to the projection.
fn compare(matrix: Samples, right_sides: &Array2<f64>) -> (&'static str, usize) {
    let run = Run::sequential();
    let stopping = Stopping::EXACT;
    let (solutions, norms) =
        nnls(matrix, Samples::F64(right_sides.view()), stopping, &run).unwrap();

    let count = right_sides.ncols();
    let queries = Samples::F64(right_sides.t());
    let keep_gram = matrix.features() <= route::CHEAP_GRAM;
    let prepared = Prepared::cone("A", matrix.transposed(), keep_gram, &run).unwrap();
    let cone = Polytope { samples: matrix.transposed(), prepared: &prepared };
    let mut expected = Array2::zeros(solutions.dim());
    let mut expected_norms = Array1::zeros(count);
    let mut answers = Answers { solutions: expected.view_mut(), norms: expected_norms.view_mut() };
    project(cone, queries, 0..count, 0, &mut answers, stopping, &run).unwrap();
    assert!((&solutions - &answers.solutions).iter().all(|change| change.abs() < 1e-10));
    assert!((&norms - &answers.norms).iter().all(|change| change.abs() < 1e-10));
    assert_eq!(run.stopped_early(), 0);

    let shortcut = Shortcut::choose(cone, queries, stopping).unwrap();
    let Some(shortcut) = shortcut else { return ("none", count) };
    let unanswered = shortcut.solve(cone, queries, &mut answers, stopping, &run).unwrap();
    let name = match shortcut {
        Shortcut::Table(_) => "table",
        Shortcut::Dual(_) => "dual",
        Shortcut::Sweeps(_) => "sweeps",
    };
    (name, unanswered.len())
}

#[test]
fn each_shortcut_answers_the_problems_that_suit_it() {
    let cases = [
        ("table", 9, 1, 40),
        ("table", 20, 5, 300),
        ("dual", 60, 21, 300),
        ("sweeps", 403, 150, 3),
    ];
    for (name, rows, columns, count) in cases {
        let matrix = random(rows, columns, -0.5, 1);
        let right_sides = random(rows, count, -0.5, 2);
        let mut by_columns = Array2::zeros(matrix.dim().f());
        by_columns.assign(&matrix);
        let singles = matrix.mapv(|entry| entry as f32);
        for given in [
            Samples::F64(matrix.view()),
            Samples::F64(by_columns.view()),
            Samples::F32(singles.view()),
        ] {
            assert_eq!(compare(given, &right_sides), (name, 0));
        }
    }
}

#[test]
fn right_sides_inside_the_cone_are_left_to_the_projection() {
    for (name, rows, columns, count) in [("table", 20, 3, 40), ("dual", 60, 12, 70)] {
        let matrix = random(rows, columns, -0.5, 3);
        let mut right_sides = random(rows, count, -0.5, 4);
        let inside = matrix.dot(&random(columns, 1, 0.0, 5));
        right_sides.column_mut(count - 2).assign(&inside.column(0));
        right_sides.column_mut(count - 1).fill(0.0);
        assert_eq!(compare(Samples::F64(matrix.view()), &right_sides), (name, 2));
    }
}

#[test]
fn sweeps_answer_mixes_of_few_or_many_columns_with_or_without_noise() {
    let matrix = random(400, 150, -0.5, 3);
    for n_parts in [0, 1, 5, 40, 150] {
        let parts = matrix.slice(ndarray::s![.., ..n_parts]);
        let mixes = parts.dot(&random(n_parts, 3, 0.1, 5));
        for noise in [0.0, 1e-6, 1e-3, 0.1] {
            let right_sides = &mixes + noise * random(400, 3, -0.5, 4);
            assert_eq!(compare(Samples::F64(matrix.view()), &right_sides), ("sweeps", 0));
        }
    }
}

#[test]
fn the_dual_is_not_used_when_most_weights_are_zero() {
    let matrix = random(60, 20, 0.0, 6);
    assert_eq!(compare(Samples::F64(matrix.view()), &random(60, 70, -0.6, 7)).0, "none");
}

#[test]
fn dependent_or_overlapping_columns_get_no_shortcut() {
    for columns in [4, 20] {
        let mut matrix = random(50, columns, -0.5, 8);
        matrix.column_mut(1).fill(0.0);
        assert_eq!(compare(Samples::F64(matrix.view()), &random(50, 100, -0.5, 9)).0, "none");
    }
    let positive = random(400, 150, 0.0, 10);
    assert_eq!(compare(Samples::F64(positive.view()), &random(400, 2, 0.0, 11)).0, "none");
}

#[test]
fn sweeps_give_way_when_the_probes_miss_the_overlap() {
    let mut matrix = random(400, 150, -0.5, 12);
    matrix.slice_mut(ndarray::s![.., 10..140]).mapv_inplace(|entry| entry + 3.0);
    // The brief active set answers a right side that needs few columns, but not one that needs all.
    assert_eq!(compare(Samples::F64(matrix.view()), &random(400, 2, 0.0, 13)), ("sweeps", 0));
    let mixes = matrix.dot(&random(150, 2, 0.5, 14)) / 150.0;
    assert_eq!(compare(Samples::F64(matrix.view()), &mixes), ("sweeps", 2));
}
