//! One class's bounds for a panel of rounded queries `y`, in float32 and in a unit of their size.
//!
//! A class is seen from its *anchor* `m`: the mean of a hull, or the unit axis of a cone. With
//! `u = y − α m̂`, where `m̂` is the rounded anchor, and `α` is 1 for a hull and `y·m̂ / |m̂|²` for a
//! cone, the class is no farther than `|u|`. Its other rows say how much nearer it can be.
//!
//! Every lower bound here rises with `|u|` and falls with the reach, so rounding is allowed for by
//! shortening the one and lengthening the other. An overflow leaves the bounds 0 and infinity.

use super::products::Rows;
use super::queries::Panel;
use super::sketch::{ClassSketch, Outline, Sketch};

/// Let `L²` be the sum of the squares of a query's length from the sketch's origin, of its
/// deviation, and of a hull's extent. A square here then loses less than this share of `L²`...
const ROUNDING: f64 = 128.0 * f32::EPSILON as f64;
/// ...and this much more for each row of a basis, whose squared products are summed.
const ROUNDING_A_ROW: f64 = 4.0 * f32::EPSILON as f64;
/// `L²` is at least this, which is far above any square that underflows.
const LEAST_SQUARE: f64 = 1e-24;

/// What the bounds need of each query of a panel, for all classes of one sketch.
pub(super) struct Lanes<'a, const N: usize> {
    is_cone: bool,
    allowance: f32,
    rows: Rows<'a, N>,
    steps: [f32; N],
    biases: [i32; N],
    /// The squared distance from the origin, which for hulls is the sketch's centre.
    squares: [f32; N],
    /// For cones, the product with the sketch's centre.
    on_centre: [f32; N],
    /// The length of the true query, and the most by which it is off.
    norms: [f32; N],
    errors: [f32; N],
    /// The most that rounding adds to a square, and to a product with a vector of unit length.
    square_rounding: [f32; N],
    product_rounding: [f32; N],
    /// The most by which an `Offset`'s length is short.
    length_rounding: [f32; N],
}

/// One query, as it is seen from a class's anchor.
#[derive(Clone, Copy)]
struct Offset {
    /// `α`.
    multiple: f32,
    /// At most `|u|`.
    length: f32,
    /// At least the length of `u`'s products with a basis, or the largest of those with vertices.
    reach: f32,
}

impl<'a, const N: usize> Lanes<'a, N> {
    #[inline(always)]
    pub fn new(
        sketch: &Sketch,
        panel: &Panel<N>,
        rows: Rows<'a, N>,
        unit: f64,
        allowance: f64,
    ) -> Self {
        let scale = 1.0 / unit;
        let rounding = ROUNDING + ROUNDING_A_ROW * sketch.largest_basis as f64;
        let mut lanes = Self {
            is_cone: sketch.is_cone,
            allowance: allowance as f32,
            rows,
            steps: [0.0; N],
            biases: panel.biases,
            squares: [0.0; N],
            on_centre: [0.0; N],
            norms: [0.0; N],
            errors: [0.0; N],
            square_rounding: [0.0; N],
            product_rounding: [0.0; N],
            length_rounding: [0.0; N],
        };
        for lane in 0..N {
            let levels = f64::from(rows.levels[0][lane] - panel.biases[lane]);
            let on_centre = rows.on_centre + sketch.steps[0] * panel.steps[lane] * levels;
            let mut square = panel.squares[lane];
            let mut extent_square = LEAST_SQUARE;
            if sketch.is_cone {
                lanes.on_centre[lane] = (on_centre * scale) as f32;
            } else {
                square = (square - 2.0 * on_centre + sketch.centre_square).max(0.0);
                extent_square = 1.0;
            }
            let size_square =
                (square + panel.deviation_squares[lane]) * scale * scale + extent_square;
            let product_rounding = rounding * size_square.sqrt();
            lanes.steps[lane] = (panel.steps[lane] * scale) as f32;
            lanes.squares[lane] = (square * scale * scale) as f32;
            lanes.norms[lane] = (panel.norms[lane] * scale) as f32;
            lanes.errors[lane] = (panel.errors[lane] * scale + product_rounding) as f32;
            // Converted before it is scaled down, this overflows no later than the squares do.
            lanes.square_rounding[lane] = rounding as f32 * (4.0 * size_square) as f32 / 4.0;
            lanes.product_rounding[lane] = product_rounding as f32;
            lanes.length_rounding[lane] = (2.0 * lanes.square_rounding[lane]).sqrt();
        }
        lanes
    }

