//! The scan's bounds against exact distances, on data that is hard for 8 bits.

use std::sync::Arc;

use fastrand::Rng;
use ndarray::{Array1, Array2, Axis, s};

use super::*;
use crate::search::block::with_block;
use crate::search::route::Forced;
use crate::search::{Kind, Queries, Segment, Store};
use crate::{Run, Samples};

const FEATURES: usize = 48;
const SIZE: usize = 4;
const KINDS: [Kind; 3] = [
    Kind::Cone,
    Kind::Hull { ridge: 0.0, size_charge: 0.0 },
    Kind::Hull { ridge: 0.5, size_charge: 0.3 },
];

/// For each query and class, the lower bound, the distance and the upper bound.
fn bounds(
    kind: Kind,
    spanned: bool,
    gallery: &Array2<f64>,
    queries: &Array2<f64>,
) -> Vec<[f64; 3]> {
    let run = Run::sequential().forcing(Forced { spanned: Some(spanned), ..Forced::default() });
    let offsets = (0..=gallery.nrows()).step_by(SIZE).collect();
    let segment = Arc::new(
        Segment::new(kind, Samples::F64(gallery.view()), offsets, SIZE, true, &run).unwrap(),
    );
    let queries = Samples::F64(queries.view());
    let classes: Vec<usize> = (0..segment.len()).collect();
    let store = Store::new(vec![segment.clone()]).unwrap();
    let distances =
        store.distances(Queries::Vectors(queries), &classes, Stopping::EXACT, &run).unwrap();

    let sketch = segment.sketch.as_ref().unwrap();
    let mut found = Vec::new();
    with_block("X", queries, 0..queries.count(), |block| {
        let scan = Scan::new(block, Stopping::EXACT)?;
        scan.for_each_class(sketch, 0..segment.len(), &mut Products::default(), |class, bounds| {
            for bound in bounds.iter() {
                found.push([bound.lower, distances[[bound.query, class]], bound.upper]);
            }
        })
    })
    .unwrap();
    found
}

/// Runs `check` outside a pool, where queries go one by one, and in one, where they are a batch.
fn alone_and_batched(check: impl Fn() + Sync) {
    check();
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(&check);
}

fn assert_hold(found: &[[f64; 3]]) {
    for &[lower, distance, upper] in found {
        assert!(lower <= distance && distance <= upper, "{lower} {distance} {upper}");
    }
}

fn uniform(count: usize, rng: &mut Rng) -> Array2<f64> {
    Array2::from_shape_simple_fn((count, FEATURES), || 2.0 * rng.f64() - 1.0)
}

#[test]
fn bounds_hold_on_near_duplicates_large_offsets_and_heavy_tails() {
    alone_and_batched(|| {
        let mut rng = Rng::with_seed(0);
        for (offset, power, spread) in [
            (0.0, 1, 0.3),
            (0.0, 1, 1e-7),
            (1e6, 1, 0.3),
            (2.0, -1, 0.3),
            (0.0, -3, 1.0),
            (0.0, 9, 3.0),
        ] {
            let centres = uniform(12, &mut rng).mapv(|entry| entry.powi(power));
            let labels: Vec<usize> = (0..12 * SIZE).map(|row| row / SIZE).collect();
            let mut near = || {
                centres.select(Axis(0), &labels) + spread * uniform(labels.len(), &mut rng) + offset
            };
            let gallery = near();
            let mut queries = near();
            queries.slice_mut(s![..6, ..]).assign(&gallery.slice(s![..6, ..]));
            queries.row_mut(6).fill(0.0);
            queries.row_mut(7).mapv_inplace(|entry| -entry);
            queries.row_mut(8).mapv_inplace(|entry| 1e9 * entry);
            for kind in KINDS {
                for spanned in [true, false] {
                    assert_hold(&bounds(kind, spanned, &gallery, &queries));
                }
            }
        }
    });
}

