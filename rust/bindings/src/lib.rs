//! `nearhull._core`: arrays in, the GIL released, errors mapped. `_core.pyi` documents each name.

mod arrays;
mod call;
mod models;
mod pool;
mod sets;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "the name is Python's")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::arrays::validate;
    #[pymodule_export]
    use crate::call::Call;
    #[pymodule_export]
    use crate::models::{
        Model, distances, enclosing_balls, gram_pays, nnls, prepare, project, separator,
    };
    #[pymodule_export]
    use crate::sets::{
        Cone, cone_angles, cone_dissimilarities, cone_generators, factorise, gap_vectors,
        hull_distances, nearest_points, span_cones, view_counts,
    };
}
