//! Least squares over non-negative weights, which every model comes down to.
//!
//! A solution uses few samples of many. So [`column_generation`] takes rounds, each of which solves
//! on a small [`working_set`] and then prices all samples. The [`workspace`] poses that small
//! problem to the [`active_set`] solver, which walks from one factorised `face` to the next.
//! Where a solution uses many samples that are nearly orthogonal, [`sweeps`] are quicker.

pub(crate) mod active_set;
pub(crate) mod column_generation;
mod face;
mod problem;
pub(crate) mod sweeps;
pub(crate) mod working_set;
pub(crate) mod workspace;
