//! Finding the nearest of many classes, exactly, while solving for few of them.
//!
//! A [`Store`] holds the classes in segments. Cheap bounds put the classes that may be near on a
//! shortlist, and the driver solves for those, best first, until the rest are beaten.

pub(crate) mod block;
mod cones;
pub(crate) mod driver;
mod frames;
pub(crate) mod model;
pub mod route;
mod scan;
mod segment;
mod sets;
pub(crate) mod shortlist;
mod store;

pub use self::cones::ConeStore;
pub use self::driver::{Neighbour, Neighbours, Projections, TIE_MARGIN, Wanted};
pub use self::segment::{Kind, Segment};
pub use self::store::{Queries, Store};
