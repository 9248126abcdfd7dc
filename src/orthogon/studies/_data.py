"""Data sets, as studies take them."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.studies._runs import Record


@dataclass
class Data:
    name: str
    X: NDArray[np.float64]
    y: NDArray[np.intp] | None  # classes, numbered from 0

    @cached_property
    def settings(self) -> Record:
        """What a run's settings say of it, so that a kept run is never taken for other data's."""
        digest = hashlib.sha256(self.X.tobytes())
        digest.update(b"" if self.y is None else self.y.tobytes())
        return {"data": self.name, "sha256": digest.hexdigest()[:12]}

    def sample(self, n_rows: int) -> NDArray[np.float64]:
        """The same rows for every seed, in random order."""
        return self.X[np.random.default_rng(0).permutation(len(self.X))[:n_rows]]


def with_data(run: Callable[..., Record], sets: Mapping[str, object], /, **settings: Any) -> Record:
    """Call `run` with the data that its settings name."""
    if settings.pop("sha256", None):
        settings["data"] = sets[settings["data"]]
    return run(**settings)
