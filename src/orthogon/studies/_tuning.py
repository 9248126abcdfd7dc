"""A search for a model's settings on validation data, one setting at a time.

A search is a generator, which yields the settings of each run that it needs and is sent the
validation loss. So it can be replayed from saved runs, up to the first that is missing.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any, TypeAlias

from orthogon.studies._runs import Record

Search: TypeAlias = Generator[Record, float, Record]

# The values of a rate or a gain: 1e-7, 3e-7, 1e-6 and so on.
LADDER = tuple(float(f"{digit}e{power}") for power in range(-7, 2) for digit in (1, 3))


def validation(run: Record) -> float:
    return math.inf if run["validation"] is None else float(run["validation"])


def walk(best: Record, key: str, values: Sequence[Any] = LADDER) -> Search:
    """Move one setting along `values` until the loss stops falling, so past any edge of a grid."""
    if key not in best:
        return best
    start, least = values.index(best[key]), (yield best)
    for side in (values[:start][::-1], values[start + 1 :]):
        for value in side:
            if (loss := (yield best | {key: value})) >= least:
                break
            best, least = best | {key: value}, loss
        if best[key] != values[start]:
            break
    return best


def better(first: Record, second: Record) -> Search:
    return first if (yield first) <= (yield second) else second


def find(settings: Record, runs: Sequence[Record]) -> Record | None:
    return next((run for run in runs if settings.items() <= run.items()), None)


def replay(search: Search, runs: Sequence[Record]) -> tuple[Record, bool]:
    """Return the settings that the search chose and True, or those that it needs next and False."""
    try:
        settings = next(search)
        while run := find(settings, runs):
            settings = search.send(validation(run))
    except StopIteration as end:
        return end.value, True
    return settings, False
