//! Some queries, checked and converted once for all classes.

use std::ops::Range;
use std::sync::OnceLock;

use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::{Result, Samples};

/// Some valid queries in float64.
pub(crate) struct Block<'a> {
    pub queries: Samples<'a>,
    pub squares: Vec<f64>,
    directions: OnceLock<Result<Matrix<f32>>>,
}

impl Block<'_> {
    /// The queries at unit length in float32, converted when a class first asks.
    pub fn directions(&self) -> Result<&Matrix<f32>> {
        let convert = || {
            let unit = |row: usize| 1.0 / self.squares[row].max(f64::MIN_POSITIVE).sqrt();
            let mut directions = Matrix::default();
            self.queries.round_rows(0..self.squares.len(), unit, &mut directions)?;
            Ok(directions)
        };
        self.directions.get_or_init(convert).as_ref().map_err(Clone::clone)
    }
}

/// Runs `work` on the queries `rows`, which errors call `name`.
pub(crate) fn with_block<T>(
    name: &str,
    queries: Samples,
    rows: Range<usize>,
    work: impl FnOnce(&Block) -> Result<T>,
) -> Result<T> {
    let given = queries.slice(rows.clone());
    let mut converted = Matrix::default();
    let block = match given {
        Samples::F64(_) => given,
        Samples::F32(_) => {
            Embedded::new(given, &[]).panel(0..rows.len(), &mut converted)?;
            Samples::F64(converted.array_view())
        }
    };
    let squares = block.squared_lengths();
    queries.validate_by(name, rows, &squares)?;
    work(&Block { queries: block, squares, directions: OnceLock::new() })
}
