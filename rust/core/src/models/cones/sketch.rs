//! A lower bound on the distance between two cones, from rounded copies of their bases.

use super::closest_rays::SHORTEST_CENTRE;
use super::rounded::{PackedBasis, SingleBasis};
use super::span::SpannedCone;
use super::volume::Volume;
use crate::Result;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::normalise;

/// A unit ray whose weights sum to more is too sensitive to rounding to bound anything.
const LARGEST_WEIGHT: f64 = 1e3;

/// What the bound needs of one cone.
#[derive(Debug)]
pub(crate) struct Sketch<Basis> {
    basis: Basis,
    outline: Outline,
}

/// A class is read for every block of queries, so its sketch is small.
pub(super) type ClassSketch = Sketch<PackedBasis>;
pub(crate) type QuerySketch = Sketch<SingleBasis>;

/// Some rays of a cone, as coordinates on its basis.
#[derive(Debug)]
struct Outline {
    n_generators: usize,
    /// The unit ray along the sum of the generators, unless those cancel.
    centre: Option<Vec<f64>>,
    /// For each axis, the generator that added it, up to that axis.
    triangle: Vec<f64>,
}

/// Buffers that serve one class after another. Nothing in them lasts between classes.
#[derive(Default)]
pub(crate) struct BoundScratch {
    class_basis: SingleBasis,
    pair: PairScratch,
}

#[derive(Default)]
struct PairScratch {
    products: Matrix,
    factor: Matrix,
    target: Vec<f64>,
    ray: Vec<f64>,
}

impl ClassSketch {
    pub(super) fn of_class(cone: &SpannedCone) -> Result<Self> {
        Ok(Self { basis: PackedBasis::new(cone)?, outline: Outline::new(cone) })
    }
}

impl QuerySketch {
    pub fn of_query(cone: &SpannedCone) -> Result<Self> {
        Ok(Self { basis: SingleBasis::new(cone)?, outline: Outline::new(cone) })
    }
}

impl Outline {
    fn new(cone: &SpannedCone) -> Self {
        let mut centre = vec![0.0; cone.rank()];
        let mut triangle = Vec::new();
        let mut rank = 0;
        for generator in 0..cone.count() {
            let coordinates = cone.coordinates.row(generator);
            centre.iter_mut().zip(coordinates).for_each(|(sum, entry)| *sum += entry);
            if coordinates.get(rank).is_some_and(|&outside| outside > 0.0) {
                rank += 1;
                triangle.extend(&coordinates[..rank]);
            }
        }
        // The margin makes sure that the search, whose rounding differs, tries this centre too.
        let is_tried = normalise(&mut centre) > 2.0 * SHORTEST_CENTRE;
        Self { n_generators: cone.count(), centre: is_tried.then_some(centre), triangle }
    }

    /// The inner product of `target` with some unit ray of the cone that is near it, or else zero.
    ///
    /// The weights come from back substitution, with each negative one set to zero on the way.
    fn product_with_near_ray(&self, target: &[f64], ray: &mut Vec<f64>) -> f64 {
        ray.clear();
        ray.resize(target.len(), 0.0);
        let mut total_weight = 0.0;
        let mut product = 0.0;
        let mut square = 0.0;
        for axis in (0..target.len()).rev() {
            let generator = &self.triangle[axis * (axis + 1) / 2..][..=axis];
            let weight = ((target[axis] - ray[axis]) * generator[axis].recip()).max(0.0);
            total_weight += weight;
            for (sum, entry) in ray.iter_mut().zip(generator) {
                *sum += weight * entry;
            }
            // The generators still to come have no part on this axis.
            product += ray[axis] * target[axis];
            square += ray[axis] * ray[axis];
        }
        let length = square.sqrt();
        if total_weight < LARGEST_WEIGHT * length { product / length } else { 0.0 }
    }
}

/// Appends to `bounds`, for each of `queries`, no more than its distance from `class`.
pub(crate) fn least_distances(
    queries: &[QuerySketch],
    class: &SpannedCone,
    scratch: &mut BoundScratch,
    bounds: &mut Vec<f64>,
) -> Result<()> {
    let BoundScratch { class_basis, pair } = scratch;
    let class = class.sketch()?;
    class.basis.unpack(class_basis)?;
    for query in queries {
        let mut cones = [(&query.basis, &query.outline), (&*class_basis, &class.outline)];
        if query.outline.n_generators > class.outline.n_generators {
            cones.reverse();
        }
        let [(smaller_basis, smaller), (larger_basis, larger)] = cones;
        let error = smaller_basis.write_products(larger_basis, &mut pair.products)?;
        bounds.push(pair.least_distance(smaller, larger, error)?);
    }
    Ok(())
}

impl PairScratch {
    /// No more than the mean squared sine of the angles between two cones, whose bases have the
    /// inner `products` held here, to within `error`.
    ///
    /// The volume of the spans bounds the product of the squared sines. That says most about their
    /// sum if the first is known to be small. The first angle is at most that between the centre of
    /// the smaller cone and any ray of the larger, since the search tries that centre.
    fn least_distance(&mut self, smaller: &Outline, larger: &Outline, error: f64) -> Result<f64> {
        let Self { products, factor, target, ray } = self;
        let n_angles = smaller.n_generators;
        if n_angles == 0 {
            return Ok(1.0);
        }
        let Some(volume) = Volume::of(products, error, factor)? else { return Ok(0.0) };

        let mut least_cosine = 0.0;
        if let Some(centre) = &smaller.centre {
            target.clear();
            target.resize(products.columns(), 0.0);
            for (row, weight) in centre.iter().enumerate() {
                for (sum, entry) in target.iter_mut().zip(products.row(row)) {
                    *sum += weight * entry;
                }
            }
            least_cosine = (larger.product_with_near_ray(target, ray) - error).max(0.0);
        }
        Ok(volume.least_sum_after(1.0 - least_cosine.powi(2), n_angles) / n_angles as f64)
    }
}
