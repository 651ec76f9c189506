//! The pruned search against all distances, by every route.

mod support;

use nearhull_core::models::region::Metric;
use nearhull_core::search::route::Forced;
use nearhull_core::search::{Kind, Queries, Wanted};
use nearhull_core::{Run, Stopping};
use support::{HULL, rows, samples, store};

#[test]
fn every_route_finds_the_nearest_classes_and_threads_change_nothing() {
    let mut classes: Vec<_> = (0..7).map(|at| rows(4 + 30 * at, 96, 2 * at as u64)).collect();
    // Rounded products cannot tell these two apart.
    classes.push(&classes[6] + 1e-8 * rows(184, 96, 50));
    let classes: Vec<_> = classes.iter().map(samples).collect();
    let places: Vec<usize> = (0..classes.len()).collect();
    let queries = rows(40, 96, 100);
    let queries = Queries::Vectors(samples(&queries));
    let ridge = Kind::Hull { ridge: 20.0, size_charge: 2.0 };
    let region = Kind::Region { extended: false, metric: Metric::L2 };
    for kind in [Kind::Cone, HULL, ridge, region] {
        let store = store(kind, &classes, |place| place != 4);
        let all = store.distances(queries, &places, Stopping::EXACT, &Run::sequential()).unwrap();
        assert_eq!(
            all,
            store.distances(queries, &places, Stopping::EXACT, &Run::parallel()).unwrap()
        );
        for (scanned, screened, count) in
            [(true, true, 1), (false, true, 1), (false, false, 3), (true, false, 3)]
        {
            let forced =
                Forced { scanned: Some(scanned), screened: Some(screened), ..Forced::default() };
            let wanted = Wanted { count, slack: 0.0, needs_distances: true };
            let run = Run::parallel().forcing(forced);
            let found = store.nearest(queries, wanted, Stopping::EXACT, &run).unwrap();
            for (neighbours, distances) in found.iter().zip(all.rows()) {
                let mut expected = places.clone();
                expected.sort_by(|&left, &right| distances[left].total_cmp(&distances[right]));
                for (neighbour, &class) in neighbours.iter().zip(&expected) {
                    assert_eq!(neighbour.class, class, "{kind:?}, {forced:?}");
                    assert!((neighbour.distance - distances[class]).abs() < 1e-9);
                }
                assert!(neighbours.len() >= count);
            }
            let bounded = if scanned { all.len() } else { 0 };
            assert_eq!(run.counters().totals().bounded, bounded);
        }
    }
}
