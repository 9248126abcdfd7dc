"""Threads for NumPy work, which releases the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from orthogon._utils._runtime import get_num_threads

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def thread_map(function: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """The results in order. The pool ends with the call, so none is inherited by a fork."""
    if (n_threads := min(get_num_threads(), len(tasks))) <= 1:
        return [function(task) for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, tasks))