    /// Writes the squares of both bounds for the true queries. A root would cost as much as a row.
    #[inline(always)]
    pub fn bound(&self, class: &ClassSketch, lowers: &mut [f32; N], uppers: &mut [f32; N]) {
        match (class.outline, self.is_cone) {
            (Outline::Span, false) => self.bound_as::<false, true>(class, lowers, uppers),
            (Outline::Span, true) => self.bound_as::<true, true>(class, lowers, uppers),
            (Outline::Vertices, false) => self.bound_as::<false, false>(class, lowers, uppers),
            (Outline::Vertices, true) => self.bound_as::<true, false>(class, lowers, uppers),
            (Outline::Unknown, _) => {
                *lowers = [0.0; N];
                *uppers = [f32::INFINITY; N];
            }
        }
    }

    #[inline(always)]
    fn bound_as<const IS_CONE: bool, const IS_SPAN: bool>(
        &self,
        class: &ClassSketch,
        lowers: &mut [f32; N],
        uppers: &mut [f32; N],
    ) {
        let mut on_anchor = self.products(class.rows.start);
        let mut multiples = [1.0; N];
        if IS_CONE {
            let inverse = 1.0 / class.anchor_square;
            for lane in 0..N {
                on_anchor[lane] += self.on_centre[lane];
                multiples[lane] = on_anchor[lane] * inverse;
            }
        }
        let folded = self.fold::<IS_CONE, IS_SPAN>(class, &multiples);

        let anchor_error = class.anchor_error + self.allowance * class.size;
        for lane in 0..N {
            let multiple = multiples[lane];
            let gain = multiple * (2.0 * on_anchor[lane] - multiple * class.anchor_square);
            let square = self.squares[lane] - gain;
            let rounding = self.square_rounding[lane];
            let reach = if IS_SPAN {
                (folded[lane] + rounding).sqrt()
            } else {
                folded[lane] + self.product_rounding[lane] * class.radius
            };
            let offset = Offset { multiple, length: positive(square - rounding).sqrt(), reach };
            let margin = self.errors[lane] + multiple.abs() * anchor_error;
            let mut lower = match (IS_SPAN, IS_CONE) {
                (true, _) => offset.beside_span(class),
                (false, false) => offset.beyond_vertices(class),
                (false, true) => offset.beyond_generators(class),
            } - margin;
            if IS_CONE {
                // Its u is orthogonal to the rounded axis, and so leans a little along the true one.
                lower -= 2.0 * class.anchor_error * offset.length;
            }
            let mut lower_square = positive(lower).powi(2);
            if IS_CONE && IS_SPAN {
                let (norm, error) = (self.norms[lane], self.errors[lane]);
                lower_square =
                    larger(lower_square, offset.square_by_projection(class, norm, error));
            }
            lowers[lane] = positive(lower_square + class.charge - rounding);

            // Behind a cone, the apex is nearer than the axis's other half would be.
            let beyond = positive(-multiple) + margin + class.overshoot;
            let longest = offset.length + self.length_rounding[lane];
            let upper = square + beyond * (2.0 * longest + beyond) + class.charge + 2.0 * rounding;
            uppers[lane] = if upper < f32::INFINITY { upper } else { f32::INFINITY };
        }
    }

    /// Each query's product with `row`, less what the sketch has worked out for all queries.
    #[inline(always)]
    fn products(&self, row: usize) -> [f32; N] {
        self.scaled(&self.rows.levels[row], self.rows.steps[row], self.rows.shifts[row])
    }

