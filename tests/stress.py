"""A long run of small random and degenerate problems, checked by their optimality conditions.

Usage: stress.py [projection problems] [problems of each other kind]
"""

import sys
import time
import warnings

import numpy as np
from joblib import Parallel, delayed

import oracles

# Each set of samples is posed this many queries.
QUERIES = 4


def problem(rng, largest, queries):
    """A third of the problems mix extreme magnitudes."""
    draw = oracles.extreme_problem if rng.integers(3) == 0 else oracles.awkward_problem
    return draw(rng, largest, queries)


def projections(rng):
    largest = rng.choice([6, 12, 30, 150], p=[0.4, 0.3, 0.25, 0.05])
    oracles.check_projections(*problem(rng, largest, QUERIES))


def programme(rng):
    samples, [query] = oracles.awkward_problem(rng, rng.choice([6, 20, 100]), 1)
    oracles.check_separator(samples, query, bool(rng.integers(2)))


def regions(rng):
    samples, [query] = problem(rng, rng.choice([6, 20, 100], p=[0.45, 0.45, 0.1]), 1)
    extended = bool(rng.integers(2))
    for metric in ("l1", "l2"):
        oracles.check_region(samples, query, extended, metric)


def hull_pairs(rng):
    oracles.check_hull_pair(*problem(rng, rng.choice([6, 20, 60]), rng.integers(1, 6)))


def balls(rng):
    samples, _ = problem(rng, rng.choice([6, 20, 100]), 1)
    oracles.check_ball(samples)


def angles(rng):
    if rng.integers(3) == 0:
        A, B = oracles.extreme_problem(rng, 8, rng.integers(1, 9))
    else:
        counts, features = rng.integers(1, 9, 2), rng.integers(1, 14)
        A, B = np.split(oracles.awkward_rows(rng, counts.sum(), features), [counts[0]])
    if len(oracles.unit(A)) and len(oracles.unit(B)):
        oracles.check_cone_angles(oracles.unit(A), oracles.unit(B))


def run(check, seeds):
    """The seeds that fail or warn, and the longest time that one took."""
    failures, longest = [], 0.0
    for seed in seeds:
        start = time.perf_counter()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                check(np.random.default_rng(seed))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic is no Exception.
            failures.append(f"{seed}: {type(error).__name__} {str(error)[:60]}")
        longest = max(longest, time.perf_counter() - start)
    return failures, longest


def main(many=1_000_000, few=20_000):
    counts = {projections: many // QUERIES}
    counts |= dict.fromkeys([programme, regions, hull_pairs, balls, angles], few)
    failed = False
    for check, count in counts.items():
        parts = Parallel(-1)(delayed(run)(check, range(part, count, 16)) for part in range(16))
        failures = [failure for part, _ in parts for failure in part]
        longest = max(seconds for _, seconds in parts)
        outcome = f"{len(failures)} failed or warned, slowest {longest:.2f} s"
        print(f"{check.__name__}: {count} seeds, {outcome}")
        print(*failures[:10], sep="\n", end="\n" * bool(failures))
        failed |= bool(failures)
    return failed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
