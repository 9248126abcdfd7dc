"""What the comparisons of searches share: intervals, and a record of the peers' slow runs."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BUILD = Path(__file__).parents[1] / "build"


class PeerRuns:
    """Results are kept in build/, for each version of the peer. Delete the file to run it again."""

    def __init__(self, name: str, package: str) -> None:
        BUILD.mkdir(exist_ok=True)
        self._path = BUILD / f"{name}-{package}-{version(package)}.jsonl"
        self._path.touch()
        self._results = dict(map(json.loads, self._path.read_text().splitlines()))

    def get(self, key: str, run: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if key not in self._results:
            self._results[key] = run().tolist()
            with self._path.open("a") as file:
                print(json.dumps([key, self._results[key]]), file=file)
        return np.array(self._results[key])


def with_interval(values: NDArray[Any], form: Callable[[Any], str]) -> str:
    """The mean, with a 95% bootstrap interval."""
    means = np.random.RandomState(0).choice(values, (10_000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{form(values.mean())} ({form(low)} to {form(high)})"
