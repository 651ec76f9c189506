//! The solvers and convex geometry of nearhull.
//!
//! [`models`] holds the convex sets that stand for a class: cones, hulls, polyhedral regions and
//! balls. One active-set solver, fed by working sets, serves them all. [`search`] measures many
//! queries against many classes, and [`nmf`] factorises. Rows are samples throughout.

mod error;
mod linalg;
pub mod models;
pub mod nmf;
mod run;
pub mod search;
mod solver;

pub use error::{Error, Result};
pub use linalg::matrix::Real;
pub use linalg::samples::{MAGNITUDE_LIMIT, Samples};
pub use run::{Counters, Counts, Run, Stopping};
pub use solver::active_set::Member;
pub(crate) use solver::column_generation::Status;
