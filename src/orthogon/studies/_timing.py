"""Timing for the studies, `orthogon compare` and the benchmarks."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Call: TypeAlias = Callable[[], object]
Clock: TypeAlias = Callable[[], float]

# The wait for idle threads is limited, because some threads never stop spinning.
_MOST_PAUSES, _PAUSE_SECONDS = 30, 0.01


def settle(min_seconds: float = 0) -> None:
    """Sleep for `min_seconds`, and then until the other threads of this process are idle.

    OpenBLAS and OpenMP threads spin for up to about 0.1 s after a call, on the cores that the next
    call needs.
    """
    time.sleep(min_seconds)
    for _ in range(_MOST_PAUSES):
        if time_call(partial(time.sleep, _PAUSE_SECONDS), time.process_time) < _PAUSE_SECONDS / 10:
            return


def time_call(call: Call, clock: Clock = time.perf_counter) -> float:
    """Return the seconds that one call takes, including the time to free its result."""
    start = clock()
    call()
    return clock() - start


def result_and_time(call: Callable[[], T], clock: Clock = time.perf_counter) -> tuple[T, float]:
    """Return the result of one call, and the seconds that it takes."""
    start = clock()
    result = call()
    return result, clock() - start


def median_time(
    call: Call, min_calls: int = 1, min_seconds: float = 0, clock: Clock = time.perf_counter
) -> float:
    """Repeat a call until both minimums are reached, and return its median time in seconds."""
    seconds: list[float] = []
    deadline = clock() + min_seconds
    while len(seconds) < min_calls or clock() < deadline:
        seconds.append(time_call(call, clock))
    return statistics.median(seconds)


def interleave(
    turns: Mapping[str, Callable[[int], T]], rounds: int, settle_seconds: float = 0
) -> dict[str, list[T]]:
    """Call each function once per round with the round's index, and collect its results.

    Taking turns spreads any drift in the machine's speed evenly over the contenders. Each turn
    starts after `settle(settle_seconds)`.
    """
    results: dict[str, list[T]] = {name: [] for name in turns}
    for index in range(rounds):
        for name, turn in turns.items():
            settle(settle_seconds)
            results[name].append(turn(index))
    return results


def compare_times(
    calls: Mapping[str, Call], rounds: int, turn_seconds: float = 0, settle_seconds: float = 0
) -> dict[str, float]:
    """Return the seconds per call of each contender, as the median over interleaved rounds.

    A turn starts with an untimed call, which wakes the contender's threads. Its time is the median
    of the calls that follow: at least one, and as many as start within `turn_seconds`.
    """

    def turn(call: Call, _round: int) -> float:
        call()
        return median_time(call, min_seconds=turn_seconds)

    turns = {name: partial(turn, call) for name, call in calls.items()}
    seconds = interleave(turns, rounds, settle_seconds)
    return {name: statistics.median(values) for name, values in seconds.items()}
