//! Lowering the rank of a factorisation by merging pairs of components.
//!
//! Descent stalls where two components share one part of the data while another part has none. With
//! a few spare components every part gets one, and those that share a part merge at little cost.

use crate::Result;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, dot, scale};

/// The best single term for the sum of two, `w₁ h₁ᵀ + w₂ h₂ᵀ`: its leading singular pair.
struct Merger {
    pair: [usize; 2],
    /// The squared norm of what is lost.
    loss: f64,
    /// The merged `h` is `mix[0] h₁ + mix[1] h₂`.
    mix: [f64; 2],
}

impl Merger {
    /// With the pair's Gram matrices `A` of `w` and `B` of `h`, the squared singular values are the
    /// eigenvalues of `A B`. No entry of that is negative, so none of its leading eigenvector is.
    fn of(pair: [usize; 2], [of_components, of_weights]: &[Matrix; 2]) -> Self {
        let entry = |row: usize, column: usize| -> f64 {
            let term = |&at: &usize| of_weights.row(row)[at] * of_components.row(at)[column];
            pair.iter().map(term).sum()
        };
        let [[a, b], [c, d]] = pair.map(|row| pair.map(|column| entry(row, column)));
        let mean = (a + d) / 2.0;
        let radius = (((a - d) / 2.0).powi(2) + b * c).sqrt();
        let largest = mean + radius;
        // The sum of two forms of the eigenvector, either of which may vanish.
        let mix = [b + (largest - d).max(0.0), c + (largest - a).max(0.0)];
        let total = mix[0] + mix[1];
        let mix = if total > 0.0 { mix.map(|share| share / total) } else { [1.0, 0.0] };
        Self { pair, loss: mean - radius, mix }
    }
}

/// Merges the cheapest pair of rows of `H` and `Wᵀ` until `rank` are left.
pub(super) fn merge_down(factors: &mut [Matrix; 2], rank: usize) -> Result<()> {
    let mut grams = [Matrix::default(), Matrix::default()];
    for (gram, factor) in grams.iter_mut().zip(&*factors) {
        gram.set_gram(factor.view())?;
    }
    for count in (rank + 1..=factors[0].rows()).rev() {
        let pairs = (0..count).flat_map(|second| (0..second).map(move |first| [first, second]));
        let mergers = pairs.map(|pair| Merger::of(pair, &grams));
        let Some(Merger { pair, mix, .. }) = mergers.min_by(|a, b| a.loss.total_cmp(&b.loss))
        else {
            break;
        };
        // The least-squares weights of the merged `h` are `Σ wᵢ (hᵢ·h) / |h|²`.
        let overlaps = pair.map(|row| dot(&pair.map(|column| grams[0].row(row)[column]), &mix));
        let square = dot(&overlaps, &mix).max(f64::MIN_POSITIVE);
        let mixes = [mix, overlaps.map(|overlap| overlap / square)];
        for ((factor, gram), mix) in factors.iter_mut().zip(&mut grams).zip(mixes) {
            let (kept, dropped) = factor.two_rows_mut(pair[0], pair[1]);
            scale(kept, mix[0]);
            add_scaled(kept, mix[1], dropped);
            factor.copy_row(count - 1, pair[1]);
            factor.truncate(count - 1);
            for changed in pair.into_iter().filter(|&row| row < factor.rows()) {
                for other in 0..factor.rows() {
                    let product = dot(factor.padded(changed), factor.padded(other));
                    gram.row_mut(changed)[other] = product;
                    gram.row_mut(other)[changed] = product;
                }
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::linalg::samples::as_mat;

    #[test]
    fn parallel_and_empty_components_merge_with_no_loss() {
        let components = array![[1., 2., 0.], [0., 0., 0.], [0., 1., 5.], [2., 4., 0.]];
        let weights = array![[1., 0.], [0., 0.], [2., 3.], [1., 7.]];
        let mut factors = [&components, &weights].map(|given| {
            let mut factor = Matrix::zeros(given.nrows(), given.ncols()).unwrap();
            factor.view_mut().copy_from(as_mat(given.view()));
            factor
        });
        merge_down(&mut factors, 2).unwrap();
        let [merged, merged_weights] = factors.map(Matrix::into_array);
        assert_eq!(merged.nrows(), 2);
        let change = merged_weights.t().dot(&merged) - weights.t().dot(&components);
        assert!(change.iter().all(|entry| entry.abs() < 1e-12));
    }
}
