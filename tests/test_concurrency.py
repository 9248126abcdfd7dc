"""Python threads, pools of processes and Ctrl-C: right answers, and no hang."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from orthogon import HadamardChain, Kac, RBFSampler, SignHasher

pytestmark = pytest.mark.any_isa

X = np.random.default_rng(0).normal(size=(1003, 256)).astype(np.float32)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def jobs():
    """Calls on new objects, whose native forms are yet to be built."""
    chain, sampler = (
        HadamardChain(256, random_state=0),
        RBFSampler(n_components=600, random_state=0),
    )
    sampler.fit(X)
    return [
        (chain.apply, X),
        (chain.apply, X.astype(float)),
        (Kac(256, random_state=0).T.apply, X),
        (sampler.transform, X),
        (sampler.transform, scipy.sparse.csr_array(X * (X > 2))),
        (SignHasher(random_state=0).fit(X).transform, X),
    ]


def check(results):
    for result, (call, x) in zip(results, jobs(), strict=True):
        assert_array_equal(result, call(x))


def test_many_threads_can_share_an_object_from_its_first_call(set_threads):
    set_threads(3)
    shared, together = jobs(), threading.Barrier(12)

    def work(_):
        return [call(x) for call, x in shared if together.wait(60) is not None]

    with ThreadPoolExecutor(12) as pool:
        for results in pool.map(work, range(12)):
            check(results)


@pytest.mark.processes
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("start", [pytest.param("fork", marks=linux_only), "spawn"])
def test_a_pool_of_processes_after_a_threaded_call(start, set_threads):
    set_threads(3)
    HadamardChain(256).apply(X)
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        check([future.result(100) for future in [pool.submit(*job) for job in jobs()]])


@pytest.mark.parametrize(
    "backend", [pytest.param("loky", marks=pytest.mark.processes), "threading"]
)
def test_joblib_with_its_read_only_maps(backend):
    pool = joblib.Parallel(2, backend=backend, max_nbytes=100, timeout=100)
    check(pool(joblib.delayed(call)(x) for call, x in jobs()))


@linux_only
@pytest.mark.processes
def test_a_child_forked_during_a_threaded_call_has_its_own_threads(run_python):
    code = """
import os, signal, threading, numpy as np, orthogon
orthogon.set_num_threads(3)
x = np.random.default_rng(0).normal(size=(4096, 256))
expected, done = orthogon.fwht(x), threading.Event()
def keep_busy():
    while not done.is_set():
        orthogon.fwht(x)
threading.Thread(target=keep_busy).start()
statuses = set()
for _ in range(20):
    if os.fork() == 0:
        signal.alarm(20)
        same = np.array_equal(orthogon.fwht(x), expected)
        os._exit(not (same and len(os.listdir("/proc/self/task")) == 3))
    statuses.add(os.wait()[1])
done.set()
print(*statuses)
"""
    assert run_python(code) == "0"


@linux_only
@pytest.mark.processes
def test_a_child_inherits_no_lock_or_limit_from_another_threads_add(run_python):
    """The thread is held within `add`, the limit on BLAS, and a cached property, in turn."""
    code = """
import os, signal, threading, numpy as np, orthogon
from threadpoolctl import threadpool_info
from orthogon.search import _basis, _fitting
X = np.random.default_rng(0).normal(size=(2000, 8))
orthogon.VectorIndex().add(X)
def blas():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
before = blas()
for module, name in [(_fitting, "_spectrum"), (_basis, "MatrixDirections")]:
    index, inside, go = orthogon.VectorIndex(), threading.Event(), threading.Event()
    real = getattr(module, name)
    def held(*arguments):
        setattr(module, name, real)
        inside.set()
        go.wait()
        return real(*arguments)
    setattr(module, name, held)
    (thread := threading.Thread(target=index.add, args=[X])).start()
    inside.wait()
    if os.fork() == 0:
        signal.alarm(20)
        index.add(X[:50])
        os._exit(not (index.remove(3) == 1 and len(index) == 49 and blas() == before))
    status = os.wait()[1]
    go.set()
    thread.join()
    print(status, len(index))
"""
    assert run_python(code, OPENBLAS_NUM_THREADS="2").split() == ["0", "2000"] * 2


def test_python_can_end_while_daemon_threads_are_in_a_call(run_python):
    code = """
import threading, time, numpy as np, orthogon
x = np.ones((256, 1024))
def keep_busy():
    while True:
        orthogon.fwht(x)
for _ in range(3):
    threading.Thread(target=keep_busy, daemon=True).start()
time.sleep(0.2)
print("done")
"""
    assert run_python(code) == "done"


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_call_that_would_take_hours_and_spoils_nothing(run_python, threads):
    code = f"""
import os, signal, threading, numpy as np, orthogon
signal.signal(signal.SIGINT, signal.default_int_handler)
orthogon.set_num_threads({threads})
slow = orthogon.Kac(2, n_steps=2**20)
x = np.ones((2**23, 2), np.float32)
wide = orthogon.GaussianEnsemble(2**20, 2, method="hadamard")
rows = np.broadcast_to(np.ones(2**20, np.float32), (2**23, 2**20))
for call, x in [(slow.apply, x), (slow.apply, x * 1j), (wide.project, rows)]:
    expected = call(x[:4])
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        call(x)
    except KeyboardInterrupt:
        print(np.array_equal(call(x[:4]), expected))
"""
    assert run_python(code).split() == ["True"] * 3
