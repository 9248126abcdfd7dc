import os

import joblib
import numpy as np
import pytest
import scipy.sparse
import threadpoolctl
from numpy.testing import assert_array_equal

import orthogon
from orthogon import Haar, HadamardChain, Kac, RBFSampler, _orthogon_core, fwht
from orthogon._utils import _runtime

X = np.random.default_rng(0).normal(size=(2003, 256)).astype(np.float32)
SPARSE = scipy.sparse.csr_array(X * (X > 2))
linux_only = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")


@pytest.mark.parametrize(
    "call",
    [
        lambda: fwht(X),
        lambda: HadamardChain(100, random_state=0).apply(X[:, :100]),
        lambda: Kac(256, random_state=0).apply(X),
        lambda: Haar(256, random_state=0).apply(X),
        lambda: RBFSampler(n_components=1001, random_state=0).fit_transform(X),
        lambda: RBFSampler(n_components=1001, random_state=0).fit_transform(X[:, :9]),
        lambda: RBFSampler(random_state=0).fit_transform(SPARSE),
    ],
)
def test_any_number_of_threads_gives_the_same_bytes(call, set_threads):
    set_threads(1)
    expected = call().tobytes()
    for count in (2, 3, 7):
        set_threads(count)
        assert call().tobytes() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [2**17, 2**18, 3 * 2**17])
def test_threads_that_share_one_row_give_the_same_bytes(length, dtype, set_threads):
    x = np.random.default_rng(0).normal(size=(2, length)).astype(dtype)
    chain = HadamardChain(length, random_state=0)
    for call in [chain.apply, chain.T.apply, *[fwht] * (length.bit_count() == 1)]:
        set_threads(1)
        expected = call(x)
        set_threads(3)
        assert_array_equal(call(x), expected)
        assert_array_equal(call(own := x.copy()[::-1], out=own), expected[::-1])


@linux_only
def test_threads_start_only_for_large_work_and_within_threadpoolctls_limit(run_python):
    code = """
import os, numpy as np, orthogon, threadpoolctl
orthogon.set_num_threads(4)
before = len(os.listdir("/proc/self/task"))
def started(rows):
    orthogon.fwht(np.ones((rows, 256)))
    return len(os.listdir("/proc/self/task")) - before
with threadpoolctl.threadpool_limits(1):
    print(started(4096), end=" ")
print(started(4), started(4096))
"""
    assert run_python(code) == "0 0 3"


def test_threadpoolctl_sees_and_restores_the_limit(set_threads):
    set_threads(5)
    with threadpoolctl.threadpool_limits(2, user_api="orthogon"):
        assert orthogon.get_num_threads() == 2
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "orthogon"]
    assert [pool["num_threads"] for pool in pools] == [5]


@linux_only
def test_default_threads_follow_affinity_and_omp_num_threads(run_python):
    show = "import orthogon; print(orthogon.get_num_threads())"
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert run_python(show, OMP_NUM_THREADS="") == str(joblib.cpu_count())
    assert run_python(show, OMP_NUM_THREADS="1,4") == "1"
    assert run_python(pin + show, OMP_NUM_THREADS="8") == "1"


@pytest.fixture
def quota_of_three(monkeypatch, set_threads):
    """As just after the import, in a container that has three of 64 CPUs."""
    set_threads(64)
    monkeypatch.setattr(_runtime, "_default_threads", lambda: 64)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    _runtime._quota_pending = True


@pytest.mark.usefixtures("quota_of_three")
@pytest.mark.parametrize(
    "call",
    [
        orthogon.get_num_threads,
        threadpoolctl.threadpool_info,
        lambda: fwht(X),
        lambda: orthogon.GaussianEnsemble(4, 4, method="iid").project(X[:, :4]),
    ],
)
def test_the_default_comes_down_to_a_quota_before_threads_start(call):
    call()
    assert _orthogon_core.thread_limit() == 3


@pytest.mark.usefixtures("quota_of_three")
def test_a_limit_that_is_set_outranks_the_quota():
    orthogon.set_num_threads(5)
    fwht(X)
    assert orthogon.get_num_threads() == 5


def test_a_bad_thread_count_is_named():
    with pytest.raises(ValueError, match="got 0"):
        orthogon.set_num_threads(0)


@pytest.mark.parametrize("name", _orthogon_core.runnable_instruction_sets)
def test_an_instruction_set_can_be_forced(run_python, name):
    config = run_python("import orthogon; orthogon.show_config()", ORTHOGON_ISA=name)
    assert f"instruction set  {name}\n" in config


def test_the_default_is_the_widest_that_the_processor_has(run_python):
    runnable = _orthogon_core.runnable_instruction_sets
    expected = next(name for name in ("avx512", "avx2", "baseline") if name in runnable)
    config = run_python("import orthogon; orthogon.show_config()", ORTHOGON_ISA="")
    assert f"instruction set  {expected}\n" in config


def test_an_instruction_set_that_cannot_run_is_refused_with_the_choices(run_python):
    message = run_python("import orthogon", check=False, ORTHOGON_ISA="mmx")
    assert "ORTHOGON_ISA=mmx cannot run here. Unset it, or choose from: baseline" in message
