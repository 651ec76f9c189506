//! The classes of a segment as 8-bit rows, each with the size of its rounding error.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::s;
use rten_gemm::PackedAMatrix;

use super::rounding::{ZERO_POINT, round_to_steps};
use crate::linalg::embedded::{Embedded, largest_gain};
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{add_scaled, add_scaled_unpadded, dot, norm, normalise};
use crate::models::cones::SpannedCone;
use crate::search::route;
use crate::search::segment::Kind;
use crate::{Result, Run, Samples};

const MOST_LEVEL: f64 = 127.0;
/// A cone is bounded by its vertices only if every generator has this cosine with its axis.
const LEAST_COSINE: f64 = 0.02;
/// Generators that nearly cancel reach a little outside the basis that is found for their span.
const CONE_BASIS_ERROR: f64 = 1e-3;

/// What the rows of a class are, after its anchor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outline {
    /// An orthonormal basis of the directions in which the class extends from its anchor.
    Span,
    /// The samples less the anchor. A cone's are first scaled to have a product of 1 with it.
    Vertices,
    /// There are none, since the class is a cone that is too wide for either.
    Unknown,
}

/// Lengths are in the unit of the sketch's `extent`.
#[derive(Debug)]
pub(super) struct ClassSketch<Number = f32> {
    /// The first is the anchor less the segment's centre.
    pub rows: Range<usize>,
    pub outline: Outline,
    /// The squared length of the rounded anchor: a hull's from the centre, a cone's from its apex.
    pub anchor_square: Number,
    /// Its distance from the true one.
    pub anchor_error: Number,
    /// The most by which rounding moves a vertex, or the image of a unit vector on the basis.
    pub row_error: Number,
    /// No vertex, and no sample of a hull, is farther than this from the anchor.
    pub radius: Number,
    /// If this is positive, no point of a spanned cone has a smaller cosine with its axis.
    pub least_cosine: Number,
    /// No point that a solver starts from is longer than this.
    pub size: Number,
    /// What the class adds to every squared distance.
    pub charge: Number,
    /// How much farther than its anchor the class may be: infinite if the anchor is not in it.
    pub overshoot: Number,
}

/// A class in the unit of the data, before the extent of its sketch is known.
type Draft = ClassSketch<f64>;

/// Row 0 is a centre near the anchors, which leaves more of their digits to tell them apart.
pub(in crate::search) struct Sketch {
    /// A subspace counts as a cone about its first axis.
    pub(super) is_cone: bool,
    pub(super) features: usize,
    /// No hull reaches farther from the centre, or has a larger charge. For cones it is 1.
    pub(super) extent: f64,
    pub(super) centre_square: f64,
    /// The most rows of a class's basis.
    pub(super) largest_basis: usize,
    levels: Vec<u8>,
    /// The same in the order that a matrix product reads. The first batch of queries makes it.
    pub(super) packed: OnceLock<PackedAMatrix<u8>>,
    /// For each row, the size of one level. Anchors and vertices are divided by the extent.
    pub(super) steps: Vec<f64>,
    /// For each row, its product with its class's rounded anchor. For the row of a hull's anchor,
    /// it is the product with the centre.
    pub(super) anchor_products: Vec<f64>,
    pub(super) classes: Vec<ClassSketch>,
}

impl Sketch {
    pub fn new(kind: Kind, classes: &[Samples], run: &Run) -> Result<Self> {
        let features = classes[0].features();
        let rows = 1 + classes.iter().map(|class| class.count() + 1).sum::<usize>();
        let mut sketch = Self {
            is_cone: matches!(kind, Kind::Cone | Kind::Flat { is_subspace: true }),
            features,
            extent: 1.0,
            centre_square: 0.0,
            largest_basis: 0,
            levels: Vec::new(),
            packed: OnceLock::new(),
            steps: Vec::with_capacity(rows),
            anchor_products: Vec::with_capacity(rows),
            classes: Vec::with_capacity(classes.len()),
        };
        let out_of_memory = |_| crate::Error::OutOfMemory { rows, columns: features };
        sketch.levels.try_reserve_exact(rows * features).map_err(out_of_memory)?;

        let anchors = classes
            .iter()
            .map(|&class| sketch.anchor(kind, class, run))
            .collect::<Result<Vec<_>>>()?;
        let mut centre = vec![0.0; features];
        for anchor in &anchors {
            add_scaled_unpadded(&mut centre, 1.0 / classes.len() as f64, anchor);
        }
        sketch.push(&mut centre, &[], &mut vec![0.0; features]);
        sketch.centre_square = dot(&centre, &centre);
        let pairs = classes.iter().zip(&anchors);
        let drafts = pairs
            .map(|(&class, anchor)| sketch.push_class(kind, class, anchor, &centre, run))
            .collect::<Result<Vec<_>>>()?;
        sketch.finish(drafts);
        Ok(sketch)
    }

