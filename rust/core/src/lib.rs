//! The solvers and convex geometry of nearhull.
//!
//! One active-set solver, fed by working sets, projects onto cones and hulls ([`polytope`]), finds
//! enclosing balls ([`ball`]) and the nearest points of two hulls ([`hull_pair`]), and serves the
//! polyhedral regions ([`region`]) and the angles between cones ([`cones`]). [`driver`] measures
//! many queries against many classes. Rows are samples throughout.

mod active_set;
pub mod ball;
pub mod cones;
pub mod driver;
mod embedded;
mod error;
pub mod hull_pair;
mod matrix;
pub mod nmf;
pub mod polytope;
pub mod region;
mod run;
mod samples;
mod simd;
pub mod views;
mod working_set;

pub use active_set::Member;
pub use error::{Error, Result};
pub use matrix::Real;
pub use run::{Run, Stopping};
pub use samples::{MAGNITUDE_LIMIT, Samples};
