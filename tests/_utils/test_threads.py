import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from threadpoolctl import (
    OpenBLASController,
    threadpool_info,
    threadpool_limits,
)

from orthogon._utils._threads import one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_that_overlap_leave_blas_as_they_found_it():
    with one_blas_thread():  # which loads SciPy's
        pass
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before != {1}


def overlap(look):
    """Two live threads enter and leave in one order. Return what they see before and after."""
    first, second = one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        before = [pool.submit(look).result() for pool in (a, b)]
        a.submit(first.__enter__).result()
        b.submit(second.__enter__).result()
        a.submit(first.__exit__, None, None, None).result()
        assert b.submit(look).result() == {1}
        b.submit(second.__exit__, None, None, None).result()
        return before, [pool.submit(look).result() for pool in (a, b)]


def test_so_do_fits_that_overlap_on_a_pool_of_threads():
    with one_blas_thread():
        pass
    limits = threadpool_limits(2, "blas")
    OpenBLASController.clear_controlling_thread()  # as in a process that never set a limit
    with limits:
        before, after = overlap(blas_threads)
    assert before == after
    assert 2 in before[0]


def test_a_limit_that_holds_for_one_thread_is_lifted_by_that_thread(monkeypatch):
    class Mkl(threading.local):
        internal_api, num_threads = "mkl", 4

        def set_num_threads(self, count):
            self.num_threads = count

    found = SimpleNamespace(lib_controllers=[mkl := Mkl()])
    monkeypatch.setattr("orthogon._utils._threads._blas_libraries", lambda _: found.lib_controllers)
    assert overlap(lambda: {mkl.num_threads}) == ([{4}, {4}], [{4}, {4}])
