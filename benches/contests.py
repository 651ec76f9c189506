"""Each kind of job, timed through the public API beside its peers, with the answers checked."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier

import nearhull as nh
import peers
from datasets import Array, Split
from nearhull.support.segment import column
from timing import race

# A peer counts if its residual is at most this much above ours, and we must be as near to its.
PEER_SLACK, OUR_SLACK = 1e-4, 1e-9


@dataclass
class Result:
    """Times are seconds for one `unit` of the job."""

    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    floor: float | None = None
    # The job on a given number of threads, if it is a batch.
    threaded: Callable[[int], Any] | None = None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def _product(left: Array, right: Array) -> Callable[[], Array]:
    """The floor of a job. Its output is reused, so that page faults do not raise it."""
    return partial(np.matmul, left, right, out=left @ right)


def _residuals(A: Array, weights: Any, B: Array) -> Array:
    return np.linalg.norm((weights.T @ A.T).T - B, axis=0)


def _fastest_right(times: dict[str, float], residuals: dict[str, Array], B: Array) -> str:
    """The fastest peer with a right answer. Ours must be as good as every peer's."""
    ours, scale = residuals.pop("ours"), np.linalg.norm(B, axis=0)
    for name, theirs in residuals.items():
        assert (ours <= theirs + OUR_SLACK * scale).all(), f"{name} has a better answer"
    right = [
        name for name, theirs in residuals.items() if (theirs <= ours + PEER_SLACK * scale).all()
    ]
    return min(right or residuals, key=times.__getitem__)


def single_nnls(name: str, A: Array, B: Array) -> Result:
    """One call for each column of `B`. Peers get the memory order that suits them for free."""
    columns, F = list(np.ascontiguousarray(B.T)), np.asfortranarray(A)
    solvers: dict[str, Callable[[Array], Any]] = {
        "ours": lambda b: nh.nnls(A, b, n_jobs=1)[0],
        "SciPy": partial(peers.scipy_nnls, A),
        "SPAMS": lambda b: peers.spams_cone_lazily(F, b[:, None]),
        "SPAMS (Gram)": lambda b: peers.spams_cone(F, b[:, None]),
        "scikit-learn": partial(peers.coordinate_descent, F),
        "DAQP": lambda b: peers.daqp_nnls(A, b[:, None]),
    }
    times, answers = race(
        {n: partial(lambda s: list(map(s, columns)), s) for n, s in solvers.items()}
    )
    dense = {
        n: [x.toarray() if hasattr(x, "toarray") else x for x in xs] for n, xs in answers.items()
    }
    peer = _fastest_right(
        times, {n: _residuals(A, np.column_stack(x), B) for n, x in dense.items()}, B
    )
    count = len(columns)
    return Result(
        f"`nnls`, one right side, {name}",
        "call",
        times["ours"] / count,
        peer,
        times[peer] / count,
    )


def many_nnls(name: str, A: Array, B: Array) -> Result:
    """One call for all columns of `B`."""
    F, G = np.asfortranarray(A), np.asfortranarray(B)

    def ours(threads: int) -> Array:
        return nh.nnls(A, B, n_jobs=threads)[0]

    sides = {
        "ours": partial(ours, 1),
        "SPAMS": partial(peers.spams_cone, F, G),
        "DAQP": partial(peers.daqp_nnls, A, B),
    }
    times, answers = race({**sides, "floor": _product(A.T, B)})
    peer = _fastest_right(times, {side: _residuals(A, answers[side], B) for side in sides}, B)
    each = {side: seconds / B.shape[1] for side, seconds in times.items()}
    return Result(
        f"`nnls`, many right sides, {name}",
        "right side",
        each["ours"],
        peer,
        each[peer],
        each["floor"],
        ours,
    )


def _classes(split: Split) -> list[Array]:
    return [split.X[split.y == label] for label in np.unique(split.y)]


def _fitted(model: Any, split: Split, method: str, threads: int) -> Any:
    return getattr(model.set_params(n_jobs=threads).fit(split.X, split.y), method)(split.queries)


def _attains_minimum(model: Any, labels: Array, distances: Array) -> bool:
    columns = np.searchsorted(model.classes_, labels[: len(distances)])
    return bool((distances[np.arange(len(distances)), columns] == distances.min(axis=1)).all())


