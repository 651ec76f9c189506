//! The kernels, each on a grid of sizes, on one thread.

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use ndarray::Array2;
use nearhull_core::models::cones::{SpannedCone, angles};
use nearhull_core::models::polytope::nnls;
use nearhull_core::models::region::Metric;
use nearhull_core::search::{Kind, Queries, Segment, Store};
use nearhull_core::{Run, Samples, Stopping, nmf};

/// Non-negative rows near a cone of low rank, as features are.
fn rows(count: usize, features: usize, seed: u64) -> Array2<f64> {
    const RANK: usize = 20;
    let random = |shape, seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        Array2::from_shape_simple_fn(shape, || rng.f64().powi(3))
    };
    random((count, RANK), seed).dot(&random((RANK, features), 0)) + random((count, features), seed)
}

fn samples(rows: &Array2<f64>) -> Samples<'_> {
    Samples::F64(rows.view())
}

/// A store of one class.
fn store(kind: Kind, class: &Array2<f64>) -> Store<'_> {
    let offsets = vec![0, class.nrows()];
    let segment =
        Segment::new(kind, samples(class), offsets, usize::MAX, false, &Run::sequential());
    Store::new(vec![Arc::new(segment.unwrap())]).unwrap()
}

fn least_squares(criterion: &mut Criterion) {
    for (features, columns, sides) in
        [(20, 10, 1), (256, 700, 1), (1024, 30, 1000), (256, 700, 500)]
    {
        let (matrix, targets) = (rows(columns, features, 1), rows(sides, features, 2));
        let (matrix, targets) = (samples(&matrix).transposed(), samples(&targets).transposed());
        let id = BenchmarkId::new("nnls", format!("{features}x{columns}, {sides} right sides"));
        criterion.bench_with_input(id, &Run::sequential(), |bencher, run| {
            bencher.iter(|| nnls(matrix, targets, Stopping::EXACT, run).unwrap());
        });
    }
}

fn ridge_hull(criterion: &mut Criterion) {
    let unit_rows = |count, seed| {
        let mut rows = rows(count, 384, seed);
        rows -= &rows.mean_axis(ndarray::Axis(0)).unwrap();
        for mut row in rows.rows_mut() {
            row /= row.dot(&row).sqrt();
        }
        rows
    };
    let class = unit_rows(100, 1);
    let queries = unit_rows(256, 2);
    for ridge in [0.0, 0.1, 0.5, 2.0] {
        let run = Run::sequential();
        let hull = store(Kind::Hull { ridge, size_charge: 0.0 }, &class);
        criterion.bench_function(&format!("hull/384x100, 256 queries, ridge {ridge}"), |bencher| {
            bencher.iter(|| {
                hull.project(Queries::Vectors(samples(&queries)), 0, Stopping::EXACT, &run).unwrap()
            });
        });
    }
}

fn factorisation(criterion: &mut Criterion) {
    for (count, features, rank) in [(41, 2048, 7), (205, 1024, 30), (1400, 1024, 30)] {
        let data = rows(count, features, 1).mapv(|entry| entry as f32);
        let id = BenchmarkId::new("nmf", format!("{features}x{count}, rank {rank}"));
        let stopping = Stopping { tol: 3e-5, max_iter: 2000 };
        criterion.bench_with_input(id, &Run::sequential(), |bencher, run| {
            bencher.iter(|| {
                nmf::factorise(data.view(), rank, stopping, nmf::Purpose::Fit, run).unwrap()
            });
        });
    }
}

fn cone_angles(criterion: &mut Criterion) {
    for (features, class, query) in [(64, 12, 7), (2048, 30, 7), (2048, 30, 30)] {
        let run = Run::sequential();
        let cone = SpannedCone::new(samples(&rows(class, features, 1)), &run).unwrap();
        let id = BenchmarkId::new("cone angles", format!("{features}, {class} against {query}"));
        criterion.bench_with_input(id, &rows(query, features, 2), |bencher, other| {
            bencher.iter(|| angles(&cone, samples(other), Stopping::EXACT, &run).unwrap());
        });
    }
}

fn linear_programme(criterion: &mut Criterion) {
    for (features, count, extended) in [(256, 700, false), (256, 700, true), (4096, 36, false)] {
        let (class, run) = (rows(count, features, 1), Run::sequential());
        let region = store(Kind::Region { extended, metric: Metric::L1 }, &class);
        let id = BenchmarkId::new(
            if extended { "EPCCR" } else { "PCCR" },
            format!("{features}x{count}"),
        );
        criterion.bench_with_input(id, &rows(1, features, 2), |bencher, query| {
            bencher.iter(|| region.separator(samples(query), Stopping::EXACT, &run).unwrap());
        });
    }
}

criterion_group!(kernels, least_squares, ridge_hull, factorisation, cone_angles, linear_programme);
criterion_main!(kernels);
