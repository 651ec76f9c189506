//! What can go wrong in the core.

/// A call that could not finish. A solver that merely stops early returns its best point.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    InvalidInput(String),
    #[error("cannot allocate a {rows} x {columns} work array")]
    OutOfMemory { rows: usize, columns: usize },
    #[error("{0}")]
    Solver(String),
    #[error("cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn ensure(holds: bool, cause: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::InvalidInput(cause())) }
}
