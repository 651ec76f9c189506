"""BLAS's threads, threads that outlive the main one, and models sent by other processes."""

import pickle
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import nearhull
from nearhull.support import blas
from nearhull.support.job import Job
from support import calling, python, vectors


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def overlap_two_calls(probe):
    """What `probe` gives in the second of two calls once the first has ended, and then after."""
    steps = [threading.Event() for _ in range(3)]
    found = []

    def first():
        with Job(1):
            steps[0].set()
            steps[1].wait()
        steps[2].set()
        # A thread that has ended no longer counts as the owner of the limit.
        second_thread.join()

    def second():
        steps[0].wait()
        with Job(1):
            steps[1].set()
            steps[2].wait()
            found.append(probe())
        found.append(probe())

    first_thread, second_thread = threading.Thread(target=first), threading.Thread(target=second)
    second_thread.start()
    first_thread.start()
    first_thread.join()
    return found


def print_threads_around_overlapping_calls():
    # A thread that ends leaves the limit with no owner, as it is when a program starts.
    setter = threading.Thread(target=threadpool_limits, args=(2, "blas"))
    setter.start()
    setter.join()
    print(*overlap_two_calls(blas_threads), blas_threads())


def test_overlapping_calls_leave_blas_as_they_found_it():
    assert python(*calling(print_threads_around_overlapping_calls)) == "{1} {2} {2}\n"


def test_a_call_is_limited_while_another_thread_holds_a_limit_of_its_own():
    with threadpool_limits(2, user_api="blas"):
        assert overlap_two_calls(blas_threads) == [{1}, {2}]


class PerThreadBlas(threading.local):
    """Stands in for MKL, in which each thread has its own limit."""

    internal_api = "mkl"
    threads = 8

    def get_num_threads(self):
        return self.threads

    def set_num_threads(self, count):
        self.threads = count


def test_a_limit_of_one_thread_is_set_in_every_caller_and_worker(monkeypatch):
    library = PerThreadBlas()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    assert overlap_two_calls(library.get_num_threads) == [1, 8]
    with Job(2) as job:
        assert job.map(lambda _: library.get_num_threads(), range(4), work=np.inf) == [1] * 4
    assert library.get_num_threads() == 8


def predict_after_the_main_thread():
    X, y, queries, truth = vectors(each=100, queries=500, features=2000)

    def work():
        threading.main_thread().join()
        print(nearhull.NearestSubspace(n_jobs=2).fit(X, y).score(queries, truth))

    threading.Thread(target=work).start()


def test_a_thread_that_outlives_the_main_one_can_make_a_large_call():
    assert python(*calling(predict_after_the_main_thread)) == "1.0\n"


@pytest.mark.parametrize("wrap", [lambda model: model, lambda m: nearhull.RejectUnknown(m, 0.2)])
def test_a_model_unpickled_from_unaligned_buffers(model, data, wrap):
    model, buffers = wrap(model).fit(data.X, data.y), []
    pickled = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
    copy = pickle.loads(pickled, buffers=shifted)
    np.testing.assert_array_equal(copy.distances(data.queries), model.distances(data.queries))
    assert copy.explain(data.queries)[0].label == model.explain(data.queries)[0].label
