"""Threads for NumPy work, which releases the GIL."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from typing import TypeVar

from threadpoolctl import threadpool_limits

from orthogon._utils._runtime import get_num_threads

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def thread_map(function: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """The results in order. The pool ends with the call, so none is inherited by a fork."""
    if (n_threads := min(get_num_threads(), len(tasks))) <= 1:
        return [function(task) for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, tasks))


class SharedSetting:
    """A setting of the whole process: the first thread in makes it, and the last undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[object]]) -> None:
        self.holders, self._make, self._lock, self._undo = 0, make, threading.Lock(), ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self.holders += 1  # first, so that whoever sees the setting changed also sees a holder
            if self.holders == 1:
                try:
                    self._undo.enter_context(self._make())
                except BaseException:
                    self.holders = 0
                    raise
        try:
            yield
        finally:
            with self._lock:
                if self.holders == 1:
                    self._undo.close()
                self.holders -= 1


def _limit_blas() -> AbstractContextManager[object]:
    import_module("scipy.linalg")  # whose BLAS can be limited only once it is loaded
    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits


# NumPy and SciPy each have a BLAS, whose idle threads spin against the other's and against ours.
one_blas_thread = SharedSetting(_limit_blas)
