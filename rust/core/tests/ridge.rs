//! Hulls with a penalty on their weights, by their optimality conditions.

mod support;

use ndarray::{Array1, Array2, Axis, s};
use nearhull_core::Run;
use nearhull_core::search::{Kind, Projections, Segment};
use support::{project, rows, samples};

const SHAPES: [(usize, usize); 7] =
    [(1, 3), (5, 2), (12, 30), (70, 9), (100, 96), (150, 80), (300, 5)];

#[derive(Debug, Clone, Copy, Default)]
struct Penalty {
    ridge: f64,
    size_charge: f64,
}

impl Penalty {
    fn kind(self) -> Kind {
        Kind::Hull { ridge: self.ridge, size_charge: self.size_charge }
    }

    fn charge(self, samples: usize) -> f64 {
        self.size_charge * (1.0 - (samples as f64).powf(-0.5))
    }
}

fn solve(class: &Array2<f64>, queries: &Array2<f64>, penalty: Penalty, gram: bool) -> Projections {
    project(penalty.kind(), samples(class), gram, queries)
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
        let square =
            residual.dot(&residual) + penalty.ridge * spread + penalty.charge(class.nrows());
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
            let penalty = Penalty { ridge, size_charge: if seed % 3 == 0 { 0.7 } else { 0.0 } };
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
    let penalty = Penalty { ridge: 2.5, size_charge: 0.3 };
    let mut longer_class = Array2::zeros((40, 60));
    longer_class.slice_mut(s![.., ..20]).assign(&class);
    longer_class.slice_mut(s![.., 20..]).diag_mut().fill(penalty.ridge.sqrt());
    let mut longer_queries = Array2::zeros((8, 60));
    longer_queries.slice_mut(s![.., ..20]).assign(&queries);
    let plain = solve(&longer_class, &longer_queries, Penalty::default(), true);
    let found = solve(&class, &queries, penalty, true);
    for (found, plain) in found.distances.iter().zip(plain.distances) {
        let expected = plain * plain - penalty.ridge / 40.0 + penalty.charge(40);
        assert!((found * found - expected).abs() < 1e-10);
    }
}

#[test]
fn distances_scale_with_the_data() {
    let class = rows(50, 20, 0);
    let queries = rows(8, 20, 2);
    let expected =
        solve(&class, &queries, Penalty { ridge: 2.0, size_charge: 0.5 }, true).distances;
    for factor in [1e-90, 1e90] {
        let penalty = Penalty { ridge: 2.0 * factor * factor, size_charge: 0.5 * factor * factor };
        let found = solve(&(&class * factor), &(&queries * factor), penalty, true).distances;
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found / factor - expected).abs() < 1e-10);
        }
    }
}

#[test]
fn a_bad_penalty_is_an_error() {
    let class = rows(30, 10, 0);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        for penalty in
            [Penalty { ridge: bad, size_charge: 0.0 }, Penalty { ridge: 0.0, size_charge: bad }]
        {
            let segment = Segment::new(
                penalty.kind(),
                samples(&class),
                vec![0, 30],
                30,
                true,
                &Run::sequential(),
            );
            let error = segment.err().unwrap();
            assert!(error.to_string().contains("must be from 0 to"));
        }
    }
}
