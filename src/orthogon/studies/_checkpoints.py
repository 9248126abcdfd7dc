"""Checkpoints, from which an interrupted training run resumes."""

import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from orthogon._utils._files import replacing
from orthogon.studies._runs import Record

_SECONDS_BETWEEN = 20


def with_checkpoint(run: Callable[..., Record], folder: Path, /, **settings: Any) -> Record:
    """Call `run` with a `checkpoint` path derived from its settings, then delete that file."""
    name = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
    result = run(checkpoint=(path := folder / f"checkpoint-{name}.pt"), **settings)
    path.unlink(missing_ok=True)
    return result


class TrainingState:
    """The history of a run, saved periodically with the state of its modules and optimisers.

    If the checkpoint file exists, the history and the `parts` are restored from it.
    """

    def __init__(self, path: Path, *parts: Any) -> None:
        self._path, self._parts, self._saved = path, parts, time.monotonic()
        self.history: list[Any] = []
        if path.exists():
            try:
                self.history, states = torch.load(path, weights_only=True)
                for part, state in zip(parts, states, strict=True):
                    part.load_state_dict(state)
            except Exception as error:  # a damaged file can raise an error of any type
                raise ValueError(
                    f"{path} cannot be read. Delete it, and its run will start again."
                ) from error

    def append(self, entry: Any) -> None:
        self.history.append(entry)
        if time.monotonic() - self._saved >= _SECONDS_BETWEEN:
            with replacing(self._path) as temporary, temporary.open("wb") as file:
                torch.save((self.history, [part.state_dict() for part in self._parts]), file)
            self._saved = time.monotonic()
