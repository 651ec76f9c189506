//! The bounds of a search at each stage, against the distance that it ends with.

use fastrand::Rng;
use ndarray::Array2;

use super::{FEW_GENERATORS, Penalty, Polytope, Prepared, Projection};
use crate::search::block::with_block;
use crate::search::driver::Driver;
use crate::search::model::{Aim, ClassModel, Search};
use crate::{Run, Samples, Stopping};

const QUERIES: usize = 20;

/// Checks the bounds after `open` and after each stage, with a cutoff at this share of the
/// distance. Returns how many searches were beaten before they were solved.
fn check_bounds(model: Polytope, queries: Samples, aim: Aim, share: f64) -> usize {
    let run = Run::sequential();
    let solved = with_block("X", queries, 0..QUERIES, |block| {
        let stopping = Stopping::EXACT;
        Driver { queries: block, n_queries: QUERIES, class: |_| model, stopping, run: &run }
            .project(0)
    });
    let distances = solved.unwrap().distances;
    let rows: Vec<usize> = (0..QUERIES).collect();
    let check = |searches: &[Search<Projection>]| {
        for (search, distance) in searches.iter().zip(&distances) {
            assert!(search.lower <= distance * (1.0 + 1e-12), "{} > {distance}", search.lower);
            assert!(search.upper >= distance * (1.0 - 1e-12), "{} < {distance}", search.upper);
        }
    };
    let searches = with_block("X", queries, 0..QUERIES, |block| {
        let mut searches = model.open(block, &rows, aim, Stopping::EXACT, &run)?;
        check(&searches);
        for (search, distance) in searches.iter_mut().zip(&distances) {
            search.cutoff = share * distance;
        }
        for stage in 0..Polytope::STAGES {
            model.refine(stage, block, &mut searches.iter_mut().collect::<Vec<_>>(), &run)?;
            check(&searches);
        }
        Ok(searches)
    });
    let mut unsolved = 0;
    for (search, distance) in searches.unwrap().iter().zip(&distances) {
        let is_solved = search.upper <= distance * (1.0 + 1e-10);
        assert_eq!(search.is_beaten(), share < 1.0);
        assert!(is_solved || search.is_beaten());
        unsolved += usize::from(!is_solved);
    }
    unsolved
}

#[test]
fn bounds_hold_at_every_stage_and_beat_a_cutoff_below_the_distance() {
    let mut rng = Rng::with_seed(0);
    let mut rows = |count| Array2::from_shape_simple_fn((count, 64), || rng.f64() - 0.3);
    for count in [7, 60, 200] {
        let class = rows(count);
        let queries = rows(QUERIES);
        let samples = Samples::F64(class.view());
        for (ridge, charge) in [(0.0, 0.0), (0.0, 1.0), (0.01, 0.0), (1.0, 0.0), (10.0, 1.0)] {
            for keep_gram in [true, false] {
                let penalty = Penalty { ridge, charge };
                let prepared = Prepared::hull("A", samples, penalty, keep_gram, &Run::sequential());
                let model = Polytope { samples, prepared: &prepared.unwrap() };
                let mut unsolved = 0;
                for aim in [Aim::Distance, Aim::Ranking, Aim::Screening] {
                    for share in [0.5, 0.9, 0.99, 0.999, 1.0] {
                        unsolved += check_bounds(model, Samples::F64(queries.view()), aim, share);
                    }
                }
                // A small plain hull is solved in one round, and so cannot stop sooner.
                let can_stop_early = ridge > 0.0 || count > FEW_GENERATORS;
                assert!(unsolved > 0 || !can_stop_early, "{count} samples, {penalty:?}");
            }
        }
    }
}
