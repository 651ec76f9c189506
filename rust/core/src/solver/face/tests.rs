//! Faces against direct least-squares solves, after random sequences of updates.

use faer::Mat;
use faer::linalg::solvers::SolveLstsq;
use fastrand::Rng;
use pulp::{Arch, Simd};

use super::Face;
use crate::linalg::matrix::Matrix;
use crate::linalg::simd::{dot, normalise};
use crate::solver::problem::{Columns, Problem};

const COUNT: usize = 21;
const FEATURES: usize = 27;
const TOLERANCE: f64 = 1e-10;
const SIMPLICES: [&[usize]; 3] = [&[], &[COUNT], &[9, COUNT]];

#[derive(Clone, Copy)]
enum Form {
    Gram,
    Subset,
    Vectors,
}

/// One least-squares problem in each of its forms.
struct Case {
    /// The columns are these rows of a larger pool.
    subset: Vec<usize>,
    pool_gram: Matrix,
    vectors: Matrix,
    gram: Matrix,
    target: Vec<f64>,
    products: Vec<f64>,
    simplices: &'static [usize],
}

fn unit_rows(count: usize, rng: &mut Rng) -> Matrix {
    let mut rows = Matrix::zeros(count, FEATURES).unwrap();
    for row in 0..count {
        rows.row_mut(row).fill_with(|| rng.f64() - 0.4);
        normalise(rows.row_mut(row));
    }
    rows
}

fn gram_of(rows: &Matrix) -> Matrix {
    let mut gram = Matrix::default();
    gram.set_gram(rows.view()).unwrap();
    gram
}

impl Case {
    /// The columns are the rows `first` of `pool`, and then random others.
    fn new(pool: &Matrix, first: &[usize], simplices: &'static [usize], rng: &mut Rng) -> Self {
        let mut others: Vec<usize> = (0..pool.rows()).filter(|row| !first.contains(row)).collect();
        rng.shuffle(&mut others);
        let subset: Vec<usize> = first.iter().copied().chain(others).take(COUNT).collect();
        let mut vectors = Matrix::zeros(COUNT, FEATURES).unwrap();
        for (column, &row) in subset.iter().enumerate() {
            vectors.row_mut(column).copy_from_slice(pool.row(row));
        }
        let target = unit_rows(1, rng).row(0).to_vec();
        let products = (0..COUNT).map(|column| dot(vectors.row(column), &target)).collect();
        let gram = gram_of(&vectors);
        Self { subset, pool_gram: gram_of(pool), vectors, gram, target, products, simplices }
    }

    fn problem(&self, form: Form) -> Problem<'_> {
        let (columns, target) = match form {
            Form::Gram => (Columns::Gram(&self.gram), &self.products),
            Form::Subset => (Columns::Subset(&self.pool_gram, &self.subset), &self.products),
            Form::Vectors => (Columns::Vectors(&self.vectors), &self.target),
        };
        Problem { columns, target, simplices: self.simplices, threshold: 0.0 }
    }

    /// The least-squares weights of `members`, by QR. The first member of each simplex is
    /// eliminated by the simplex's sum.
    fn direct_weights(&self, members: &[usize]) -> Vec<f64> {
        let problem = self.problem(Form::Vectors);
        let origin_of = |position: usize| {
            let simplex = problem.simplex_of(members[position])?;
            members.iter().position(|&member| problem.simplex_of(member) == Some(simplex))
        };
        let (origins, free): (Vec<usize>, Vec<usize>) =
            (0..members.len()).partition(|&position| origin_of(position) == Some(position));
        let entry = |position: usize, feature: usize| self.vectors.row(members[position])[feature];
        let matrix = Mat::from_fn(FEATURES, free.len(), |feature, at| {
            let origin = origin_of(free[at]).map_or(0.0, |origin| entry(origin, feature));
            entry(free[at], feature) - origin
        });
        let target = Mat::from_fn(FEATURES, 1, |feature, _| {
            self.target[feature] - origins.iter().map(|&at| entry(at, feature)).sum::<f64>()
        });
        let mut weights = vec![1.0; members.len()];
        if !free.is_empty() {
            let solution = matrix.qr().solve_lstsq(&target);
            for (at, &position) in free.iter().enumerate() {
                weights[position] = solution[(at, 0)];
                if let Some(origin) = origin_of(position) {
                    weights[origin] -= solution[(at, 0)];
                }
            }
        }
        weights
    }

    fn direct_residual(&self, members: &[usize]) -> Vec<f64> {
        let mut residual: Vec<f64> = self.target.iter().map(|entry| -entry).collect();
        for (&member, weight) in members.iter().zip(self.direct_weights(members)) {
            for (out, entry) in residual.iter_mut().zip(self.vectors.row(member)) {
                *out += weight * entry;
            }
        }
        residual
    }

    /// Checks the face's weights and image, and the column that it would admit.
    fn check<S: Simd>(&self, simd: S, face: &mut Face, form: Form) {
        let problem = self.problem(form);
        let members = face.passive_set().to_vec();
        assert_close(face.weights(), &self.direct_weights(&members));

        let residual = self.direct_residual(&members);
        let slope = |column: usize| dot(self.vectors.row(column), &residual);
        let gradient: Vec<f64> = (0..COUNT)
            .map(|column| {
                let anchor = face.anchor_position(&problem, column);
                slope(column) - anchor.map_or(0.0, |position| slope(members[position]))
            })
            .collect();
        let image = if problem.has_gram() { &gradient } else { &residual };
        assert_close(&face.image()[..image.len()], image);

        let descends = |column: &usize| !members.contains(column) && gradient[*column] < 0.0;
        let fall = |column: usize| {
            let after = self.direct_residual(&[&members[..], &[column]].concat());
            dot(&residual, &residual) - dot(&after, &after)
        };
        let Some(best) = face.best_column(simd, &problem) else {
            assert_eq!((0..COUNT).find(descends), None);
            return;
        };
        assert!(descends(&best));
        if problem.has_gram() {
            let largest_fall = (0..COUNT).filter(descends).map(fall).fold(0.0, f64::max);
            assert!(fall(best) >= largest_fall * (1.0 - 1e-5));
        }
    }

    /// Admits and removes at random, and checks the face after each update.
    fn walk<S: Simd>(&self, simd: S, face: &mut Face, form: Form, rng: &mut Rng) {
        let problem = self.problem(form);
        for _ in 0..60 {
            let column = rng.usize(..COUNT);
            match face.passive_set().iter().position(|&member| member == column) {
                None => {
                    assert!(face.propose(simd, &problem, column).is_independent);
                    face.admit(simd, &problem, column);
                }
                Some(position) if face.can_spare(&problem, position) && rng.bool() => {
                    face.remove(simd, &problem, position);
                }
                Some(_) => face.refine(simd, &problem),
            }
            self.check(simd, face, form);
        }
    }
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let is_close = found.iter().zip(expected).all(|(left, right)| (left - right).abs() < TOLERANCE);
    assert!(is_close, "{found:?} is not {expected:?}");
}

