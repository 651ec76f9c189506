//! Matrices, SIMD kernels and views of samples.

mod direct;
pub(crate) mod embedded;
pub(crate) mod matrix;
pub(crate) mod samples;
pub(crate) mod simd;
