"""Train members side by side. Much of one member's work is in steps too small to share."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from orthogon._utils._runtime import core, get_num_threads
from orthogon.boosting._budget import Budget

_Result = TypeVar("_Result")


def side_by_side(
    jobs: Sequence[Callable[[Budget], _Result]], budget: Budget, most_at_once: int
) -> list[_Result]:
    """The results of the first jobs: of all of them, unless time runs short."""
    n_threads = get_num_threads()
    done = [0.0] * len(jobs)
    seconds = list[float]()
    n_workers = min(n_threads, len(jobs), most_at_once)

    def run(index: int) -> _Result | None:
        if index >= n_workers and budget.left < 0.7 * min(seconds, default=0):
            return None  # a member that is cut very short would do more harm than good
        core.swap_own_limit(math.ceil(n_threads / n_workers))
        own = Budget(budget.end, partial(done.__setitem__, index), budget.stop)
        result = jobs[index](own)
        seconds.append(time.monotonic() - own.start)
        done[index] = 1
        return result

    results = []
    with ThreadPoolExecutor(n_workers) as pool:
        try:
            for future in [pool.submit(run, index) for index in range(len(jobs))]:
                while wait([future], timeout=0.1).not_done:
                    budget.advance(sum(done) / len(done))
                if (result := future.result()) is None:
                    break
                results.append(result)
        except BaseException:  # such as Ctrl-C, which only this thread sees
            budget.stop.set()
            pool.shutdown(cancel_futures=True)
            raise
    return results
