//! `nearhull._core`: arrays in, the GIL released, errors mapped. `_core.pyi` documents each name.

mod arrays;
mod call;
mod cones;
mod pool;
mod solvers;
mod store;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "the name is Python's")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const CHEAP_GRAM: usize = nearhull_core::search::route::CHEAP_GRAM;
    #[pymodule_export]
    const TIE_MARGIN: f64 = nearhull_core::search::TIE_MARGIN;

    #[pymodule_export]
    use crate::arrays::validate;
    #[pymodule_export]
    use crate::call::{Call, Observer};
    #[pymodule_export]
    use crate::cones::{
        Cone, ConeStore, cone_angles, cone_generators, gap_vectors, span_cones, view_counts,
    };
    #[pymodule_export]
    use crate::solvers::{enclosing_balls, factorise, nnls};
    #[pymodule_export]
    use crate::store::{Segment, Shape, Store, gram_limit, prepare, prepare_flats};
}
