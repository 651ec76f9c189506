//! Cones of sets and the angles between them (Sogi et al. 2018).

mod angles;
mod closest_rays;
mod gaps;
mod generators;
mod query;
mod rays;
mod rounded;
mod sketch;
mod span;
mod subspace;
mod volume;
mod wedge;

pub use self::angles::angles;
pub use self::gaps::gap_vectors;
pub use self::generators::generators_of_sets;
pub(crate) use self::query::QueryCone;
pub(crate) use self::sketch::{BoundScratch, QuerySketch, least_distances};
pub use self::span::SpannedCone;

#[cfg(test)]
mod tests;
