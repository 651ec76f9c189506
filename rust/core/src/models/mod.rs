//! The convex sets that stand for a class, and the distances to them.

pub mod ball;
pub mod cones;
pub(crate) mod flat;
pub(crate) mod hull_pair;
pub mod polytope;
pub mod region;
pub mod views;
