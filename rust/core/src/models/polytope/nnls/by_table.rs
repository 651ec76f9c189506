//! A shortcut for very many right sides and a handful of independent columns.
//!
//! Such a cone has few faces, so the solution on each is tabulated as a linear map. A step of block
//! principal pivoting is then one small product.

use super::batch::LEAST_DISTANCE_TO_SPAN;
use crate::Result;
use crate::linalg::matrix::{LANES, Matrix};
use crate::linalg::simd::vectorised;

/// The right sides for each face that pay for the table.
const RIGHT_SIDES_A_FACE: usize = 4;
/// Exchanging all offenders may cycle. After this many steps only the first is, which cannot.
const BLOCK_STEPS: usize = 4;
/// Rounding can still make it cycle at a tie, and the search then ends here.
const MOST_STEPS: usize = 32;

/// A square matrix, column by column.
type Map = [[f64; LANES]; LANES];

pub(super) struct FaceTable {
    /// For each face, with a bit for each member: the map from a right side's products to the
    /// members' weights and the other columns' gradients. The face is optimal if none is negative.
    maps: Vec<Map>,
}

impl FaceTable {
    /// The shortcut, if it suits the columns of this Gram matrix and this many right sides.
    pub fn new(gram: &Matrix, right_sides: usize) -> Option<Self> {
        let count = gram.rows();
        if count > LANES || right_sides < RIGHT_SIDES_A_FACE << count {
            return None;
        }
        let mut maps = vec![Map::default(); 1 << count];
        for (column, entries) in maps[0].iter_mut().take(count).enumerate() {
            entries.copy_from_slice(gram.padded(column));
        }
        for face in 1..maps.len() {
            let newest = face.ilog2() as usize;
            maps[face] = pivoted(&maps[face ^ (1 << newest)], newest)?;
        }
        // An outsider has no weight to map, and its gradient is `(G w)ⱼ` less its own product.
        for (face, map) in maps.iter_mut().enumerate() {
            for outsider in (0..count).filter(|column| face >> column & 1 == 0) {
                map[outsider] = [0.0; LANES];
                map[outsider][outsider] = -1.0;
            }
        }
        Some(Self { maps })
    }

    /// The weights for each row of `products`.
    pub fn weights(&self, products: &Matrix) -> Result<Matrix> {
        let mut weights = Matrix::zeros(products.rows(), products.columns())?;
        vectorised(
            #[inline(always)]
            || {
                for (query, weights) in weights.padded_rows_mut().enumerate() {
                    weights.copy_from_slice(&self.solve(products.row(query)));
                }
            },
        );
        Ok(weights)
    }

    #[inline(always)]
    fn solve(&self, products: &[f64]) -> [f64; LANES] {
        let mut face = self.maps.len() - 1;
        let mut values = [0.0; LANES];
        for step in 0..MOST_STEPS {
            values = [0.0; LANES];
            for (column, product) in self.maps[face].iter().zip(products) {
                for lane in 0..LANES {
                    values[lane] += column[lane] * product;
                }
            }
            let mut offenders = 0_usize;
            for (lane, &value) in values.iter().enumerate() {
                offenders |= usize::from(value < 0.0) << lane;
            }
            if offenders == 0 {
                break;
            }
            face ^= if step < BLOCK_STEPS { offenders } else { 1 << offenders.trailing_zeros() };
        }
        for (lane, value) in values.iter_mut().enumerate() {
            *value = if face >> lane & 1 == 1 { value.max(0.0) } else { 0.0 };
        }
        values
    }
}

/// The principal pivot transform, which makes input `at` of `map` an output and that output an
/// input. The pivot is the column's squared distance from the face's span.
fn pivoted(map: &Map, at: usize) -> Option<Map> {
    let pivot = map[at][at];
    if pivot < LEAST_DISTANCE_TO_SPAN.powi(2) {
        return None;
    }
    let entry = |column: usize, row: usize| match (column == at, row == at) {
        (true, true) => 1.0 / pivot,
        (true, false) => map[at][row] / pivot,
        (false, true) => -map[column][at] / pivot,
        (false, false) => map[column][row] - map[at][row] * map[column][at] / pivot,
    };
    Some(std::array::from_fn(|column| std::array::from_fn(|row| entry(column, row))))
}