#[test]
fn bounds_hold_where_float32_would_overflow_or_underflow() {
    alone_and_batched(|| {
        let mut rng = Rng::with_seed(2);
        let scales = [1e-90, 1e-22, 1e-18, 1.0, 1e18, 1e22, 1e90];
        for gallery_scale in scales {
            let mut gallery = (uniform(6 * SIZE, &mut rng) + 0.5) * gallery_scale;
            gallery.slice_mut(s![..SIZE, ..]).mapv_inplace(|entry| 1e-9 * entry);
            for query_scale in scales {
                let mut queries = (uniform(9, &mut rng) + 0.5) * query_scale;
                queries.row_mut(0).assign(&gallery.row(0));
                for kind in KINDS {
                    for spanned in [true, false] {
                        assert_hold(&bounds(kind, spanned, &gallery, &queries));
                    }
                }
            }
        }
    });
}

#[test]
fn bounds_are_tight_enough_to_tell_classes_apart() {
    let mut rng = Rng::with_seed(1);
    let gallery = uniform(10 * SIZE, &mut rng) + 0.2;
    let queries = uniform(9, &mut rng) + 0.2;
    alone_and_batched(|| {
        for kind in KINDS {
            let found = bounds(kind, true, &gallery, &queries);
            assert!(found.iter().all(|[lower, distance, _]| *lower > 0.8 * distance));
        }
    });
}

#[test]
fn a_narrow_cone_is_bounded_more_tightly_than_its_span() {
    let mut rng = Rng::with_seed(3);
    let gallery = 0.3 * uniform(SIZE, &mut rng) + 1.0;
    // These lie in the span, at a wide angle to the cone.
    let sideways = &gallery.row(0) - &gallery.row(1);
    let queries = Array2::from_shape_fn((9, FEATURES), |(row, at)| {
        sideways[at] + 0.02 * (row as f64 - 4.0) * gallery[[2, at]]
    });
    alone_and_batched(|| {
        let found = bounds(Kind::Cone, true, &gallery, &queries);
        assert_hold(&found);
        assert!(found.iter().all(|[lower, distance, _]| *lower > 0.9 * distance));
    });
}

/// Entries that lie just under half a step above their levels, given a first entry of 127.
fn rounding_down(levels: f64) -> Array1<f64> {
    let mut vector = Array1::from_elem(FEATURES, levels + 0.499);
    vector[0] = 127.0;
    vector
}

/// Asserts that the bounds hold, and that one comes within a tenth of `error` of its distance. With
/// half the margin it would then be on the wrong side.
fn assert_hold_narrowly(found: &[[f64; 3]], error: f64) {
    assert_hold(found);
    assert!(found.iter().any(|[lower, distance, _]| distance - lower < 0.1 * error));
}

#[test]
fn the_margin_is_used_up_by_queries_along_the_rounding_error() {
    let kind = KINDS[1];
    let error = &rounding_down(0.0) - rounding_down(0.0).round();
    let length = error.dot(&error).sqrt();
    let stacked = |rows: &[Array1<f64>]| {
        Array2::from_shape_fn((rows.len(), FEATURES), |(row, at)| rows[row][at])
    };

    // Two classes of one point each, which rounding moves away from the query.
    let point = rounding_down(5.0);
    let gallery = stacked(&[vec![point.clone(); SIZE], vec![-&point; SIZE]].concat());
    let query = stacked(&[&point + 30.0 * &error]);
    assert_hold_narrowly(&bounds(kind, true, &gallery, &query), length);

    // A class about the origin, whose outermost edge rounding moves away from the query.
    let vertex = rounding_down(0.0);
    let mirrored = 2.0 * &error - &vertex;
    let gallery = stacked(&[vertex.clone(), -&vertex, mirrored.clone(), -&mirrored]);
    let query = stacked(&[100.0 * &error]);
    assert_hold_narrowly(&bounds(kind, false, &gallery, &query), length);

    // A class at the origin, from which rounding moves the queries of a batch away.
    let mut query = Array1::from_elem(FEATURES, 126.501);
    query[0] = 127.0;
    let queries = stacked(&[vec![query.clone(); 4], vec![-&query; 4]].concat());
    let gallery = Array2::zeros((SIZE, FEATURES));
    alone_and_batched(|| assert_hold_narrowly(&bounds(kind, false, &gallery, &queries), length));
}
