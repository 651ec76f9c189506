//! Seeded problems for the tests.

use fastrand::Rng;
use ndarray::Array2;
use nearhull_core::Samples;

/// Small integers for odd seeds, which bring ties and dependence, and reals for even ones.
pub fn rows(count: usize, features: usize, seed: u64) -> Array2<f64> {
    let mut rng = Rng::with_seed(seed);
    let entry = || if seed % 2 == 1 { f64::from(rng.i8(-2..=2)) } else { 2.0 * rng.f64() - 0.7 };
    Array2::from_shape_simple_fn((count, features), entry)
}

pub fn samples(rows: &Array2<f64>) -> Samples<'_> {
    Samples::F64(rows.view())
}
