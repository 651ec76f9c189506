//! A cone that is projected onto again and again, and deflated between searches.

use faer::MatRef;

use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, combine, dot, normalise};
use crate::solver::active_set::{Columns, Member, Outcome, Problem, ROUNDING, Reuse, Solver};
use crate::{Result, Run, Stopping};

/// A unit generator with less than this left after a deflation has vanished. What is left of a
/// dependent one in float32 is its rounding, about 1e-7.
pub(super) const VANISHED: f64 = 1e-5;
/// For targets of unit length: the gradient that lets a generator enter.
const THRESHOLD: f64 = 1e-12;
/// The same when a face is only tried, and no rank test tells a dependent generator's noise apart.
const FACE_THRESHOLD: f64 = 1e-9;
/// A projection that leaves this gradient, beyond its rounding error, has stalled.
const STALLED_GRADIENT: f64 = 1e-11;
/// With weights that sum to `W`, a projection by the Gram matrix is off by about `ε W²`.
const LARGEST_GRAM_WEIGHT: f64 = 1e4;

pub(super) struct Rays {
    /// Unit rows.
    pub generators: Matrix,
    gram: Matrix,
    solver: Solver,
    reuse: Reuse,
    pub is_deflated: bool,
    /// Whether the last projection ended short of its optimum.
    pub is_stalled: bool,
}

impl Rays {
    /// The cone of the rows of `generators`, padded with zeros to `width`.
    pub fn new(generators: MatRef<f64>, width: usize) -> Result<Self> {
        let mut padded = Matrix::zeros(generators.nrows(), width)?;
        padded.view_mut().subcols_mut(0, generators.ncols()).copy_from(generators);
        padded.padded_rows_mut().for_each(|generator| _ = normalise(generator));
        let mut rays = Self {
            generators: padded,
            gram: Matrix::default(),
            solver: Solver::default(),
            reuse: Reuse::Nothing,
            is_deflated: false,
            is_stalled: false,
        };
        rays.deflate(&[])?;
        Ok(rays)
    }

    pub fn count(&self) -> usize {
        self.generators.rows()
    }

    /// Projects the cone onto the complement of the orthonormal `directions`.
    pub fn deflate(&mut self, directions: &[&[f64]]) -> Result<()> {
        deflate_rows(&mut self.generators, directions, VANISHED);
        self.is_deflated |= !directions.is_empty();
        self.reuse = Reuse::Nothing;
        self.gram.set_products(self.generators.view(), self.generators.view())
    }

    /// Makes the next projection start from nothing, which also clears rounding errors.
    pub fn reset_warm_start(&mut self) {
        self.reuse = Reuse::Nothing;
    }

    /// Projects the unit vector that has these inner `products` with the generators, and returns
    /// the length of its projection.
    ///
    /// It stalls if it needs generators that nearly cancel, which a Gram matrix cannot resolve.
    pub fn project(&mut self, products: &[f64], run: &Run) -> Result<f64> {
        let problem = problem(&self.gram, products);
        let mut steps = Stopping::EXACT.max_iter;
        let reuse = std::mem::replace(&mut self.reuse, Reuse::Columns);
        let outcome = self.solver.solve(&problem, &[], reuse, &mut steps, run)?;
        let gradient = |row: usize| {
            let overlaps = self.gram.row(row);
            let terms = self.members().map(|(member, weight)| weight * overlaps[member]);
            terms.sum::<f64>() - products[row]
        };
        // Deflation makes a ray's generators cancel but for its own error. Resolving that would
        // turn the error into a direction, so there the Gram matrix's rank test has the last word.
        self.is_stalled = match outcome {
            Outcome::Optimal | Outcome::Doubtful if self.is_deflated => false,
            _ if self.total_weight() > LARGEST_GRAM_WEIGHT => true,
            Outcome::Optimal => false,
            _ => self.leaves_gradient(gradient),
        };
        Ok(self
            .members()
            .map(|(member, weight)| weight * products[member])
            .sum::<f64>()
            .max(0.0)
            .sqrt())
    }

    /// Replaces the padded unit vector `ray` with the direction of its projection, and returns the
    /// length of that. This is slower than `project`, but resolves generators that nearly cancel.
    pub fn project_by_vectors(&mut self, ray: &mut [f64], run: &Run) -> Result<f64> {
        let problem = Problem {
            columns: Columns::Vectors(&self.generators),
            target: &ray[..self.generators.columns()],
            simplices: &[],
            threshold: THRESHOLD,
        };
        let mut steps = Stopping::EXACT.max_iter;
        let outcome = self.solver.solve(&problem, &[], Reuse::Nothing, &mut steps, run)?;
        self.reuse = Reuse::Nothing;
        self.is_stalled = outcome != Outcome::Optimal
            && self.leaves_gradient(|row| dot(self.generators.row(row), self.solver.residual()));
        add_scaled(ray, 1.0, self.solver.residual());
        Ok(normalise(ray))
    }

    /// The inner product of each generator with `vector`.
    pub fn products(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.count()).map(|row| dot(self.generators.row(row), vector)).collect()
    }

    fn total_weight(&self) -> f64 {
        self.members().map(|member| member.1).sum()
    }

    /// Whether a generator could still improve the last projection, by its `gradient`.
    fn leaves_gradient(&self, gradient: impl Fn(usize) -> f64) -> bool {
        let noise = ROUNDING * self.total_weight();
        (0..self.count()).any(|row| -gradient(row) > STALLED_GRADIENT + noise)
    }

    /// The last projection.
    pub fn members(&self) -> impl ExactSizeIterator<Item = Member> + Clone {
        self.solver.members()
    }

    /// The generators of the last projection.
    pub fn face(&self) -> &[usize] {
        self.solver.passive_set()
    }

    /// Projects onto the span of `face`. Also says whether that is the projection onto the cone.
    pub fn project_on_face(&mut self, products: &[f64]) -> (&[f64], bool) {
        self.solver
            .try_face(&Problem { threshold: FACE_THRESHOLD, ..problem(&self.gram, products) })
    }

    /// Writes to `out` the unit vector along `members`, padded.
    pub fn direction(&self, members: impl Iterator<Item = Member> + Clone, out: &mut [f64]) {
        out.fill(0.0);
        combine(out, members.map(|(member, weight)| (weight, self.generators.padded(member))));
        normalise(out);
    }
}

/// Projects unit rows off the orthonormal `directions`, and scales them back. Those with no more
/// than `shortest` left are dropped.
pub(super) fn deflate_rows(rows: &mut Matrix, directions: &[&[f64]], shortest: f64) {
    let mut kept = 0;
    for row in 0..rows.rows() {
        let generator = rows.padded_mut(row);
        // The second pass keeps short remainders orthogonal once they are scaled up.
        for direction in directions.iter().chain(directions) {
            add_scaled(generator, -dot(generator, direction), direction);
        }
        if normalise(generator) > shortest {
            rows.copy_row(row, kept);
            kept += 1;
        }
    }
    rows.truncate(kept);
}

fn problem<'a>(gram: &'a Matrix, products: &'a [f64]) -> Problem<'a> {
    Problem {
        columns: Columns::Gram(gram),
        target: &products[..gram.rows()],
        simplices: &[],
        threshold: THRESHOLD,
    }
}
