//! A run of classes whose samples lie in one array, with all that is prepared from them.

use super::route;
use super::scan::Sketch;
use crate::error::ensure;
use crate::linalg::embedded::Embedded;
use crate::models::flat::Flat;
use crate::models::polytope::{Penalty, Polytope, Prepared};
use crate::models::region::{Metric, Region};
use crate::{Result, Run, Samples};

/// The convex set that the samples of a class stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Cone,
    /// The squared distance gains `ridge (|w|² − 1/n)` and `size_charge (1 − 1/√n)`, where `w` are
    /// the weights of the class's `n` samples.
    Hull {
        ridge: f64,
        size_charge: f64,
    },
    Region {
        extended: bool,
        metric: Metric,
    },
    /// A hull that is compared with the hulls of whole sets.
    HullPair,
    /// The rows of a class are not samples, but an origin and an orthonormal basis. The origin of a
    /// subspace is zero.
    Flat {
        is_subspace: bool,
    },
}

impl Kind {
    pub(super) fn penalty(self, samples: usize) -> Penalty {
        match self {
            Self::Hull { ridge, size_charge } => {
                Penalty { ridge, charge: size_charge * (1.0 - 1.0 / (samples as f64).sqrt()) }
            }
            _ => Penalty::default(),
        }
    }
}

pub struct Segment<'a> {
    pub(super) kind: Kind,
    samples: Samples<'a>,
    /// Class `i` has the rows from `offsets[i]` up to `offsets[i + 1]`.
    offsets: Vec<usize>,
    prepared: Vec<Prepared>,
    /// For regions, the mean of each class.
    vertices: Vec<Vec<f64>>,
    /// For flats, how far each reaches from its origin.
    radii: Vec<f64>,
    pub(super) sketch: Option<Sketch>,
    pub(super) largest: usize,
}

impl<'a> Segment<'a> {
    /// Classes of up to `gram_limit` samples keep their Gram matrices. A segment that is not
    /// `searched` serves only for distances, and gets no bounds.
    pub fn new(
        kind: Kind,
        samples: Samples<'a>,
        offsets: Vec<usize>,
        gram_limit: usize,
        is_searched: bool,
        run: &Run,
    ) -> Result<Self> {
        ensure(!matches!(kind, Kind::Flat { .. }), || "flats need their radii".into())?;
        let mut segment = Self::unprepared(kind, samples, offsets)?;
        segment.prepared.reserve_exact(segment.len());
        for class in 0..segment.len() {
            let samples = segment.samples_of(class);
            let keeps_gram = kind != Kind::HullPair && samples.count() <= gram_limit;
            segment.prepared.push(match kind {
                Kind::Cone => Prepared::cone("a class", samples, keeps_gram, run)?
                    .with_lower_bounds(samples, run)?,
                _ => Prepared::hull(
                    "a class",
                    samples,
                    kind.penalty(samples.count()),
                    keeps_gram,
                    run,
                )?,
            });
            if matches!(kind, Kind::Region { .. }) {
                segment.vertices.push(Embedded::new(samples, &[]).mean(run)?);
            }
            run.advance(1);
        }
        // A bound on the Euclidean distance is far below one in the L1 norm, and rules nothing out.
        let is_bounded = !matches!(kind, Kind::HullPair | Kind::Region { metric: Metric::L1, .. });
        if is_searched && is_bounded { segment.sketched(run) } else { Ok(segment) }
    }

    /// Flats, from their `frames` in float64 and their `radii`, which may be infinite.
    pub fn of_flats(
        is_subspace: bool,
        frames: Samples<'a>,
        offsets: Vec<usize>,
        radii: Vec<f64>,
        run: &Run,
    ) -> Result<Self> {
        let segment = Self::unprepared(Kind::Flat { is_subspace }, frames, offsets)?;
        let is_row_major = frames.in_place().is_some_and(|rows| rows.try_as_row_major().is_some());
        ensure(is_row_major, || "the frames must be rows of float64".into())?;
        ensure(radii.len() == segment.len(), || "each flat needs one radius".into())?;
        Self { radii, ..segment }.sketched(run)
    }

    fn unprepared(kind: Kind, samples: Samples<'a>, offsets: Vec<usize>) -> Result<Self> {
        let is_divided = offsets.first() == Some(&0)
            && offsets.last() == Some(&samples.count())
            && offsets.is_sorted_by(|start, end| start < end);
        ensure(is_divided, || "the offsets do not divide the samples into classes".into())?;
        Ok(Self {
            kind,
            samples,
            largest: offsets.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0),
            offsets,
            prepared: Vec::new(),
            vertices: Vec::new(),
            radii: Vec::new(),
            sketch: None,
        })
    }

    fn sketched(mut self, run: &Run) -> Result<Self> {
        if route::is_sketched(self.features(), run.forced()) {
            let classes: Vec<_> = (0..self.len()).map(|class| self.samples_of(class)).collect();
            self.sketch = Some(Sketch::new(self.kind, &classes, run)?);
        }
        Ok(self)
    }

    /// One segment for each array with its offsets.
    pub fn each(
        kind: Kind,
        arrays: Vec<(Samples<'a>, Vec<usize>)>,
        gram_limit: usize,
        is_searched: bool,
        run: &Run,
    ) -> Result<Vec<Self>> {
        run.map(arrays, |(samples, offsets)| {
            Self::new(kind, samples, offsets, gram_limit, is_searched, run)
        })
    }

    pub(super) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn rows(&self) -> usize {
        self.samples.count()
    }

    pub(super) fn features(&self) -> usize {
        self.samples.features()
    }

    pub(super) fn samples_of(&self, class: usize) -> Samples<'a> {
        self.samples.slice(self.offsets[class]..self.offsets[class + 1])
    }

    pub(super) fn polytope(&self, class: usize) -> Polytope<'_> {
        Polytope { samples: self.samples_of(class), prepared: &self.prepared[class] }
    }

    pub(super) fn flat(&self, class: usize) -> Flat<'_> {
        Flat { frame: self.samples_of(class), radius: self.radii[class] }
    }

    pub(super) fn region(&self, class: usize, extended: bool, metric: Metric) -> Region<'_> {
        Region { hull: self.polytope(class), vertex: &self.vertices[class], extended, metric }
    }
}
