"""Angles between subspaces and between cones."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import ortho_group

import oracles
from nearhull import canonical_angles, cone_angles

RIGHT = np.pi / 2


def test_canonical_angles_agree_with_scipy(rng):
    A, B = rng.normal(size=(4, 15)), rng.normal(size=(6, 15))
    expected = subspace_angles(A.T, B.T)[::-1]
    np.testing.assert_allclose(canonical_angles(A, B), expected, atol=1e-12)
    np.testing.assert_allclose(canonical_angles(np.r_[B, B, 0 * B], A), expected, atol=1e-12)


@pytest.mark.parametrize("angles", [[1e-10, 1.5], [0, 0, RIGHT]])
def test_small_and_large_canonical_angles_are_both_exact(angles):
    first, second, _ = np.split(ortho_group.rvs(9, random_state=0), [len(angles), 2 * len(angles)])
    tilted = np.cos(angles)[:, None] * first + np.sin(angles)[:, None] * second
    np.testing.assert_allclose(canonical_angles(first, tilted), angles, rtol=0, atol=1e-14)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_cone_angles_agree_with_plain_alternation(seed, signed):
    rng = np.random.default_rng(seed)
    A, B = (rng.random((count, 14)) ** 3 - 0.2 * signed for count in rng.integers(2, 6, 2))
    np.testing.assert_allclose(cone_angles(A, B), oracles.plain_cone_angles(A, B), atol=1e-6)


def test_degenerate_cones_keep_their_bounds():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        rows = oracles.unit(oracles.awkward_rows(rng, 12, rng.integers(1, 14)))
        if len(rows) > 1:
            oracles.check_cone_angles(*np.split(rows, [rng.integers(1, len(rows))]))


@pytest.mark.parametrize(
    ("A", "B", "expected"),
    [
        ([[1, 0]], [[np.cos(0.3), np.sin(0.3)]], [0.3]),
        ([[1, 0]], [[-1, 0.1]], [RIGHT]),
        ([[1, 0, 0], [0, 1, 0]], [[1, 1, 2**0.5]], [np.pi / 4]),
        ([[1, 0, 0], [0, 1, 0]], [[1, -1, 0]], [np.pi / 4]),
        ([[1, 0, 0], [0, 1, 0], [0, 0, 0]], [[2, 3, 0]], [0]),
        (np.eye(4)[:2], [[3, 0, 4, 0], [0, 1, 0, 1]], [np.pi / 4, np.arccos(0.6)]),
        (np.eye(6)[:3], np.eye(6)[3:], [RIGHT] * 3),
    ],
)
def test_known_cone_angles(A, B, expected):
    np.testing.assert_allclose([cone_angles(A, B), cone_angles(B, A)], [expected] * 2, atol=1e-9)


@pytest.mark.parametrize(("count", "rank"), [(5, 5), (6, 3), (4, 1), (12, 12)])
def test_a_cone_meets_itself_as_often_as_its_rank(count, rank, rng):
    cone = rng.random((count, rank)) @ rng.random((rank, 20))
    expected = [0] * rank + [RIGHT] * (count - rank)
    np.testing.assert_allclose(cone_angles(cone, cone), expected, atol=1e-7)


@pytest.mark.parametrize("angles", [cone_angles, canonical_angles])
def test_angles_ignore_order_lengths_and_rotation(angles, rng):
    A, B = rng.random((4, 12)) ** 3, rng.random((6, 12)) ** 3
    lengths, rotation = np.array([[1e-20], [1e-3], [1e5], [1e20]]), ortho_group.rvs(12, 1, rng)
    for pair in ((A[::-1], B[::-1]), (A * lengths, B * 1e-20), (A @ rotation, B @ rotation)):
        np.testing.assert_allclose(angles(*pair), angles(A, B), atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_rounding_adds_no_angle_between_large_cones(seed):
    rng = np.random.default_rng(seed)
    A, B = rng.random((2, 30, 200))
    angles = cone_angles(A, B)
    np.testing.assert_allclose(cone_angles(B[::-1], A[::-1]), angles, atol=1e-6)
    # The sines multiply to at least those of the spans, and late ones are those of two subspaces.
    assert np.log(np.sin(angles)).sum() >= np.log(np.sin(canonical_angles(A, B))).sum()
    assert (np.diff(angles[10:]) > 0).all()


def test_cone_angles_agree_with_plain_alternation_after_many_deflations(rng):
    A, B = rng.random((9, 24)) ** 3, rng.random((7, 24)) ** 3
    np.testing.assert_allclose(cone_angles(A, B), oracles.plain_cone_angles(A, B), atol=1e-6)


@pytest.mark.parametrize("share", [1e-2, 1e-4, 5e-6])
def test_a_light_member_of_a_ray_still_leaves_a_line(share):
    # The first ray of A is (1, share, 0, 0), so deflation leaves A both ends of about (0, 1, 0, 0).
    A, B = np.eye(4)[:2], np.array([[1, share, 0.1, 0], [0, -1, 0, 1], [0, 0, 0, 1]])
    np.testing.assert_allclose(cone_angles(A, B), oracles.plain_cone_angles(A, B), atol=1e-6)
