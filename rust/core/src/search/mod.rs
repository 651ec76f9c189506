//! Many queries against many classes.

pub mod driver;
