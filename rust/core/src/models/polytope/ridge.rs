//! Cheap bounds for a hull with a ridge `ρ`, whose squared distance is the least of
//! `f(w) = |x − Σ wᵢ aᵢ|² + ρ (|w|² − 1/n)` over the simplex.
//!
//! The ridge makes solutions dense, and so an exact solve long. But it also pulls them toward equal
//! weights. The bounds at that point, and after a step or two from it, settle most searches for the
//! nearest class.

use super::start::CANCELLATION;
use super::{Polytope, Projection};
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, combine, dot, excess, sum_of, vectorised};
use crate::search::model::{Aim, Search};
use crate::solver::active_set::Member;
use crate::solver::workspace::Workspace;
use crate::{Result, Run, Status};

/// With fewer samples than this, the exact solve is as quick as an estimate.
const LEAST_SAMPLES: usize = 24;
/// The steps of an estimate.
const STEPS: usize = 2;
/// With a `tol` this loose, more steps often meet it, and are much quicker than an exact solve.
const LOOSE_TOL: f64 = 1e-4;
const STEPS_TO_LOOSE_TOL: usize = 10;
/// The most passes that improve the threshold of a lower bound, which holds for any threshold.
const MOST_PASSES: usize = 6;
/// Pads scores. It is below every threshold, and its product with a weight of zero is zero.
const PADDING: f64 = -1e150;

/// In the units of the scaled problem.
#[derive(Debug)]
pub(super) struct Ridge {
    pub strength: f64,
    /// The inner product of each sample with the mean of all.
    mean_products: Box<[f64]>,
}

impl Ridge {
    /// None for a `strength` of zero. `unit` scales the samples.
    pub fn new(strength: f64, samples: Embedded, unit: f64, run: &Run) -> Result<Option<Self>> {
        if strength == 0.0 {
            return Ok(None);
        }
        let mean = samples.mean(run)?;
        let mut mean_products = Vec::with_capacity(samples.count());
        samples.for_each(run, |_, sample| mean_products.push(dot(sample, &mean) * unit * unit))?;
        Ok(Some(Self { strength, mean_products: mean_products.into() }))
    }

    /// The point of equal weights, for a query with these `products`. It fills the padded `scores`.
    fn mean<'a>(&self, products: &[f64], scores: &'a mut [f64]) -> Point<'a> {
        let count = self.mean_products.len();
        vectorised(
            #[inline(always)]
            || {
                let pairs = products.iter().zip(&self.mean_products);
                for (score, (product, mean_product)) in scores.iter_mut().zip(pairs) {
                    *score = product - mean_product;
                }
            },
        );
        scores[count..].fill(PADDING);
        let weight = 1.0 / count as f64;
        Point {
            scores,
            along_query: weight * sum_of(&products[..count], |product| product),
            along_residual: weight * sum_of(&scores[..count], |score| score),
            weight_square: weight,
        }
    }
}

/// A point `p = Σ wᵢ aᵢ` of the hull, with the residual `u = x − p`.
struct Point<'a> {
    /// Each `u·aᵢ`, padded with `PADDING`.
    scores: &'a [f64],
    /// `p·x`.
    along_query: f64,
    /// `p·u`.
    along_residual: f64,
    /// `|w|²`.
    weight_square: f64,
}

