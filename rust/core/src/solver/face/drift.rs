//! Clearing the rounding errors that updates leave in a face's optimum.

use pulp::Simd;

use super::{Face, OPTIMUM, project_out};
use crate::linalg::simd::{combine_with, dot_with};
use crate::solver::problem::Problem;

/// A sum of weights that is off by less than this can wait for the end of the solve.
const DRIFT: f64 = 1e-13;

impl Face {
    /// Makes the optimum's simplices sum to one again.
    ///
    /// A target `L` times farther than the columns are long gives weights of about `L`, so a sum is
    /// off by `ε L` and may even be negative. The weight of largest size takes up the difference,
    /// which costs it the fewest digits. A simplex's last member gets exactly 1, and so never
    /// leaves.
    #[inline(always)]
    pub fn balance(&mut self, problem: &Problem) {
        let weights = &mut self.points.row_mut(OPTIMUM)[self.image_width..];
        for simplex in 0..self.anchors.len() {
            let columns = problem.columns_of(simplex);
            let positions =
                (0..self.passive.len()).filter(|&at| columns.contains(&self.passive[at]));
            // The bits of a magnitude are in its order, and integers compare without branches.
            let largest = positions.clone().max_by_key(|&at| weights[at].abs().to_bits());
            let Some(largest) = largest else { continue };
            weights[largest] = 0.0;
            weights[largest] = 1.0 - positions.map(|position| weights[position]).sum::<f64>();
        }
    }

    /// Balances only if the weights have drifted by more than a solve near the columns lets them.
    #[inline(always)]
    pub fn balance_if_drifted(&mut self, problem: &Problem) {
        let may_have_drifted = match self.anchors.len() {
            0 => false,
            1 => (self.weights().iter().sum::<f64>() - 1.0).abs() > DRIFT,
            _ => true,
        };
        if may_have_drifted {
            self.balance(problem);
        }
    }

    /// For `Vectors`: one step of iterative refinement of the optimum, from its true residual.
    #[inline(always)]
    pub fn refine<S: Simd>(&mut self, simd: S, problem: &Problem) {
        let Some(vectors) = problem.vectors() else { return };
        self.balance(problem);
        let used = self.used();
        let optimum = &mut self.points.row_mut(OPTIMUM)[..used];
        let (residual, weights) = optimum.split_at_mut(self.image_width);
        for (out, value) in residual.iter_mut().zip(problem.target) {
            *out = -value;
        }
        let members = self.passive.iter().map(|&member| vectors.padded(member));
        self.size = dot_with(simd, residual, residual).sqrt();
        for (weight, member) in weights.iter().zip(members.clone()) {
            self.size += weight.abs() * dot_with(simd, member, member).sqrt();
        }
        combine_with(simd, residual, weights.iter().copied().zip(members));
        let (directions, _) = self.basis.split_at_row(self.rank);
        project_out(simd, optimum, self.image_width, directions, &mut self.factors);
    }
}
