//! What is worked out once for a cone or hull: its scaling, and perhaps its Gram matrix.

use super::ridge::Ridge;
use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, padded};
use crate::linalg::simd::{add_scaled, dot, norm, normalise, scale, scale_each};
use crate::search::route;
use crate::{MAGNITUDE_LIMIT, Result, Run, Samples};

/// A hull is uneven when its longest sample is this many times longer than its shortest.
const UNEVEN: f64 = 100.0;
/// A cone is taken as pointed when every generator's secant with its axis is below this.
const LARGEST_SECANT: f64 = 50.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Cone,
    Hull,
}

/// What a hull of `n` samples adds to its squared distance, which becomes the least of
///
/// ```text
/// |x − Σ wᵢ aᵢ|² + ridge (|w|² − 1/n) + charge
/// ```
///
/// over the simplex. Both numbers are in the squared units of the data, and neither is negative.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Penalty {
    pub ridge: f64,
    pub charge: f64,
}

impl Penalty {
    fn validate(self) -> Result<()> {
        let limit = MAGNITUDE_LIMIT * MAGNITUDE_LIMIT;
        for (name, value) in [("ridge", self.ridge), ("charge", self.charge)] {
            ensure((0.0..=limit).contains(&value), || {
                format!("the {name} must be from 0 to {limit:e}, but is {value:e}")
            })?;
        }
        Ok(())
    }
}

/// The problem is scaled so that no generator is longer than 1, which makes tolerances relative.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(super) shape: Shape,
    /// Empty for the origin.
    pub(super) centre: Box<[f64]>,
    /// Scaled.
    pub(super) centre_length: f64,
    /// The factor on queries, and on the samples of a hull.
    pub(super) unit: f64,
    /// The squared length of each generator: scaled, and with the ridge, as is `gram`.
    pub(super) squares: Box<[f64]>,
    pub(super) gram: Option<Matrix>,
    /// Only a cone has these.
    rays: Option<Box<Rays>>,
    pub(super) ridge: Option<Ridge>,
    /// In the squared units of the data.
    pub(super) charge: f64,
    /// Whether rounding at the size of the longest sample of a hull could blur the shortest.
    pub(crate) is_uneven: bool,
}

#[derive(Debug)]
struct Rays {
    /// The factor that takes each sample to unit length. Padded.
    scales: Vec<f64>,
    /// The most weight that each generator can have in a point of unit length. It is empty if no
    /// such bound is known.
    max_weights: Vec<f64>,
    largest_max_weight: Option<f64>,
}

impl Prepared {
    /// Prepares the hull of `samples`, with a penalty on its weights.
    pub fn hull(
        name: &str,
        samples: Samples,
        penalty: Penalty,
        keep_gram: bool,
        run: &Run,
    ) -> Result<Self> {
        penalty.validate()?;
        let count = samples.count();
        let mut squares = checked_squares(name, samples, run)?;
        let mean = Embedded::new(samples, &[]).mean(run)?;
        let mean_square = squares.iter().sum::<f64>() / count as f64;
        let is_centred = route::is_centred(mean_square, dot(&mean, &mean), run.forced());
        let centre: Box<[f64]> = if is_centred { mean.into() } else { Box::default() };
        let generators = Embedded::new(samples, &centre);
        if is_centred {
            squares = generators.squared_lengths(run)?;
        }

        // The one weight of a single sample is 1/n, so no ridge touches it.
        let ridge = if count > 1 { penalty.ridge } else { 0.0 };
        let longest = (squares.iter().copied().fold(0.0, f64::max) + ridge).sqrt();
        // A hull of one point has no size of its own, so its place gives the scale.
        let radius = longest.max(f64::EPSILON * norm(&centre));
        let unit = if radius > 0.0 { 1.0 / radius } else { 1.0 };
        let ridge = ridge * unit * unit;
        for square in &mut squares {
            *square = *square * unit * unit + ridge;
        }

        let mut prepared = Self {
            shape: Shape::Hull,
            centre_length: norm(&centre) * unit,
            unit,
            gram: keep_gram.then(|| generators.gram(run)).transpose()?,
            rays: None,
            ridge: Ridge::new(ridge, generators, unit, run)?,
            charge: penalty.charge,
            is_uneven: squares.iter().any(|square| square * UNEVEN.powi(2) < 1.0),
            squares: squares.into(),
            centre,
        };
        prepared.scale_gram();
        Ok(prepared)
    }

