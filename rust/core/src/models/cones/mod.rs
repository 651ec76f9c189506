//! Cones of sets and the angles between them (Sogi et al. 2018).

mod angles;
mod closest_rays;
mod gaps;
mod generators;
mod rays;
mod span;

pub use self::angles::angles;
pub use self::gaps::gap_vectors;
pub use self::generators::generators_of_sets;
pub use self::span::SpannedCone;
