//! Factorisations, cone angles and gap vectors, on cases with known answers.

mod support;

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use ndarray::{Array2, array, s};
use nearhull_core::models::cones::{SpannedCone, angles, gap_vectors, generators_of_sets};
use nearhull_core::models::polytope::nnls;
use nearhull_core::{Run, Stopping, nmf};
use support::{rows, samples};

fn between(first: &Array2<f64>, second: &Array2<f64>) -> Vec<f64> {
    let run = Run::sequential();
    angles(&SpannedCone::new(samples(first), &run).unwrap(), samples(second), Stopping::EXACT, &run)
        .unwrap()
}

fn assert_near(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7), "{found:?}");
}

#[test]
fn angles_with_known_answers() {
    let axes = Array2::<f64>::eye(4);
    let (floor, wall) = (axes.slice(s![..2, ..]).to_owned(), axes.slice(s![2.., ..]).to_owned());
    assert_near(&between(&floor, &wall), &[FRAC_PI_2; 2]);
    assert_near(&between(&floor, &-&floor), &[FRAC_PI_2; 2]);
    assert_near(&between(&floor, &array![[1., 1., 1., 1.]]), &[FRAC_PI_4]);
    assert_near(&between(&floor, &array![[2., 0., 0., 0.], [0., 1., 1., 0.]]), &[0.0, FRAC_PI_4]);
}

#[test]
fn a_cone_makes_as_many_zero_angles_with_itself_as_its_rank() {
    let cone = rows(5, 3, 0).abs();
    assert_near(&between(&cone, &cone), &[0.0, 0.0, 0.0, FRAC_PI_2, FRAC_PI_2]);
}

#[test]
fn a_factorisation_is_stationary() {
    let (data, run) = (rows(60, 40, 0).abs(), Run::sequential());
    let stopping = Stopping { tol: 1e-12, max_iter: 20_000 };
    let components =
        nmf::factorise(data.view(), 4, stopping, nmf::Purpose::Fit, &run).unwrap().components;
    let (matrix, targets) = (samples(&components).transposed(), samples(&data).transposed());
    let (weights, _) = nnls(matrix, targets, Stopping::EXACT, &run).unwrap();
    let gradient = weights.dot(&(weights.t().dot(&components) - &data));
    assert!(gradient.iter().zip(&components).all(|(&slope, &entry)| slope.min(entry).abs() < 1e-3));
    assert_eq!(run.stopped_early(), 0);
}

#[test]
fn a_frozen_signed_set_has_one_generator_with_two_halves() {
    let set = array![[3., -4.], [6., -8.], [0., 0.]];
    let found =
        generators_of_sets(&[(samples(&set), 7)], Stopping::EXACT, &Run::sequential()).unwrap();
    assert_near(found[0].as_slice().unwrap(), &[0.6, 0.0, 0.0, 0.8]);
}

#[test]
fn the_gap_of_two_rays_is_their_difference() {
    let rays = [array![[1., 0.]], array![[0.6, 0.8]]];
    let gaps = gap_vectors(&[rays[0].view(), rays[1].view()], Stopping::EXACT, &Run::sequential())
        .unwrap();
    assert_near(
        gaps.t().dot(&gaps).as_standard_layout().as_slice().unwrap(),
        &[0.16, -0.32, -0.32, 0.64],
    );
}
