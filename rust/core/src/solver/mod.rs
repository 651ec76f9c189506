//! The active-set solver, and the working sets that feed it.

pub(crate) mod active_set;
mod face;
mod problem;
pub(crate) mod working_set;
