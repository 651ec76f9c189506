"""Saves the answers of each kernel on this processor, and compares them with another's.

Usage: same_answers.py out.npz [other.npz]
"""

import sys

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__
from numpy.typing import NDArray

import nearhull as nh

# The largest difference allowed, relative to the largest answer. NMF is compared by its error.
TOLERANCES = {"programme": 1e-6, "angles": 1e-6, "nmf": 1e-3}


def answers() -> dict[str, NDArray[np.float64]]:
    rng = np.random.default_rng(0)
    X, queries, y = rng.random((300, 70)), rng.random((20, 70)), np.arange(300) % 3
    hulls = nh.NearestConvexHull().fit(X, y)
    # Enough close classes and queries that the scan takes its 8-bit matrix product.
    close = rng.random((1, 4, 70)) + 0.2 * rng.random((300, 4, 70))
    scanned = [
        kind().fit(close.reshape(-1, 70), np.arange(300).repeat(4)).predict(X[:64])
        for kind in (nh.NearestConvexHull, nh.NearestConvexCone)
    ]
    return {
        "scanned labels": np.array(scanned, float),
        "nnls": nh.nnls(X[:40].T - 0.5, queries.T - 0.5)[0],
        "cone": nh.project_cone(X, queries).distance,
        "hull": hulls.distances(queries),
        "screened labels": hulls.predict(queries).astype(float),
        "ball": nh.NearestHypersphere().fit(X, y).distances(2 * queries),
        "hull pair": nh.MutualConvexHull().fit([X[:50], X[50:]], [0, 1]).distances([queries]),
        "region": nh.NearestPolyhedralRegion(True, metric="l2").fit(X, y).distances(queries),
        "programme": nh.NearestPolyhedralRegion(True).fit(X, y).distances(queries[:4]),
        "angles": nh.cone_angles(X[:12], X[12:17]),
        "nmf": np.array([nh.NMF(4).fit(rng.random((60, 4)) @ X[:4] + X[:60]).reconstruction_err_]),
    }


def main(path: str, other: str | None = None) -> None:
    print("features:", [name for name in ("AVX2", "AVX512F") if __cpu_features__.get(name)])
    found = answers()
    np.savez(path, **found)
    for name, expected in np.load(other).items() if other else ():
        difference = np.abs(found[name] - expected).max() / np.abs(expected).max()
        print(f"{name}: {difference:.0e}")
        if not difference <= TOLERANCES.get(name, 1e-9):
            sys.exit(f"{name} differs")


if __name__ == "__main__":
    main(*sys.argv[1:])