#[pulp::with_simd(check_updates = Arch::new())]
#[inline(always)]
fn check_updates_with<S: Simd>(simd: S, form: Form) {
    // One face serves all cases, so that each starts on the last one's leftovers.
    let mut face = Face::default();
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let pool = unit_rows(2 * COUNT, &mut rng);
        let case = Case::new(&pool, &[], SIMPLICES[seed as usize % 3], &mut rng);
        face.reset(simd, &case.problem(form), &[(3, 1.0)]).unwrap();
        case.walk(simd, &mut face, form, &mut rng);
    }
}

#[test]
fn updates_by_a_gram_matrix_match_a_direct_solve() {
    check_updates(Form::Gram);
}

#[test]
fn updates_by_a_subset_of_a_gram_matrix_match_a_direct_solve() {
    check_updates(Form::Subset);
}

#[test]
fn updates_by_vectors_match_a_direct_solve() {
    check_updates(Form::Vectors);
    check_updates_with(pulp::Scalar::new(), Form::Vectors);
}

#[pulp::with_simd(check_warm_starts = Arch::new())]
#[inline(always)]
fn check_warm_starts_with<S: Simd>(simd: S, form: Form) {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let pool = unit_rows(2 * COUNT, &mut rng);
        let simplices = SIMPLICES[seed as usize % 2];
        let first = Case::new(&pool, &[], simplices, &mut rng);
        let mut face = Face::default();
        face.reset(simd, &first.problem(form), &[]).unwrap();
        first.walk(simd, &mut face, form, &mut rng);

        let new_target = Case::new(&pool, &first.subset, simplices, &mut rng);
        face.retarget(simd, &new_target.problem(form));
        new_target.check(simd, &mut face, form);

        let members: Vec<usize> = face.passive_set().iter().map(|&at| first.subset[at]).collect();
        let new_columns = Case::new(&pool, &members, simplices, &mut rng);
        face.carry_over(simd, &new_columns.problem(form)).unwrap();
        face.retarget(simd, &new_columns.problem(form));
        new_columns.check(simd, &mut face, form);
        new_columns.walk(simd, &mut face, form, &mut rng);
    }
}

#[test]
fn a_face_serves_a_new_target_and_new_columns() {
    check_warm_starts(Form::Gram);
    check_warm_starts(Form::Subset);
}

#[test]
fn a_copy_of_a_member_is_dependent() {
    let simd = pulp::Scalar::new();
    let mut rng = Rng::with_seed(0);
    let pool = unit_rows(2 * COUNT, &mut rng);
    for simplices in SIMPLICES {
        let case = Case::new(&pool, &[0, 1, 2, 1], simplices, &mut rng);
        for form in [Form::Gram, Form::Subset, Form::Vectors] {
            let problem = case.problem(form);
            let mut face = Face::default();
            face.reset(simd, &problem, &[]).unwrap();
            for column in [1, 2] {
                assert!(face.propose(simd, &problem, column).is_independent);
                face.admit(simd, &problem, column);
            }
            assert!(!face.propose(simd, &problem, 3).is_independent);
        }
    }
}
