//! What is worked out once for a cone or hull: its scaling, and perhaps its Gram matrix.

use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::linalg::matrix::{Matrix, padded};
use crate::linalg::simd::{add_scaled, dot, norm, normalise, vectorised};
use crate::{Result, Run, Samples};

/// A hull is centred when its samples are this many times longer than they are spread. Nearer the
/// origin they are used as they lie, at a cost of two digits at most.
const FAR_FROM_ORIGIN: f64 = 10.0;
/// A hull is uneven when its longest sample is this many times longer than its shortest.
const UNEVEN: f64 = 100.0;
/// A cone is taken as pointed when every generator's secant with its axis is below this.
const LONGEST_REACH: f64 = 50.0;
/// A Gram matrix of this many rows costs too little to weigh.
const CHEAP_GRAM: usize = 64;
/// The most rows of a Gram matrix, which then takes 512 MiB.
const LARGEST_GRAM: usize = 8192;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Cone,
    Hull,
}

/// Whether a Gram matrix is worth its time and memory for this many queries.
///
/// With many more samples than features, scoring by the samples is as fast and the matrix would
/// dwarf them.
pub fn gram_pays(samples: usize, features: usize, queries: usize) -> bool {
    samples <= CHEAP_GRAM || samples <= LARGEST_GRAM.min(6 * features) && samples / 12 <= queries
}

/// The problem is scaled so that no generator is longer than 1, which makes tolerances relative.
#[derive(Debug)]
pub struct Prepared {
    pub(super) shape: Shape,
    /// Empty for the origin.
    pub(super) centre: Vec<f64>,
    /// Scaled, as are `squares` and `gram`.
    pub(super) centre_length: f64,
    /// The factor on queries.
    pub(super) unit: f64,
    /// The factor on each sample: one for all in a hull, to unit length in a cone. Padded.
    pub(super) scales: Vec<f64>,
    pub(super) squares: Vec<f64>,
    /// The most weight that each generator can have in a point of unit length. Padded.
    pub(super) reaches: Vec<f64>,
    /// The largest of `reaches`, if they hold and so give lower bounds.
    pub(super) longest_reach: Option<f64>,
    pub(super) gram: Option<Matrix>,
    /// Whether rounding at the size of the longest sample of a hull could blur the shortest.
    pub(crate) is_uneven: bool,
}

impl Prepared {
    /// Prepares the cone or hull of `samples`, which errors call `name`.
    pub fn new(
        name: &str,
        samples: Samples,
        shape: Shape,
        keep_gram: bool,
        run: &Run,
    ) -> Result<Self> {
        let count = samples.count();
        ensure(count > 0 && samples.features() > 0, || format!("{name} is empty"))?;
        let mut squares = Embedded::new(samples, &[]).squared_lengths(run)?;
        samples.validate_by(name, 0..count, &squares)?;
        let mut centre = Vec::new();
        if shape == Shape::Hull {
            let mean = Embedded::new(samples, &[]).mean(run)?;
            let mean_square = squares.iter().sum::<f64>() / count as f64;
            if (mean_square - dot(&mean, &mean)) * FAR_FROM_ORIGIN.powi(2) < mean_square {
                centre = mean;
                squares = Embedded::new(samples, &centre).squared_lengths(run)?;
            }
        }

        let inverse_length =
            |square: f64| if square >= f64::MIN_POSITIVE { 1.0 / square.sqrt() } else { 0.0 };
        let (mut unit, mut scales) = (1.0, Vec::with_capacity(padded(count)));
        match shape {
            Shape::Cone => scales.extend(squares.iter().copied().map(inverse_length)),
            Shape::Hull => {
                // A hull of one point has no size of its own, so its place gives the scale.
                let radius = squares
                    .iter()
                    .copied()
                    .fold(0.0, f64::max)
                    .sqrt()
                    .max(f64::EPSILON * norm(&centre));
                unit = if radius > 0.0 { 1.0 / radius } else { 1.0 };
                scales.resize(count, unit);
            }
        }
        squares
            .iter_mut()
            .zip(&scales)
            .for_each(|(square, scale)| *square = *square * scale * scale);
        scales.resize(padded(count), 0.0);

        let mut gram = keep_gram.then(|| Embedded::new(samples, &centre).gram(run)).transpose()?;
        for (row, factor) in gram.iter_mut().flat_map(Matrix::padded_rows_mut).zip(&scales) {
            vectorised(
                #[inline(always)]
                || {
                    for (entry, scale) in row.iter_mut().zip(&scales) {
                        *entry = *entry * factor * scale;
                    }
                },
            );
        }
        let (centre_length, reaches) = (norm(&centre) * unit, vec![1.0; padded(count)]);
        let longest_reach = (shape == Shape::Hull).then_some(1.0);
        let is_uneven =
            shape == Shape::Hull && squares.iter().any(|square| square * UNEVEN.powi(2) < 1.0);
        Ok(Self {
            shape,
            centre,
            centre_length,
            unit,
            scales,
            squares,
            reaches,
            longest_reach,
            gram,
            is_uneven,
        })
    }

    pub(crate) fn is_centred(&self) -> bool {
        !self.centre.is_empty()
    }

    /// The distance of each sample of a hull from its centre, in the units of the data.
    pub(crate) fn lengths(&self) -> impl Iterator<Item = f64> {
        self.squares.iter().map(|square| square.sqrt() / self.unit)
    }

    /// Prepares classes for pruned searches. Each comes with whether to keep its Gram matrix.
    pub fn classes(classes: &[(Samples, bool)], shape: Shape, run: &Run) -> Result<Vec<Self>> {
        run.map(classes, |&(samples, keep_gram)| {
            let prepared = Self::new("a class", samples, shape, keep_gram, run)?;
            prepared.with_lower_bounds(samples, run).inspect(|_| run.advance(1))
        })
    }

    /// Gives a cone lower bounds, for pruning, if its generators all lean along their mean.
    ///
    /// A point `p` of the cone then has `Σ wⱼ cos(aⱼ, axis) = p·axis ≤ |p|`.
    fn with_lower_bounds(mut self, samples: Samples, run: &Run) -> Result<Self> {
        if self.longest_reach.is_some() {
            return Ok(self);
        }
        let (generators, mut axis) =
            (Embedded::new(samples, &[]), Matrix::zeros(1, samples.features())?);
        generators.for_each(run, |row, sample| {
            add_scaled(axis.padded_mut(0), self.scales[row], sample)
        })?;
        normalise(axis.row_mut(0));
        let mut products = Matrix::default();
        generators.products(axis.view(), &mut products, run)?;
        let secant = |(product, &scale): (&f64, &f64)| {
            if scale > 0.0 { 1.0 / (product * scale) } else { 1.0 }
        };
        let secants: Vec<f64> = products.row(0).iter().zip(&self.scales).map(secant).collect();
        if secants.iter().all(|secant| (0.0..=LONGEST_REACH).contains(secant)) {
            self.longest_reach = Some(secants.iter().copied().fold(1.0, f64::max));
            self.reaches[..secants.len()].copy_from_slice(&secants);
        }
        Ok(self)
    }
}