impl Polytope<'_> {
    /// The ridge, if the first stage is an estimate and only the second an exact solve.
    pub(super) fn ridge_worth_estimating(&self) -> Option<&Ridge> {
        self.prepared.ridge.as_ref().filter(|_| self.samples.count() >= LEAST_SAMPLES)
    }

    /// Tightens both bounds by the point of equal weights, in a few passes over the `products`.
    pub(super) fn bound_by_mean(
        &self,
        ridge: &Ridge,
        search: &mut Search<Projection>,
        products: &[f64],
        scores: &mut [f64],
    ) {
        self.tighten_bounds(ridge, search, &ridge.mean(products, scores));
    }

    /// Tightens both bounds by `point`. Returns the score above which `eᵢ` is positive.
    ///
    /// The lower bound is that of a separating hyperplane. Let `yᵢ = u·(x − aᵢ)`, take any `ν ≥ 0`,
    /// and let `eᵢ = max(ν − yᵢ, 0)`. For all weights `v` on the simplex, by Cauchy-Schwarz,
    ///
    /// ```text
    /// ν ≤ Σ vᵢ (yᵢ + eᵢ) = u·(x − Σ vᵢ aᵢ) + e·v ≤ √(|u|² + |e|²/ρ) √(f(v) + ρ/n).
    /// ```
    ///
    /// So `f ≥ ν² / (|u|² + |e|²/ρ) − ρ/n`. At the optimum this is an equality for
    /// `ν = |u|² + ρ |w|²`, and then `e = ρ w`.
    fn tighten_bounds(&self, ridge: &Ridge, search: &mut Search<Projection>, point: &Point) -> f64 {
        let state = &search.state;
        let strength = ridge.strength;
        let least_ridge_term = strength / self.samples.count() as f64;
        // This bounds the error of `|u|²` and of each `yᵢ`, which hold two products with the query.
        let error = CANCELLATION * (state.target_length + 1.0).powi(2) + 2.0 * state.product_error;
        let query_score = state.target_square - point.along_query;
        let residual_square = (query_score - point.along_residual).max(0.0) + error;
        let value = residual_square + strength * point.weight_square;
        let upper = (value - least_ridge_term).max(0.0);

        // For a fixed set of samples with yᵢ < ν, the best ν is (ρ |u|² + Σ yᵢ²) / Σ yᵢ over them.
        let mut threshold = value;
        let mut near = excess(point.scores, query_score - threshold);
        for _ in 0..MOST_PASSES {
            let sum = near.count * threshold - near.sum;
            if sum <= 0.0 {
                break;
            }
            let sum_of_squares = threshold * (sum - near.sum) + near.sum_of_squares;
            let old_count = near.count;
            threshold = (strength * residual_square + sum_of_squares) / sum;
            near = excess(point.scores, query_score - threshold);
            if near.count == old_count {
                break;
            }
        }
        let margin = (threshold - error).max(0.0);
        let normal_square = residual_square + near.sum_of_squares / strength;
        let lower = (margin * margin / normal_square - least_ridge_term).max(0.0);

        search.upper = search.upper.min(self.prepared.distance(upper.sqrt()));
        search.lower = search.lower.max(self.prepared.distance(lower.sqrt()));
        query_score - threshold
    }

    /// Tightens the bounds of searches for the nearest class, at a product with the Gram matrix a
    /// step. Their members stay as they are: the active-set solver is quicker from one sample than
    /// from a rough guess at the face.
    pub(super) fn estimate<'a>(
        &self,
        ridge: &Ridge,
        searches: impl Iterator<Item = &'a mut Search<Projection>>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Some(gram) = &self.prepared.gram else { return Ok(()) };
        workspace.scratch.reserve(Descent::ROWS, self.samples.count())?;
        let mut support = Vec::new();
        for search in searches.filter(|search| search.state.aim != Aim::Distance) {
            let Some(products) = search.state.products.clone() else { continue };
            let mut descent = Descent::new(ridge, gram, products.padded(), &mut workspace.scratch);
            let mut floor = self.tighten_bounds(ridge, search, &descent.point());
            let tol = search.state.progress.tol;
            let is_loose = tol >= LOOSE_TOL;
            let steps = if is_loose { STEPS_TO_LOOSE_TOL } else { STEPS };
            for _ in 0..steps {
                descent.step(floor, &mut support);
                floor = self.tighten_bounds(ridge, search, &descent.point());
                if search.is_beaten() {
                    break;
                }
                if is_loose && search.upper - search.lower <= tol * search.upper {
                    search.state.progress.status = Status::Optimal;
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Conditional gradient steps for one query. Each moves toward the weights that the last lower
/// bound suggests, as far as `f` falls. All rows are padded.
struct Descent<'a> {
    strength: f64,
    gram: &'a Matrix,
    products: &'a [f64],
    weights: &'a mut [f64],
    scores: &'a mut [f64],
    /// How the weights and the scores change in a whole step.
    weight_change: &'a mut [f64],
    score_change: &'a mut [f64],
}

impl<'a> Descent<'a> {
    /// The rows of scratch that it needs.
    const ROWS: usize = 4;

    /// Starts at equal weights.
    fn new(ridge: &Ridge, gram: &'a Matrix, products: &'a [f64], scratch: &'a mut Matrix) -> Self {
        let mut rows = scratch.padded_rows_mut();
        let [weights, scores, weight_change, score_change] =
            std::array::from_fn(|_| rows.next().unwrap_or_default());
        let count = gram.rows();
        weights[..count].fill(1.0 / count as f64);
        weights[count..].fill(0.0);
        ridge.mean(products, scores);
        let strength = ridge.strength;
        Self { strength, gram, products, weights, scores, weight_change, score_change }
    }

    fn point(&self) -> Point<'_> {
        Point {
            scores: self.scores,
            along_query: dot(self.weights, self.products),
            along_residual: dot(self.weights, self.scores),
            weight_square: dot(self.weights, self.weights),
        }
    }

    /// Moves toward weights in proportion to the scores' excess above `floor`. `support` is scratch.
    fn step(&mut self, floor: f64, support: &mut Vec<Member>) {
        let total = excess(self.scores, floor).sum;
        if !total.is_normal() {
            return;
        }
        let count = self.gram.rows();
        // Every sample is written and only those with weight are kept, which needs no branch.
        support.resize(count, (0, 0.0));
        let unit = 1.0 / total;
        let mut kept = 0;
        for (sample, score) in self.scores[..count].iter().enumerate() {
            support[kept] = (sample, (score - floor) * unit);
            kept += usize::from(*score > floor);
        }
        let goal = &support[..kept];

        self.weight_change.fill(0.0);
        for &(sample, weight) in goal {
            self.weight_change[sample] = weight;
        }
        // The Gram matrix has the ridge on its diagonal, and the scores leave it out.
        self.score_change.copy_from_slice(self.products);
        add_scaled(self.score_change, self.strength, self.weight_change);
        let rows = goal.iter().map(|&(sample, weight)| (-weight, self.gram.padded(sample)));
        combine(self.score_change, rows);
        add_scaled(self.weight_change, -1.0, self.weights);
        add_scaled(self.score_change, -1.0, self.scores);
        self.score_change[count..].fill(0.0);

        // A share t of the step changes f by t² curvature − 2 t slope.
        let change = &*self.weight_change;
        let slope = dot(change, self.scores) - self.strength * dot(change, self.weights);
        let curvature = self.strength * dot(change, change) - dot(change, self.score_change);
        if slope > 0.0 {
            let share = slope / curvature.max(slope);
            add_scaled(self.weights, share, change);
            add_scaled(self.scores, share, self.score_change);
        }
    }
}
