"""Run experiments in parallel, and save each result to JSON so that a study can resume."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from orthogon._utils._files import replacing

Record: TypeAlias = dict[str, Any]


class Runs:
    """The saved results of a study, looked up by their settings.

    The file is a JSON list of {"settings", "result"}. Runs that are no longer planned stay in it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            runs = json.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else []
            self._runs = {_key(run["settings"]): run["result"] for run in runs}
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(
                f"{path} is not the record of a study ({error!r}). Move it, or change --output."
            ) from error

    def __contains__(self, settings: Record) -> bool:
        return _key(settings) in self._runs

    def __getitem__(self, settings: Record) -> Record:
        result: Record = self._runs[_key(settings)]
        return result

    def complete(
        self, run: Callable[..., Record], wanted: Sequence[Record], jobs: int
    ) -> Iterator[Record]:
        """Call `run(**settings)` for each missing run, and yield its settings once it is saved.

        Untimed runs go in parallel, on one thread each. A timed run has the setting "threads",
        which is not passed to `run`. It runs on that many threads, alone, after the untimed ones.
        """
        self._write()  # fail before any work if the folder is not writable
        missing = [settings for settings in wanted if settings not in self]
        untimed = [settings for settings in missing if "threads" not in settings]
        pool = Parallel(
            max(1, min(jobs, len(untimed))), return_as="generator_unordered", batch_size=1
        )
        parallel = pool(delayed(_call)(run, settings) for settings in untimed)
        timed = (_call(run, settings) for settings in missing if "threads" in settings)
        for settings, result in chain(parallel, timed):
            self._runs[_key(settings)] = result
            self._write()
            yield settings

    def _write(self) -> None:
        lines = [
            f'{{"settings": {key}, "result": {json.dumps(result)}}}'
            for key, result in sorted(self._runs.items())
        ]
        with replacing(self._path) as temporary:
            temporary.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def _key(settings: Record) -> str:
    return json.dumps(settings, sort_keys=True)


def _call(run: Callable[..., Record], settings: Record) -> tuple[Record, Record]:
    arguments = dict(settings)
    with threadpool_limits(arguments.pop("threads", 1)):
        return settings, run(**arguments)