    /// Puts the classes in a unit in which float32 holds their squares.
    fn finish(&mut self, drafts: Vec<Draft>) {
        let reach = |class: &Draft| class.anchor_square.sqrt() + class.radius + class.charge.sqrt();
        let extent = drafts.iter().map(reach).fold(0.0, f64::max);
        if !self.is_cone && extent > 0.0 {
            self.extent = extent;
        }
        let scale = 1.0 / self.extent;
        let length = |length: f64| (length * scale) as f32;
        let square = |square: f64| (square * scale * scale) as f32;
        for class in drafts {
            let is_span = class.outline == Outline::Span;
            let mut scaled_rows = class.rows.clone();
            if is_span {
                // A basis has no unit.
                scaled_rows.end = class.rows.start + 1;
                self.largest_basis = self.largest_basis.max(class.rows.len() - 1);
            }
            for row in scaled_rows {
                self.steps[row] *= scale;
                self.anchor_products[row] *= scale;
            }
            self.classes.push(ClassSketch {
                rows: class.rows,
                outline: class.outline,
                anchor_square: square(class.anchor_square),
                anchor_error: length(class.anchor_error),
                row_error: if is_span { class.row_error as f32 } else { length(class.row_error) },
                radius: length(class.radius),
                least_cosine: class.least_cosine as f32,
                size: length(class.size),
                charge: square(class.charge),
                overshoot: length(class.overshoot),
            });
        }
        self.levels.shrink_to_fit();
    }

    pub(super) fn rows(&self) -> usize {
        self.steps.len()
    }

    #[inline(always)]
    pub(super) fn levels_of(&self, rows: Range<usize>) -> &[u8] {
        &self.levels[rows.start * self.features..rows.end * self.features]
    }

    /// The mean of a hull, or the unit mean of a cone's unit generators, which may be zero. For a
    /// flat it is the origin, and for a subspace the first axis, if it has one.
    fn anchor(&self, kind: Kind, class: Samples, run: &Run) -> Result<Vec<f64>> {
        if let Kind::Flat { is_subspace } = kind {
            let mut anchor = vec![0.0; self.features];
            class.load(usize::from(is_subspace).min(class.count() - 1), &[], &mut anchor);
            return Ok(anchor);
        }
        let samples = Embedded::new(class, &[]);
        if !self.is_cone {
            return samples.mean(run);
        }
        let mut sum = Matrix::zeros(1, self.features)?;
        samples.for_each(run, |_, sample| {
            add_scaled(sum.padded_mut(0), 1.0 / norm(sample).max(f64::MIN_POSITIVE), sample);
        })?;
        normalise(sum.row_mut(0));
        Ok(sum.row(0).to_vec())
    }

    /// Rounds `vector` in place and appends it. Writes what that has taken off it to `error`.
    fn push(&mut self, vector: &mut [f64], anchor: &[f64], error: &mut [f64]) {
        error.copy_from_slice(vector);
        let start = self.levels.len();
        self.levels.resize(start + self.features, 0);
        let stored = |level: i32| (level + ZERO_POINT) as u8;
        self.steps.push(round_to_steps(vector, MOST_LEVEL, &mut self.levels[start..], stored));
        self.anchor_products.push(dot(vector, anchor));
        add_scaled_unpadded(error, -1.0, vector);
    }

    fn push_class(
        &mut self,
        kind: Kind,
        class: Samples,
        anchor: &[f64],
        centre: &[f64],
        run: &Run,
    ) -> Result<Draft> {
        let first = self.rows();
        let mut rounded = anchor.to_vec();
        add_scaled_unpadded(&mut rounded, -1.0, centre);
        let mut error = vec![0.0; self.features];
        self.push(&mut rounded, if self.is_cone { &[] } else { centre }, &mut error);
        let square_from_centre = dot(&rounded, &rounded);
        add_scaled_unpadded(&mut rounded, 1.0, centre);

        let penalty = kind.penalty(class.count());
        let outline = self.outline(kind, class, anchor, run)?;
        let mut sketch = Draft {
            rows: first..first,
            outline,
            anchor_square: if self.is_cone { dot(&rounded, &rounded) } else { square_from_centre },
            anchor_error: norm(&error),
            row_error: 0.0,
            radius: 0.0,
            least_cosine: 0.0,
            size: norm(anchor),
            charge: penalty.charge,
            overshoot: 0.0,
        };
        match outline {
            Outline::Span if matches!(kind, Kind::Flat { .. }) => {
                let axes = class.slice(1 + usize::from(self.is_cone)..class.count());
                sketch.row_error = self.push_axes(axes, &rounded, run)?;
            }
            Outline::Span => {
                self.push_span(class, anchor, &rounded, penalty.ridge, &mut sketch, run)?
            }
            Outline::Vertices => self.push_vertices(class, anchor, &rounded, &mut sketch, run)?,
            Outline::Unknown => {}
        }
        // A region is no nearer than its hull, but may be much farther.
        if outline == Outline::Unknown || matches!(kind, Kind::Region { .. }) {
            sketch.overshoot = f64::INFINITY;
        }
        if !self.is_cone {
            sketch.size += sketch.radius;
        }
        sketch.rows.end = self.rows();
        Ok(sketch)
    }

