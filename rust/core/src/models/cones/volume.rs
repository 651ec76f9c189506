//! A lower bound on the angles between two cones, from the volume that their spans enclose.
//!
//! Let `C` hold the inner products of orthonormal bases of the spans `A` and `B`. The two bases
//! together have the squared volume `V = det(I − CCᵀ) ≤ 1`. Take unit rays `p` in `A` and `q` in
//! `B` at the angle `φ`, and project both spans off them. Expanding the determinant gives the
//! squared volume of what is left:
//!
//! ```text
//! V′ = V sin²φ / (dist(q, A)² dist(p, B)²) ≥ V / sin²φ
//! ```
//!
//! since neither distance exceeds `sin φ`. As `V′ ≤ 1` at every level, the squared sines of the
//! next `m` angles multiply to at least `V`, whichever rays the search finds. So they sum to at
//! least `m V^(1/m)`, by the inequality of the means. The sum of the spans' own squared sines is
//! larger, but is no bound.

use super::subspace::Subspace;
use crate::Result;
use crate::linalg::matrix::Matrix;

/// Spans with a smaller squared sine than this count as meeting, and give no bound. Above it,
/// `I − CCᵀ` keeps nine digits, and no pair of rays is close enough to be deflated as one.
const MEETING: f64 = 1e-6;

/// The Cholesky factor of `(1 − shift) I − CCᵀ`, where `products` is `C`. Gives the logarithm of
/// the determinant, or `None` if that matrix is not positive definite.
pub(super) fn factorise(products: &Matrix, shift: f64, factor: &mut Matrix) -> Result<Option<f64>> {
    let size = products.rows();
    factor.reshape(size, size)?;
    let mut log_determinant = 0.0;
    for row in 0..size {
        let (above, entries) = factor.split_at_row(row);
        let overlap = |other: usize| -> f64 {
            products.row(row).iter().zip(products.row(other)).map(|(a, b)| a * b).sum()
        };
        entries.fill(0.0);
        let mut pivot = 1.0 - shift - overlap(row);
        for (column, earlier) in above.enumerate() {
            let known: f64 = entries[..column].iter().zip(earlier).map(|(a, b)| a * b).sum();
            entries[column] = -(overlap(column) + known) / earlier[column];
            pivot -= entries[column].powi(2);
        }
        if pivot <= 0.0 {
            return Ok(None);
        }
        entries[row] = pivot.sqrt();
        log_determinant += pivot.ln();
    }
    Ok(Some(log_determinant))
}

/// The squared volume `V` of two spans that do not meet, rounded down.
#[derive(Debug, Clone, Copy)]
pub(super) struct Volume {
    logarithm: f64,
}

impl Volume {
    /// From the inner `products` of the spans' bases, which may be off by `error` in the spectral
    /// norm. `None` if the spans may meet.
    pub fn of(products: &Matrix, error: f64, scratch: &mut Matrix) -> Result<Option<Self>> {
        // As |C| ≤ 1, |(C + E)(C + E)ᵀ − CCᵀ| ≤ 2|E| + |E|².
        let shift = MEETING + error * (2.0 + error);
        Ok(factorise(products, shift, scratch)?.map(|logarithm| Self { logarithm }))
    }

    /// The least that the squared sines of the next `count` angles can sum to.
    pub fn least_sum(self, count: usize) -> f64 {
        let count = count as f64;
        if count > 0.0 { count * (self.logarithm.min(0.0) / count).exp() } else { 0.0 }
    }

    /// The same, if the first of them is at most `first`.
    ///
    /// With the first at `s`, the sum is at least `s + (m − 1) (V / s)^(1/(m − 1))`. That falls as
    /// `s` rises to `V^(1/m)`.
    pub fn least_sum_after(self, first: f64, count: usize) -> f64 {
        let log_first = first.ln();
        if count < 2 || count as f64 * log_first >= self.logarithm {
            return self.least_sum(count);
        }
        first + Self { logarithm: self.logarithm - log_first }.least_sum(count - 1)
    }
}

/// Two spans that do not meet, and their volume, followed through deflations.
pub(super) struct DeflatedSpans {
    pub volume: Volume,
    pub spans: [Subspace; 2],
}

impl DeflatedSpans {
    /// Projects both off the plane of two `rays` at this `angle`, which has these `directions`.
    pub fn deflate(&mut self, rays: &[Vec<f64>; 2], angle: f64, directions: &[&[f64]]) {
        // A span shrinks by the other ray's distance from it, over the sine.
        let mut shrinkage = angle.sin();
        for (span, ray) in self.spans.iter_mut().zip(rays) {
            shrinkage *= span.deflate(ray, directions);
        }
        self.volume.logarithm -= 2.0 * shrinkage.ln();
    }
}
