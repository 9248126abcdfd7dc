"""Threads for NumPy work, which releases the GIL."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

from orthogon._utils._locks import ProcessSetting, SharedSetting
from orthogon._utils._runtime import get_num_threads

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def thread_map(function: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """The results in order. The pool ends with the call, so none is inherited by a fork."""
    if (n_threads := min(get_num_threads(), len(tasks))) <= 1:
        return [function(task) for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, tasks))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each have a BLAS, whose idle threads spin against the other's and ours."""
    import_module("scipy.linalg")  # whose BLAS can be limited only once it is loaded
    with _limit_for_the_process(), _this_thread.limit():
        yield


@contextmanager
def _limit_blas(*, per_thread: bool) -> Iterator[None]:
    """Limit those libraries whose count is each thread's own, or else those that have one count."""
    libraries = _blas_libraries(len(sys.modules))
    counts = {own: own.num_threads for own in libraries if _is_per_thread(own) == per_thread}
    try:
        for library in counts:
            _set_threads(library, 1)
        yield
    finally:
        for library, count in counts.items():
            if library.num_threads == 1:  # or the user has set another meanwhile
                _set_threads(library, count)


@lru_cache(maxsize=1)
def _blas_libraries(n_modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only after an import, which may load one."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _is_per_thread(library: Any) -> bool:
    return bool(
        library.internal_api == "mkl"
        or (library.internal_api == "openblas" and library.threading_layer == "openmp")
    )


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # threadpoolctl would now ignore every other thread, such as the one that ends the last fit.
    OpenBLASController.clear_controlling_thread()


class _ThreadsOwn(threading.local):
    def __init__(self) -> None:
        self.limit = SharedSetting(partial(_limit_blas, per_thread=True))


_this_thread = _ThreadsOwn()
_limit_for_the_process = ProcessSetting(partial(_limit_blas, per_thread=False))
