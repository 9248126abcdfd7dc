"""The data sets that are passed to studies."""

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
        """The name and hash that identify the data, so that no run is reused for other data."""
        digest = hashlib.sha256(self.X.tobytes())
        digest.update(b"" if self.y is None else self.y.tobytes())
        return {"data": self.name, "sha256": digest.hexdigest()[:12]}

    def sample(self, n_rows: int) -> NDArray[np.float64]:
        """Return a random sample of the rows, which is the same on every call."""
        return self.X[np.random.default_rng(0).permutation(len(self.X))[:n_rows]]


def with_data(run: Callable[..., Record], sets: Mapping[str, object], /, **settings: Any) -> Record:
    """Call `run` with the name of the data set in its settings replaced by the data itself."""
    if settings.pop("sha256", None):
        settings["data"] = sets[settings["data"]]
    return run(**settings)