    /// Prepares the cone of `samples`, which errors call `name`.
    pub fn cone(name: &str, samples: Samples, keep_gram: bool, run: &Run) -> Result<Self> {
        let mut squares = checked_squares(name, samples, run)?;
        let mut scales = vec![0.0; padded(samples.count())];
        for (scale, square) in scales.iter_mut().zip(&mut squares) {
            if *square >= f64::MIN_POSITIVE {
                *scale = 1.0 / square.sqrt();
            }
            *square = *square * *scale * *scale;
        }
        let rays = Rays { scales, max_weights: Vec::new(), largest_max_weight: None };
        let mut prepared = Self {
            shape: Shape::Cone,
            centre: Box::default(),
            centre_length: 0.0,
            unit: 1.0,
            squares: squares.into(),
            gram: keep_gram.then(|| Embedded::new(samples, &[]).gram(run)).transpose()?,
            rays: Some(Box::new(rays)),
            ridge: None,
            charge: 0.0,
            is_uneven: false,
        };
        prepared.scale_gram();
        Ok(prepared)
    }

    /// Turns the Gram matrix of the samples into that of the generators.
    fn scale_gram(&mut self) {
        let Some(mut gram) = self.gram.take() else { return };
        for (sample, row) in gram.padded_rows_mut().enumerate() {
            self.scale_products(row, self.scale(sample));
            if let Some(ridge) = &self.ridge {
                row[sample] += ridge.strength;
            }
        }
        self.gram = Some(gram);
    }

    /// Gives the cone of `samples` lower bounds, for pruning, if its generators all lean along
    /// their mean. A hull has them anyway.
    ///
    /// A point `p` of the cone then has `Σ wⱼ cos(aⱼ, axis) = p·axis ≤ |p|`, so that
    /// `wⱼ ≤ |p| / cos(aⱼ, axis)`.
    pub fn with_lower_bounds(mut self, samples: Samples, run: &Run) -> Result<Self> {
        let Some(rays) = &mut self.rays else { return Ok(self) };
        let generators = Embedded::new(samples, &[]);
        let mut axis = Matrix::zeros(1, samples.features())?;
        generators.for_each(run, |row, sample| {
            add_scaled(axis.padded_mut(0), rays.scales[row], sample);
        })?;
        normalise(axis.row_mut(0));
        let mut products = Matrix::default();
        generators.products(axis.view(), &mut products, run)?;
        let mut secants = vec![1.0; rays.scales.len()];
        for ((secant, product), &scale) in secants.iter_mut().zip(products.row(0)).zip(&rays.scales)
        {
            if scale > 0.0 {
                *secant = 1.0 / (product * scale);
            }
        }
        if secants.iter().all(|secant| (0.0..=LARGEST_SECANT).contains(secant)) {
            rays.largest_max_weight = Some(secants.iter().copied().fold(1.0, f64::max));
            rays.max_weights = secants;
        }
        Ok(self)
    }

    /// The factor that makes a sample a generator.
    #[inline]
    pub(super) fn scale(&self, sample: usize) -> f64 {
        self.rays.as_ref().map_or(self.unit, |rays| rays.scales[sample])
    }

    /// Turns a vector's inner products with the samples into those with the generators, times
    /// `factor`.
    pub(super) fn scale_products(&self, products: &mut [f64], factor: f64) {
        match &self.rays {
            Some(rays) => scale_each(products, factor, &rays.scales),
            None => scale(products, factor * self.unit),
        }
    }

    /// The most weight that each generator of a cone can have in a point of unit length. Padded.
    /// It is empty for a hull, and for a cone with no lower bounds.
    pub(super) fn max_weights(&self) -> &[f64] {
        self.rays.as_ref().map_or(&[], |rays| &rays.max_weights)
    }

    /// The most weight that any generator can have, if that is known and so gives lower bounds.
    pub(super) fn largest_max_weight(&self) -> Option<f64> {
        self.rays.as_ref().map_or(Some(1.0), |rays| rays.largest_max_weight)
    }

    /// The distance that a length of the scaled problem stands for.
    #[inline]
    pub(super) fn distance(&self, length: f64) -> f64 {
        self.charged(length / self.unit)
    }

    #[inline]
    pub(super) fn charged(&self, distance: f64) -> f64 {
        if self.charge > 0.0 { (distance * distance + self.charge).sqrt() } else { distance }
    }

    pub(crate) fn is_centred(&self) -> bool {
        !self.centre.is_empty()
    }

    /// The distance of each sample of a plain hull from its centre, in the units of the data.
    pub(crate) fn lengths(&self) -> impl Iterator<Item = f64> {
        self.squares.iter().map(|square| square.sqrt() / self.unit)
    }
}

/// The squared length of each sample, or an error if the samples are not valid.
fn checked_squares(name: &str, samples: Samples, run: &Run) -> Result<Vec<f64>> {
    ensure(samples.count() > 0 && samples.features() > 0, || format!("{name} is empty"))?;
    let squares = Embedded::new(samples, &[]).squared_lengths(run)?;
    samples.validate_by(name, 0..samples.count(), &squares)?;
    Ok(squares)
}
