//! Seeded problems for the tests.

#![allow(dead_code, reason = "each test file uses a part of this")]

use std::sync::Arc;

use fastrand::Rng;
use ndarray::Array2;
use nearhull_core::search::{Kind, Projections, Queries, Segment, Store};
use nearhull_core::{Run, Samples, Stopping};

pub const HULL: Kind = Kind::Hull { ridge: 0.0, size_charge: 0.0 };

/// Small integers for odd seeds, which bring ties and dependence, and reals for even ones.
pub fn rows(count: usize, features: usize, seed: u64) -> Array2<f64> {
    let mut rng = Rng::with_seed(seed);
    let entry = || if seed % 2 == 1 { f64::from(rng.i8(-2..=2)) } else { 2.0 * rng.f64() - 0.7 };
    Array2::from_shape_simple_fn((count, features), entry)
}

pub fn samples(rows: &Array2<f64>) -> Samples<'_> {
    Samples::F64(rows.view())
}

/// A store with a segment for each class. The classes that `has_gram` picks keep Gram matrices.
pub fn store<'a>(
    kind: Kind,
    classes: &[Samples<'a>],
    has_gram: impl Fn(usize) -> bool,
) -> Store<'a> {
    let segment = |(place, &class): (usize, &Samples<'a>)| {
        let gram_limit = if has_gram(place) { usize::MAX } else { 0 };
        let offsets = vec![0, class.count()];
        Arc::new(Segment::new(kind, class, offsets, gram_limit, true, &Run::sequential()).unwrap())
    };
    Store::new(classes.iter().enumerate().map(segment).collect()).unwrap()
}

/// The projections of `queries` onto one class, none of which may stop early.
pub fn project(kind: Kind, class: Samples, has_gram: bool, queries: &Array2<f64>) -> Projections {
    let run = Run::sequential();
    let store = store(kind, &[class], |_| has_gram);
    let found =
        store.project(Queries::Vectors(samples(queries)), 0, Stopping::EXACT, &run).unwrap();
    assert_eq!(run.stopped_early(), 0);
    found
}
