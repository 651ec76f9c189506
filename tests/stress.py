"""A long run of small random and degenerate problems, checked by their optimality conditions.

Usage: stress.py [projection problems] [programmes and angle problems]
"""

import sys
import time
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

import oracles

# Each set of samples is posed this many queries.
QUERIES = 4


def projections(rng):
    oracles.check_projections(
        *oracles.awkward_problem(
            rng, rng.choice([6, 12, 30, 150], p=[0.4, 0.3, 0.25, 0.05]), QUERIES
        )
    )


def programme(rng):
    samples, [query] = oracles.awkward_problem(rng, rng.choice([6, 20, 100]), 1)
    oracles.check_separator(samples, query, bool(rng.integers(2)))


def angles(rng):
    counts, features = rng.integers(1, 9, 2), rng.integers(1, 14)
    A, B = np.split(oracles.awkward_rows(rng, counts.sum(), features), [counts[0]])
    if len(oracles.unit(A)) and len(oracles.unit(B)):
        oracles.check_cone_angles(oracles.unit(A), oracles.unit(B))


def run(check, seeds):
    """The seeds that fail, how many warned, and the longest time that one took."""
    failures, warned, longest = [], 0, 0.0
    for seed in seeds:
        start = time.perf_counter()
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("error")
                warnings.simplefilter("always", ConvergenceWarning)
                check(np.random.default_rng(seed))
            warned += bool(caught)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic is no Exception.
            failures.append(f"{seed}: {type(error).__name__} {str(error)[:60]}")
        longest = max(longest, time.perf_counter() - start)
    return failures, warned, longest


def main(many=1_000_000, few=20_000):
    failed = False
    for check, count in ((projections, many // QUERIES), (programme, few), (angles, few)):
        parts = Parallel(-1)(delayed(run)(check, range(part, count, 16)) for part in range(16))
        failures = [failure for part, _, _ in parts for failure in part]
        warned, longest = sum(part[1] for part in parts), max(part[2] for part in parts)
        outcome = f"{len(failures)} failed, {warned} stopped at max_iter, slowest {longest:.2f} s"
        print(f"{check.__name__}: {count} seeds, {outcome}")
        print(*failures[:10], sep="\n", end="\n" * bool(failures))
        failed |= bool(failures)
    return failed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
