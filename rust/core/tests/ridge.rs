//! Hulls with a penalty on their weights, by their optimality conditions.

mod support;

use ndarray::{Array1, Array2, Axis, s};
use nearhull_core::models::polytope::{Penalty, Polytope, Prepared, Shape};
use nearhull_core::search::driver::{Projections, Wanted, distances, project};
use nearhull_core::{Run, Stopping};
use support::{rows, samples};

const SHAPES: [(usize, usize); 7] =
    [(1, 3), (5, 2), (12, 30), (70, 9), (100, 96), (150, 80), (300, 5)];

fn solve(class: &Array2<f64>, queries: &Array2<f64>, penalty: Penalty, gram: bool) -> Projections {
    let run = Run::sequential();
    let prepared = Prepared::hull("class", samples(class), penalty, gram, &run).unwrap();
    let model = Polytope { samples: samples(class), prepared: &prepared };
    let found = project(&model, samples(queries), Stopping::EXACT, &run).unwrap();
    assert_eq!(run.stopped_early(), 0);
    found
}

/// Checks that the weights are on the simplex, give the distance, and leave no slope.
fn check(class: &Array2<f64>, queries: &Array2<f64>, penalty: Penalty, found: &Projections) {
    let mean = class.mean_axis(Axis(0)).unwrap();
    let class = class - &mean;
    let longest_square = class.pow2().sum_axis(Axis(1)).fold(0.0, |most, &next| next.max(most));
    let mut start = 0;
    for (index, query) in (queries - &mean).rows().into_iter().enumerate() {
        let mut weights = Array1::<f64>::zeros(class.nrows());
        for &(member, weight) in &found.members[start..found.ends[index]] {
            assert!(weight > 0.0);
            weights[member] += weight;
        }
        start = found.ends[index];
        assert!((weights.sum() - 1.0).abs() < 1e-12);

        let residual = &query - &weights.dot(&class);
        let spread = (&weights - 1.0 / class.nrows() as f64).pow2().sum();
        let square = residual.dot(&residual) + penalty.ridge * spread + penalty.charge;
        let size = (longest_square + penalty.ridge).sqrt() + query.dot(&query).sqrt();
        assert!((square.sqrt() - found.distances[index]).abs() <= 1e-9 * size, "{penalty:?}");
        let scores = class.dot(&residual) - penalty.ridge * &weights;
        let multiplier = scores.dot(&weights);
        assert!(scores.iter().all(|score| score - multiplier <= 1e-9 * size * size), "{penalty:?}");
    }
}

#[test]
fn solutions_are_optimal_with_and_without_a_gram_matrix() {
    for (seed, (count, features)) in (0..28).zip(SHAPES.into_iter().flat_map(|shape| [shape; 4])) {
        // Half of the classes are so far from the origin that they are centred.
        let shift = if seed % 4 < 2 { 0.0 } else { 1e3 };
        let class = rows(count, features, seed) + shift;
        let mut queries = rows(6, features, seed + 100) + shift;
        queries.row_mut(0).assign(&class.row(0));
        queries.row_mut(1).assign(&class.mean_axis(Axis(0)).unwrap());
        queries.row_mut(2).mapv_inplace(|entry| 1e7 * entry);
        for ridge in [0.0, 1e-14, 1e-6, 0.1, 3.0, 100.0, 1e8] {
            let penalty = Penalty { ridge, charge: if seed % 3 == 0 { 0.7 } else { 0.0 } };
            for gram in [true, false] {
                check(&class, &queries, penalty, &solve(&class, &queries, penalty, gram));
            }
        }
    }
}

