//! Polyhedral regions, by duality: a separator and a point of the region that agree.

mod support;

use ndarray::{Array1, Array2, Axis, concatenate, s};
use nearhull_core::models::region::Metric;
use nearhull_core::search::Kind;
use nearhull_core::{Run, Stopping};
use support::{project, rows, samples, store};

fn lifted(rows: &Array2<f64>, vertex: &Array1<f64>, extended: bool) -> Array2<f64> {
    let centred = rows - vertex;
    let moduli =
        if extended { centred.abs() } else { centred.abs().sum_axis(Axis(1)).insert_axis(Axis(1)) };
    concatenate![Axis(1), centred, moduli]
}

fn check(seed: u64, metric: Metric) {
    let (count, features, extended) =
        (1 + seed as usize * 7 % 90, 1 + seed as usize * 5 % 23, seed % 4 < 2);
    let (class, query, run) =
        (rows(count, features, seed), rows(1, features, seed + 1000), Run::sequential());
    let kind = Kind::Region { extended, metric };
    let has_gram = !seed.is_multiple_of(3);
    let region = store(kind, &[samples(&class)], |_| has_gram);
    let members = project(kind, samples(&class), has_gram, &query).members;
    let vertex = class.mean_axis(Axis(0)).unwrap();
    let (class, target) =
        (lifted(&class, &vertex, extended), lifted(&query, &vertex, extended).remove_axis(Axis(0)));

    let separator = region.separator(samples(&query), Stopping::EXACT, &run).unwrap();
    let slopes = Array1::from(separator.slopes);
    let mut residual = target.clone();
    for (row, weight) in members {
        residual.scaled_add(-weight, &class.row(row));
    }
    residual.slice_mut(s![features..]).mapv_inplace(|excess| excess.max(0.0));
    let (upper, dual_norm) = match metric {
        Metric::L1 => (residual.abs().sum(), slopes.fold(1.0, |most, slope| slope.abs().max(most))),
        Metric::L2 => {
            (residual.dot(&residual).sqrt(), slopes.dot(&slopes).sqrt().max(f64::MIN_POSITIVE))
        }
    };
    let offset = class.dot(&slopes).fold(f64::MIN, |most, &score| score.max(most));
    let lower = (target.dot(&slopes) - offset) / dual_norm;
    assert!(slopes.slice(s![features..]).iter().all(|&gamma| gamma >= 0.0));
    assert!((upper - separator.distance).abs() < 1e-7, "seed {seed}: {upper} above");
    assert!((lower - separator.distance).abs() < 1e-7, "seed {seed}: {lower} below");
    assert_eq!(run.stopped_early(), 0);
}

#[test]
fn the_euclidean_distance_closes_its_duality_gap() {
    (0..400).for_each(|seed| check(seed, Metric::L2));
}

#[test]
fn the_programme_closes_its_duality_gap_on_sixteen_threads() {
    std::thread::scope(|scope| {
        for thread in 0..16 {
            scope.spawn(move || (0..40).for_each(|turn| check(40 * thread + turn, Metric::L1)));
        }
    });
}
