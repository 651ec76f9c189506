//! A lower bound on the distance between two cones, from a 16-bit copy of their bases.
//!
//! A gallery's bases are too large for the cache, so reading them is most of the cost of a bound.

use super::closest_rays::SHORTEST_CENTRE;
use super::span::SpannedCone;
use super::volume::Volume;
use crate::Result;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, norm, normalise, vectorised};

/// The entries of a unit vector are multiplied by this, so a product of two is at most about 2³⁰.
const SCALE: f64 = i16::MAX as f64;
/// Rows are padded to this many entries, which fill the widest register.
const REGISTER: usize = 32;
/// A unit ray whose weights sum to more is too sensitive to rounding to bound anything.
const LARGEST_WEIGHT: f64 = 1e3;

/// What the bound needs of one cone.
#[derive(Debug)]
pub(super) struct Sketch {
    /// The rounded basis, row by row.
    entries: Vec<i16>,
    width: usize,
    /// A bound on the spectral norm of the rounding errors.
    error: f64,
    /// The coordinates of the unit ray along the sum of the generators, unless those cancel.
    centre: Option<Vec<f64>>,
    rank: usize,
    /// For each axis, the coordinates up to there of the generator that added it.
    triangle: Vec<f64>,
}

/// Buffers that serve one pair after another. Nothing in them lasts between pairs.
#[derive(Default)]
pub(crate) struct BoundScratch {
    products: Matrix,
    factor: Matrix,
    target: Vec<f64>,
    ray: Vec<f64>,
}

impl Sketch {
    pub fn new(cone: &SpannedCone) -> Result<Self> {
        let features = cone.features();
        let width = features.max(1).next_multiple_of(REGISTER);
        let mut entries = vec![0; cone.rank() * width];
        let mut errors = Matrix::zeros(cone.rank(), features)?;
        let rows = entries.chunks_exact_mut(width).zip(errors.padded_rows_mut());
        for (axis, (rounded, errors)) in cone.basis().zip(rows) {
            vectorised(
                #[inline(always)]
                || {
                    for ((&exact, rounded), error) in axis.iter().zip(rounded).zip(errors) {
                        *rounded = (exact * SCALE).round_ties_even() as i16;
                        *error = exact - f64::from(*rounded) / SCALE;
                    }
                },
            );
        }
        // Gershgorin: no eigenvalue of EEᵀ is above the largest absolute sum of a row.
        let mut gram = Matrix::default();
        gram.set_gram(errors.view())?;
        let row_sum = |row: usize| gram.row(row).iter().map(|entry| entry.abs()).sum::<f64>();
        let error = (0..gram.rows()).map(row_sum).fold(0.0, f64::max).sqrt();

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
        Ok(Self { entries, width, error, centre: is_tried.then_some(centre), rank, triangle })
    }

    /// Writes the inner products of the two rounded bases, and returns a bound on the spectral norm
    /// of their error. Shorter vectors count as padded with zeros.
    fn write_products(&self, other: &Self, out: &mut Matrix) -> Result<f64> {
        out.reshape(self.rank, other.rank)?;
        vectorised(
            #[inline(always)]
            || {
                for (column, theirs) in other.entries.chunks_exact(other.width).enumerate() {
                    for (row, ours) in self.entries.chunks_exact(self.width).enumerate() {
                        let mut sum = 0_i32;
                        for (&left, &right) in ours.iter().zip(theirs) {
                            sum = sum.wrapping_add(i32::from(left) * i32::from(right));
                        }
                        out.row_mut(row)[column] = f64::from(sum) * SCALE.powi(-2);
                    }
                }
            },
        );
        Ok(self.error + other.error + self.error * other.error)
    }

    /// The inner product of `target` with some unit ray of the cone that is near it, or else zero.
    ///
    /// The weights come from back substitution, with each negative one set to zero on the way.
    fn product_with_near_ray(&self, target: &[f64], ray: &mut Vec<f64>) -> f64 {
        ray.clear();
        ray.resize(target.len(), 0.0);
        let mut total_weight = 0.0;
        for axis in (0..self.rank).rev() {
            let generator = &self.triangle[axis * (axis + 1) / 2..][..=axis];
            let weight = ((target[axis] - ray[axis]) * generator[axis].recip()).max(0.0);
            total_weight += weight;
            for (sum, entry) in ray.iter_mut().zip(generator) {
                *sum += weight * entry;
            }
        }
        let length = norm(ray);
        if total_weight < LARGEST_WEIGHT * length { dot(ray, target) / length } else { 0.0 }
    }
}

/// No more than the mean squared sine of the angles between two cones.
///
/// The volume of the spans bounds the product of the squared sines. That says most about their sum
/// if the first is known to be small. The first angle is at most that between the centre of the
/// smaller cone and any ray of the larger, since the search tries that centre.
pub(crate) fn least_distance(cones: [&SpannedCone; 2], scratch: &mut BoundScratch) -> Result<f64> {
    let [first, second] = cones;
    let (smaller, larger) =
        if first.count() <= second.count() { (first, second) } else { (second, first) };
    let n_angles = smaller.count();
    if n_angles == 0 {
        return Ok(1.0);
    }
    let BoundScratch { products, factor, target, ray } = scratch;
    let (home, away) = (smaller.sketch()?, larger.sketch()?);
    let error = home.write_products(away, products)?;
    let Some(volume) = Volume::of(products, error, factor)? else { return Ok(0.0) };

    let mut least_cosine = 0.0;
    if let Some(centre) = &home.centre {
        target.clear();
        target.resize(products.columns(), 0.0);
        for (row, weight) in centre.iter().enumerate() {
            target
                .iter_mut()
                .zip(products.row(row))
                .for_each(|(sum, entry)| *sum += weight * entry);
        }
        least_cosine = (away.product_with_near_ray(target, ray) - error).max(0.0);
    }
    Ok(volume.least_sum_after(1.0 - least_cosine.powi(2), n_angles) / n_angles as f64)
}
