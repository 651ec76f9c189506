//! Matrices, SIMD kernels and views of samples.

pub(crate) mod embedded;
pub(crate) mod matrix;
pub(crate) mod samples;
pub(crate) mod simd;