    fn outline(&self, kind: Kind, class: Samples, anchor: &[f64], run: &Run) -> Result<Outline> {
        let has_ridge = kind.penalty(class.count()).ridge > 0.0;
        let is_spanned = matches!(kind, Kind::Flat { .. })
            || route::is_spanned(class.count(), self.features, has_ridge, run.forced());
        if !self.is_cone {
            return Ok(if is_spanned { Outline::Span } else { Outline::Vertices });
        }
        if norm(anchor) == 0.0 {
            return Ok(Outline::Unknown);
        }
        if is_spanned {
            return Ok(Outline::Span);
        }
        let mut is_pointed = true;
        Embedded::new(class, &[]).for_each(run, |_, sample| {
            is_pointed &= dot(sample, anchor) >= LEAST_COSINE * norm(sample);
        })?;
        Ok(if is_pointed { Outline::Vertices } else { Outline::Unknown })
    }

    fn push_vertices(
        &mut self,
        class: Samples,
        anchor: &[f64],
        rounded_anchor: &[f64],
        sketch: &mut Draft,
        run: &Run,
    ) -> Result<()> {
        let mut vertex = vec![0.0; self.features];
        let mut error = vec![0.0; self.features];
        for row in 0..class.count() {
            run.check()?;
            if self.is_cone {
                class.load(row, &[], &mut vertex);
                let height = dot(&vertex, anchor);
                if height == 0.0 {
                    continue;
                }
                vertex.iter_mut().for_each(|entry| *entry /= height);
                add_scaled_unpadded(&mut vertex, -1.0, anchor);
            } else {
                class.load(row, rounded_anchor, &mut vertex);
            }
            sketch.radius = sketch.radius.max(norm(&vertex));
            self.push(&mut vertex, rounded_anchor, &mut error);
            sketch.row_error = sketch.row_error.max(norm(&error));
        }
        Ok(())
    }

    /// With a `ridge`, each sample has one more coordinate of its own, in which queries are zero.
    fn push_span(
        &mut self,
        class: Samples,
        anchor: &[f64],
        rounded_anchor: &[f64],
        ridge: f64,
        sketch: &mut Draft,
        run: &Run,
    ) -> Result<()> {
        let (count, features) = (class.count(), self.features);
        let extra = if ridge > 0.0 { count } else { 0 };
        // A cone's span begins with its axis. A hull's directions begin at its first sample.
        let mut directions = Matrix::zeros(count + 1, features + extra)?;
        let mut origin = Vec::new();
        if self.is_cone {
            directions.row_mut(0).copy_from_slice(anchor);
        } else {
            origin.resize(features, 0.0);
            class.load(0, &[], &mut origin);
        }
        let mut radius = 0.0_f64;
        for row in usize::from(!self.is_cone)..count {
            let direction = directions.row_mut(row + 1);
            class.load(row, &origin, direction);
            radius = radius.max(norm(direction));
            if extra > 0 {
                direction[features] = -ridge.sqrt();
                direction[features + row] = ridge.sqrt();
            }
        }
        let span = SpannedCone::new(Samples::F64(directions.array_view()), run)?;
        let axes = span.basis_rows().slice_move(s![usize::from(self.is_cone).., ..features]);
        sketch.row_error = self.push_axes(Samples::F64(axes), rounded_anchor, run)?;
        if self.is_cone {
            sketch.row_error += CONE_BASIS_ERROR;
            sketch.least_cosine = span.cosines_with_first().fold(1.0, f64::min);
        } else {
            sketch.radius = 2.0 * radius;
        }
        Ok(())
    }

    /// Appends orthonormal `axes`, and returns the most by which rounding moves a unit vector's image.
    fn push_axes(&mut self, axes: Samples, rounded_anchor: &[f64], run: &Run) -> Result<f64> {
        let mut errors = Matrix::zeros(axes.count(), self.features)?;
        let mut axis = vec![0.0; self.features];
        for row in 0..axes.count() {
            axes.load(row, &[], &mut axis);
            self.push(&mut axis, rounded_anchor, errors.row_mut(row));
        }
        largest_gain(&errors, run)
    }
}