#[test]
fn a_ridge_is_the_plain_hull_of_longer_samples() {
    let class = rows(40, 20, 0);
    let queries = rows(8, 20, 2);
    let penalty = Penalty { ridge: 2.5, charge: 0.3 };
    let mut longer_class = Array2::zeros((40, 60));
    longer_class.slice_mut(s![.., ..20]).assign(&class);
    longer_class.slice_mut(s![.., 20..]).diag_mut().fill(penalty.ridge.sqrt());
    let mut longer_queries = Array2::zeros((8, 60));
    longer_queries.slice_mut(s![.., ..20]).assign(&queries);
    let plain = solve(&longer_class, &longer_queries, Penalty::default(), true);
    let found = solve(&class, &queries, penalty, true);
    for (found, plain) in found.distances.iter().zip(plain.distances) {
        let expected = plain * plain - penalty.ridge / 40.0 + penalty.charge;
        assert!((found * found - expected).abs() < 1e-10);
    }
}

#[test]
fn distances_scale_with_the_data() {
    let class = rows(50, 20, 0);
    let queries = rows(8, 20, 2);
    let expected = solve(&class, &queries, Penalty { ridge: 2.0, charge: 0.5 }, true).distances;
    for factor in [1e-90, 1e90] {
        let penalty = Penalty { ridge: 2.0 * factor * factor, charge: 0.5 * factor * factor };
        let found = solve(&(&class * factor), &(&queries * factor), penalty, true).distances;
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found / factor - expected).abs() < 1e-10);
        }
    }
}

#[test]
fn pruning_keeps_the_nearest_class_and_threads_change_nothing() {
    let run = Run::sequential();
    let mut classes: Vec<_> = (0..7).map(|at| rows(4 + 30 * at, 96, 2 * at as u64)).collect();
    // Screened products cannot tell these two apart.
    classes.push(&classes[3] + 1e-8 * rows(94, 96, 50));
    let mut prepared = Vec::new();
    for (at, class) in classes.iter().enumerate() {
        let penalty = Penalty { ridge: 20.0, charge: 0.02 * class.nrows() as f64 };
        prepared.push(Prepared::hull("class", samples(class), penalty, at != 4, &run).unwrap());
    }
    let models: Vec<_> = (classes.iter().zip(&prepared))
        .map(|(class, prepared)| Polytope { samples: samples(class), prepared })
        .collect();
    let queries = rows(300, 96, 100);
    let measure = |wanted, run: Run| {
        let mut out = Array2::zeros((300, models.len()));
        distances(&models, samples(&queries), wanted, Stopping::EXACT, out.view_mut(), &run)
            .unwrap();
        out
    };
    let all = measure(Wanted::All, Run::sequential());
    let pruned = measure(Wanted::Nearest, Run::sequential());
    assert_eq!(all, measure(Wanted::All, Run::parallel()));
    assert_eq!(pruned, measure(Wanted::Nearest, Run::parallel()));
    let nearest = |table: &Array2<f64>, row| {
        (0..models.len()).min_by(|&a, &b| table[(row, a)].total_cmp(&table[(row, b)]))
    };
    assert!((0..300).all(|row| nearest(&all, row) == nearest(&pruned, row)));
    assert!((0..300).any(|row| nearest(&all, row) == Some(3)));
    assert!(pruned.iter().any(|distance| distance.is_infinite()));
}

#[test]
fn a_penalty_of_zero_is_the_plain_hull_and_a_bad_one_is_an_error() {
    let run = Run::sequential();
    let class = rows(30, 10, 0);
    let plain = Prepared::new("class", samples(&class), Shape::Hull, true, &run).unwrap();
    let queries = rows(5, 10, 2);
    let model = Polytope { samples: samples(&class), prepared: &plain };
    let found = project(&model, samples(&queries), Stopping::EXACT, &run).unwrap();
    check(&class, &queries, Penalty::default(), &found);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        for penalty in [Penalty { ridge: bad, charge: 0.0 }, Penalty { ridge: 0.0, charge: bad }] {
            let error = Prepared::hull("class", samples(&class), penalty, true, &run).unwrap_err();
            assert!(error.to_string().contains("must be from 0 to"));
        }
    }
}