def polytopes(name: str, split: Split, hull: bool, predict: bool = True) -> Iterator[Result]:
    """`fit` with `distances` or `predict`, against SPAMS on every class."""
    model = nh.NearestConvexHull() if hull else nh.NearestConvexCone()
    solve, classes, B = (
        peers.spams_hull if hull else peers.spams_cone,
        _classes(split),
        split.queries.T,
    )
    methods = ["distances", "predict"] if predict else ["distances"]
    sides = {method: partial(_fitted, model, split, method, 1) for method in methods}
    times, answers = race(
        {
            **sides,
            "SPAMS": lambda: [solve(rows.T, B) for rows in classes],
            "distances floor": _product(split.queries, split.X.T),
            # `predict` screens in float32, so that is the precision of its floor.
            "predict floor": _product(np.float32(split.queries), np.float32(split.X).T),
        }
    )
    for rows, weights, ours in zip(classes, answers["SPAMS"], answers["distances"].T, strict=True):
        feasible = weights.multiply(1 / weights.sum(axis=0)).tocsc() if hull else weights
        _fastest_right(times, {"ours": ours, "SPAMS": _residuals(rows.T, feasible, B)}, B)
    assert not predict or _attains_minimum(model, answers["predict"], answers["distances"])
    each = {side: seconds / answers["distances"].size for side, seconds in times.items()}
    for method in methods:
        work = f"{'Hull' if hull else 'Cone'} `{method}`, {name}"
        yield Result(
            work,
            "query and class",
            each[method],
            "SPAMS",
            each["SPAMS"],
            each[f"{method} floor"],
            partial(_fitted, model, split, method),
        )


def regions(name: str, split: Split, extended: bool, pairs: int) -> Iterator[Result]:
    """The full LP is too slow for all queries, so it gets `pairs` of them in three classes.

    Only `distances` does the same work as it. `predict` is set beside our own `distances`.
    """
    model, classes = nh.NearestPolyhedralRegion(extended), _classes(split)
    splits = {"predict": split._replace(queries=split.queries[::2][:512])}
    splits["distances"] = split._replace(queries=splits["predict"].queries[::8][:64])
    chosen = np.linspace(0, len(classes) - 1, 3).astype(int)
    step = len(splits["distances"].queries) // pairs
    some = splits["distances"].queries[::step][:pairs]
    sides = {method: partial(_fitted, model, part, method, 1) for method, part in splits.items()}
    programmes = [peers.full_programme(classes[index], extended) for index in chosen]
    times, answers = race({**sides, "LP": lambda: [list(map(solve, some)) for solve in programmes]})
    np.testing.assert_allclose(
        answers["distances"][::step][:pairs, chosen].T, answers["LP"], rtol=1e-6, atol=1e-7
    )
    assert _attains_minimum(model, answers["predict"][::8], answers["distances"])
    each = {m: times[m] / len(part.queries) / len(classes) for m, part in splits.items()}
    rivals = {
        "distances": ("full LP in HiGHS", times["LP"] / (3 * pairs)),
        "predict": ("our `distances`", each["distances"]),
    }
    for method, (peer, theirs) in rivals.items():
        yield Result(
            f"{'EPCCR' if extended else 'PCCR'} `{method}`, {name}",
            "query and class",
            each[method],
            peer,
            theirs,
            threaded=partial(_fitted, model, splits[method], method),
        )


def factorisations(name: str, X: Array, rank: int) -> Iterator[Result]:
    """In float32: by default, and stopped within 0.1% of default scikit-learn's error."""
    X = np.ascontiguousarray(X, np.float32)

    def error(factors: tuple[Any, Array]) -> float:
        return float(np.linalg.norm((X - factors[0] @ factors[1]).astype(np.float64)))

    def ours(threads: int, **settings: Any) -> tuple[Array, Array]:
        model = nh.NMF(rank, n_jobs=threads, **settings)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return model.fit_transform(X), model.components_

    times, answers = race({"ours": partial(ours, 1), "peer": partial(peers.sklearn_nmf, X, rank)})
    goal, patience = 1.001 * error(answers["peer"]), 2 * times["peer"]
    excess = error(answers["ours"]) / error(answers["peer"]) - 1
    yield Result(
        f"`NMF` by default, {name} (error {excess:+.2%})",
        "call",
        times["ours"],
        "scikit-learn",
        times["peer"],
        threaded=ours,
    )

    stopped = {
        "ours": lambda count: ours(1, max_iter=count, tol=0),
        "scikit-learn": lambda count: peers.sklearn_nmf(X, rank, max_iter=count, tol=0),
        "SPAMS": partial(peers.spams_nmf, X, rank),
    }
    counts = {
        side: _iterations_to(goal, lambda n, run=run: error(run(n)), patience)
        for side, run in stopped.items()
    }
    times, _ = race(
        {side: partial(stopped[side], count) for side, count in counts.items() if count}
    )
    peer = min(times.keys() - {"ours"}, key=times.__getitem__)
    yield Result(
        f"`NMF` to the same error, {name}",
        "call",
        times["ours"],
        peer,
        times[peer],
    )


def exact_factorisation(name: str, X: Array, rank: int) -> Result:
    """In float32, with every half-step exact, beside our default solver."""
    X = np.ascontiguousarray(X, np.float32)

    def error(solver: Literal["sweeps", "active-set"], threads: int) -> float:
        return nh.NMF(rank, solver=solver, n_jobs=threads).fit(X).reconstruction_err_

    times, errors = race(
        {"ours": partial(error, "active-set", 1), "default": partial(error, "sweeps", 1)}
    )
    excess = errors["ours"] / errors["default"] - 1
    return Result(
        f'`NMF(solver="active-set")`, {name} (error {excess:+.2%})',
        "call",
        times["ours"],
        "our default `NMF`",
        times["default"],
        threaded=partial(error, "active-set"),
    )