    #[inline(always)]
    fn scaled(&self, levels: &[i32; N], step: f32, shift: f32) -> [f32; N] {
        let mut products = [0.0; N];
        for lane in 0..N {
            let level = (levels[lane] - self.biases[lane]) as f32;
            products[lane] = self.steps[lane] * (step * level) + shift;
        }
        products
    }

    /// The sum of the squares, or the largest, of `u`'s products with the rows after the anchor.
    #[inline(always)]
    fn fold<const IS_CONE: bool, const IS_SPAN: bool>(
        &self,
        class: &ClassSketch,
        multiples: &[f32; N],
    ) -> [f32; N] {
        let rows = class.rows.start + 1..class.rows.end;
        let levels = &self.rows.levels[rows.clone()];
        let steps = &self.rows.steps[rows.clone()];
        let shifts = &self.rows.shifts[rows.clone()];
        let anchor_products = &self.rows.anchor_products[rows.clone()];
        let mut folded = [0.0; N];
        for row in 0..levels.len() {
            let products = self.scaled(&levels[row], steps[row], shifts[row]);
            for lane in 0..N {
                let mut product = products[lane];
                if IS_CONE {
                    product -= multiples[lane] * anchor_products[row] as f32;
                }
                folded[lane] = if IS_SPAN {
                    folded[lane] + product * product
                } else {
                    larger(folded[lane], product)
                };
            }
        }
        folded
    }
}

impl Offset {
    /// The part of `u` within the span is at most `reach + error |u|`, and the rest is left.
    #[inline(always)]
    fn beside_span(self, class: &ClassSketch) -> f32 {
        let inside = self.reach + class.row_error * self.length;
        positive((self.length - inside) * (self.length + inside)).sqrt()
    }

    /// No vertex `b` has `u·b` above `reach + error |u|`, so none is nearer along `u`. They are
    /// measured from the rounded anchor, so its error needs no margin here.
    #[inline(always)]
    fn beyond_vertices(self, class: &ClassSketch) -> f32 {
        self.length - self.reach / self.length - class.row_error + class.anchor_error
    }

    /// With `r` that bound on `u·b`, the vector `u − r m` is obtuse to every generator `m + b`. So
    /// the cone is at least the query's component along that vector away.
    #[inline(always)]
    fn beyond_generators(self, class: &ClassSketch) -> f32 {
        let rise = self.reach + class.row_error * self.length;
        let square = self.length * self.length;
        (square - rise * positive(self.multiple)) / (square + rise * rise).sqrt()
    }

    /// A query `x` is `√(|x|² − p²)` from a cone on which its projection has the length `p`. For a
    /// far cone `p` is short, and an error in it then matters much less than one in the distance.
    #[inline(always)]
    fn square_by_projection(self, class: &ClassSketch, norm: f32, error: f32) -> f32 {
        let multiple = self.multiple.abs();
        let length = norm + error;
        let on_axis = multiple * class.anchor_square + length * class.anchor_error;
        let off_axis = self.reach + length * class.row_error + multiple * class.anchor_error;
        let onto_span = (on_axis * on_axis + off_axis * off_axis).sqrt();

        // The cone lies in a round one about its axis. If the query's part in the span is outside
        // that, its projection is no longer than the one onto the round cone's rim.
        let cosine = class.least_cosine;
        let sine = (1.0 - cosine * cosine + f32::EPSILON).sqrt();
        let forward = self.multiple * class.anchor_square + length * class.anchor_error;
        let is_outside = (cosine > 0.0) & (off_axis * cosine > forward * sine);
        let onto_rim = positive(forward * cosine + off_axis * sine);
        let projection = if is_outside { onto_rim } else { onto_span } + error;
        (norm - projection) * (norm + projection)
    }
}

/// `known`, unless `other` is a larger number.
#[inline(always)]
fn larger(known: f32, other: f32) -> f32 {
    if other > known { other } else { known }
}

/// `value` if it is above zero, and otherwise zero, which is also a safe lower bound for NaN.
#[inline(always)]
fn positive(value: f32) -> f32 {
    larger(0.0, value)
}
