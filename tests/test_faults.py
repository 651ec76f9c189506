"""Interrupts, forks, threads and memory."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import nearhull
from nearhull import NearestConvexHull, NearestPolyhedralRegion
from nearhull.support.job import ACTIVE_SET, core_call
from support import (
    calling,
    cap_memory,
    chosen,
    data_for,
    memory_in_use,
    on_linux,
    python,
    sets,
    vectors,
)

# Far above the half second that is promised, and far below what the calls would take.
INTERRUPT_SECONDS = 3


def assert_interrupted(call):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer, start = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]), time.perf_counter()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert time.perf_counter() - start < INTERRUPT_SECONDS


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_long_prediction(model, n_jobs):
    X, y, queries, _ = data_for(model, classes=20, each=6, queries=1, features=100)
    expected = model.set_params(n_jobs=n_jobs).fit(X, y).distances(queries)
    if isinstance(X, list):
        many = [np.vstack(queries)] * 3_000
    else:
        many = np.broadcast_to(queries[0], (10**7, 100))
    assert_interrupted(lambda: model.predict(many))
    np.testing.assert_array_equal(model.distances(queries), expected)


LONG_SOLVES = {
    "nnls": lambda X: nearhull.nnls(X[:1500].T, X[1500:].T),
    "project_cone": lambda X: nearhull.project_cone(X[:1500], X[1500:]),
    "project_hull": lambda X: nearhull.project_hull(X[:1500], X[1500:] / 100),
    "separator": lambda X: nearhull.polyhedral_separator(X[1:], X[0] / 8),
    "cone_angles": lambda X: nearhull.cone_angles(X[:300], X[300:600]),
    "NMF": lambda X: nearhull.NMF(200, tol=0).fit(np.abs(X)),
    "cone_generators": lambda X: nearhull.cone_generators([X], 200, tol=0),
}


@pytest.mark.parametrize("name", LONG_SOLVES)
def test_ctrl_c_ends_a_long_solve(name, rng):
    X = rng.normal(size=(3000, 1000))
    assert_interrupted(lambda: LONG_SOLVES[name](X))


def test_ctrl_c_during_fit_leaves_the_model(rng):
    X, y, queries, _ = sets()
    model = nearhull.MutualConvexCone(100).fit(X, y)
    expected, large = model.distances(queries), rng.random((2, 2000, 1000))
    assert_interrupted(lambda: model.fit(large, [0, 1]))
    np.testing.assert_array_equal(model.distances(queries), expected)


def predict_after_a_fork():
    X, y, queries, _ = vectors(each=100, queries=100, features=200)
    kinds = (NearestConvexHull, NearestPolyhedralRegion, nearhull.NearestSubspace)
    models = [kind(n_jobs=2).fit(X, y) for kind in kinds]
    expected = [model.predict(queries) for model in models]

    def check():
        for model, labels in zip(models, expected, strict=True):
            np.testing.assert_array_equal(model.predict(queries), labels)
            np.testing.assert_array_equal(model.fit(X, y).predict(queries), labels)

    # Another thread is inside a call as the process forks.
    with ThreadPoolExecutor(1) as executor:
        busy = executor.submit(check)
        child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
        child.start()
        child.join(60)
        busy.result()
    assert child.exitcode == 0


@on_linux
def test_a_forked_child_predicts_after_its_parent_used_threads():
    python(*calling(predict_after_a_fork))


def predict_in_joblib_workers():
    def work(model):
        return model.distances(queries), core_call(ACTIVE_SET, None).threads

    os.environ.pop("OMP_NUM_THREADS", None)
    X, y, queries, _ = vectors(each=100, queries=50, features=200)
    model = NearestConvexHull().fit(X, y)
    for distances, threads in Parallel(2)(delayed(work)(model) for _ in range(4)):
        np.testing.assert_array_equal(distances, model.distances(queries))
        assert threads <= max(cpu_count() // 2, 1)


def test_joblib_workers_share_the_cores():
    python(*calling(predict_in_joblib_workers))


def test_a_call_gives_blas_its_threads_back():
    X, y, queries, _ = vectors()
    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        model = nearhull.NearestSubspace().fit(X, y)
        with ThreadPoolExecutor(4) as executor:
            list(executor.map(model.predict, [queries] * 40))
        with pytest.raises(ValueError, match="NaN"):
            model.predict(queries * np.nan)
        assert threadpool_info() == before


def test_eight_threads_predict_while_a_class_comes_and_goes(model, data):
    X, y, queries, _ = data
    whole = clone(model).fit(X, y)
    model.fit(chosen(X, y > 0), y[y > 0])
    states = [(each.distances(queries), each.predict(queries)) for each in (model, whole)]
    started = threading.Barrier(9)

    def read():
        started.wait()
        for _ in range(4):
            distances, labels = model.distances(queries), model.predict(queries)
            assert any(np.array_equal(distances, state[0]) for state in states)
            assert any(np.array_equal(labels, state[1]) for state in states)

    with ThreadPoolExecutor(8) as executor:
        readers = [executor.submit(read) for _ in range(8)]
        started.wait()
        while not all(reader.done() for reader in readers):
            model.enroll(chosen(X, y == 0), y[y == 0]).forget(0)
        for reader in readers:
            reader.result()


def test_no_enrolment_from_eight_threads_is_lost():
    X, y, queries, _ = vectors(classes=64)
    model = NearestConvexHull()
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(lambda label: model.enroll(X[y == label], y[y == label]), range(64)))
    expected = NearestConvexHull().fit(X, y).distances(queries)
    np.testing.assert_array_equal(model.distances(queries), expected)


def test_highs_serves_sixteen_threads_at_once(rng):
    def solve(rows):
        return nearhull.polyhedral_separator(rows[1:], rows[0], extended=True).distance

    problems = rng.normal(size=(800, 20, 10))
    with ThreadPoolExecutor(16) as executor:
        assert list(executor.map(solve, problems)) == list(map(solve, problems))


def print_memory_growth():
    (X, y, queries, _), tracks = vectors(2, 6, 1, features=8), sets(2, 1, 1, (3, 4), features=8)
    hull, cones = NearestConvexHull().fit(X, y), nearhull.MutualConvexCone(2, 2).fit(*tracks[:2])
    calls = [
        *[lambda: nearhull.nnls(X.T, queries[0])] * 68,
        *[lambda: hull.predict(queries)] * 20,
        *[lambda: nearhull.polyhedral_separator(X, queries[0])] * 5,
        *[lambda: cones.predict(tracks.queries)] * 5,
        lambda: nearhull.project_cone(X, queries),
        lambda: hull.enroll(queries, [5, 5]).forget(5),
    ]
    sizes = []
    for rounds in (50, 1_000):
        for call in calls * rounds:
            call()
        sizes.append(memory_in_use().resident)
    print(sizes[1] - sizes[0])


@on_linux
def test_memory_stays_flat_over_100_000_calls():
    assert int(python(*calling(print_memory_growth))) < 2 << 20


def ask_for_too_much():
    rng = np.random.default_rng(0)
    X, y, queries, truth = vectors()
    tall, wide = rng.random((200_000, 3)), np.ones((1, 10**6))
    many = nearhull.NearestHypersphere().fit(tall[:5_000], np.arange(5_000))
    calls = {
        "solutions": lambda: nearhull.nnls(wide, wide),
        "components": lambda: nearhull.NMF(10**9).fit(X),
        "components beyond any address": lambda: nearhull.NMF(2**62).fit(X),
        "components beyond any integer": lambda: nearhull.NMF(10**30).fit(X),
        "weights": lambda: nearhull.NMF(50_000).fit(tall),
        "angles": lambda: nearhull.cone_angles(tall, tall),
        "distances": lambda: many.distances(tall),
        "samples": lambda: NearestConvexHull().fit(np.broadcast_to(wide, (400, 10**6)), [0] * 400),
        "threads": lambda: NearestConvexHull(n_jobs=500).fit(tall, tall[:, 0] > 0.5).predict(tall),
    }
    cap_memory(1 << 30)
    outcomes = {}
    for name, call in calls.items():
        print(name, flush=True)
        try:
            outcomes[name] = call()
        except (MemoryError, ValueError):
            continue
        except Exception as error:
            outcomes[name] = error
    assert not outcomes, outcomes
    assert NearestConvexHull().fit(X, y).score(queries, truth) == 1


@on_linux
def test_impossible_allocations_raise_and_do_not_abort():
    python(*calling(ask_for_too_much), timeout=60)