def _iterations_to(goal: float, error_after: Callable[[int], float], patience: float) -> int | None:
    """About the fewest iterations that reach `goal`, unless that takes longer than `patience`."""
    low, high = 0, 4
    while (begun := time.perf_counter()) and error_after(high) > goal:
        if time.perf_counter() - begun > patience:
            return None
        low, high = high, 2 * high
    while high - low > max(1, high // 10):
        middle = (low + high) // 2
        low, high = (middle, high) if error_after(middle) > goal else (low, middle)
    return high


def cone_sets(name: str, split: Split, model: Any) -> Result:
    """`predict` on one set at a time, against only the NMF of that set."""
    model.set_params(n_jobs=1).fit(split.X, split.y)
    sets = [frames.astype(np.float32) for frames in split.queries[::4]]
    times, _ = race(
        {
            "ours": lambda: [model.predict([frames]) for frames in sets],
            "peer": lambda: [peers.sklearn_nmf(frames, 7) for frames in sets],
        }
    )
    return Result(
        name,
        "set",
        times["ours"] / len(sets),
        "scikit-learn's NMF alone",
        times["peer"] / len(sets),
        None,
        lambda threads: model.set_params(n_jobs=threads).predict(split.queries),
    )


def cone_search(name: str, split: Split, model: Any) -> Result:
    """`predict` on a batch of sets, against the least of all `distances`."""
    model.set_params(n_jobs=1).fit(split.X, split.y)
    sets = split.queries
    times, answers = race(
        {"ours": lambda: model.predict(sets), "all": lambda: model.distances(sets).argmin(axis=1)}
    )
    np.testing.assert_array_equal(answers["ours"], model.classes_[answers["all"]])
    return Result(
        work=name,
        unit="set",
        ours=times["ours"] / len(sets),
        peer="our `distances`",
        theirs=times["all"] / len(sets),
        threaded=lambda threads: model.set_params(n_jobs=threads).predict(sets),
    )


def cone_pair(name: str, first: Array, second: Array, rank: int) -> Result:
    """`cone_angles` between the cones of two sets, against the angles of their spans."""
    A, B = nh.cone_generators([first, second], rank)
    times, _ = race(
        {"ours": lambda: nh.cone_angles(A, B), "spans": lambda: nh.canonical_angles(A, B)}
    )
    return Result(
        work=f"`cone_angles`, {name}",
        unit="pair",
        ours=times["ours"],
        peer="our `canonical_angles`",
        theirs=times["spans"],
    )


def flats(name: str, split: Split, model: Any) -> Result:
    """`distances` against the product of the queries with the classes' bases."""
    model.set_params(n_jobs=1).fit(split.X, split.y)
    bases = np.vstack([frame[1:] for frame in column(model.index_.store.segments, "frame")])
    times, _ = race(
        {"ours": lambda: model.distances(split.queries), "floor": _product(split.queries, bases.T)}
    )
    ours, floor = times["ours"] / len(split.queries), times["floor"] / len(split.queries)
    return Result(
        name,
        "query",
        ours,
        "its product in NumPy",
        floor,
        None,
        lambda threads: model.set_params(n_jobs=threads).distances(split.queries),
    )


def subspace_sets(name: str, split: Split, model: Any) -> Result:
    """`distances` against its products: each set's Gram matrix, its basis, and the cosines."""
    model.set_params(n_jobs=1).fit(split.X, split.y)
    shared = model.index_.shared
    maps = (
        [shared["projection"], shared["projected_bases"]]
        if shared
        else [column(model.index_.store.segments, "basis").values]
    )

    def products() -> Array:
        rows = np.vstack([(frames @ frames.T)[:7] @ frames for frames in split.queries])
        for matrix in maps:
            rows = rows @ matrix.T
        return rows

    times, _ = race({"ours": lambda: model.distances(split.queries), "floor": products})
    ours, floor = times["ours"] / len(split.queries), times["floor"] / len(split.queries)
    return Result(name, "set", ours, "its products in NumPy", floor)


def single_queries(name: str, split: Split) -> Result:
    """Hull `predict` as a service calls it, on fitted models."""
    models = {
        "ours": nh.NearestConvexHull(n_jobs=1),
        "peer": KNeighborsClassifier(1, algorithm="brute"),
    }
    queries = split.queries[:50, None]
    times, _ = race(
        {
            side: partial(lambda m: list(map(m.predict, queries)), m.fit(split.X, split.y))
            for side, m in models.items()
        }
    )
    return Result(
        f"Hull `predict`, one query a call, {name}",
        "call",
        times["ours"] / 50,
        "scikit-learn's 1-NN",
        times["peer"] / 50,
    )
