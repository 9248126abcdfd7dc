"""Train a table model on a table that holds its own target, as `orthogon train` does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._files import scratch_folder
from orthogon.tables._choice import Choice
from orthogon.tables._columns import LEVELS, Column, Kind
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Table, either
from orthogon.tables._target import Target
from orthogon.tabular._bare import BareClassifier, BareRegressor, BareTableModel
from orthogon.tabular._fitting import fit_rows, start_budget
from orthogon.tabular._sources import beyond, in_order, labelled, new_reservoir
from orthogon.tabular.boosting._training import Fitted


def train_on_table(
    choice: Choice,
    weight: Column | None,
    classify: bool | None,
    say: Callable[[str], object],
    progress: Callable[[str], AbstractContextManager[Callable[[float], object]]],
    **parameters: Any,
) -> tuple[BareTableModel, Fitted]:
    """One pass takes a sample. If there are more rows, a second writes them to temporary files."""
    assert choice.target is not None
    table, profile = choice.table, choice.target
    start_budget(BareRegressor(**parameters), lambda done: None)  # which checks the parameters
    target = Target(table, profile.column, classify)
    if profile.n_missing and not table.skip_bad_rows:
        raise ValueError(
            f"The target {target.name!r} is missing in {profile.n_missing:,} of {table.n_rows:,} "
            "rows. " + either("fill them in", table.remedies.skip_rows)
        )
    # The weight comes first among the numbers, and the target last.
    weights = [weight._replace(kind=Kind.NUMBER, aside="the weights")] if weight else []
    width = sum(c.length for c in choice.columns if c.kind not in LEVELS)

    def weights_of(chunk: Chunk) -> NDArray[Any]:
        return chunk.numbers[:, 0] if weight else np.ones(len(chunk.rows))

    def chunks() -> Iterator[Chunk]:
        for chunk in read(table, [*weights, *choice.columns, target.column], target.copied):
            usable = target.present(chunk)
            if weight:
                usable = _with_sound_weights(table, weight, usable)
            table.n_skipped += len(chunk.rows) - len(usable.rows)
            if len(usable.rows):
                yield usable

    reservoir, n_rows = new_reservoir(choice.columns), 0
    for chunk in chunks():
        target.add(chunk)
        if len((chunk := chunk.take(weights_of(chunk) > 0)).rows):
            reservoir.add(chunk)
            n_rows += len(chunk.rows)
    if n_rows == 0:
        raise ValueError("Every weight is zero. At least one must be non-zero.")
    classes = target.classes()
    for remark in [*target.remarks, target.describe(classes)]:
        say(remark)

    def as_labelled(chunk: Chunk) -> Chunk:
        chunk = chunk.take(weights_of(chunk) > 0)
        values = target.values(chunk, classes is not None)
        inputs = chunk._replace(
            numbers=chunk.numbers[:, len(weights) : len(weights) + width],
            texts=chunk.texts[: sum(c.kind in LEVELS for c in choice.columns)],
        )
        return labelled(
            inputs, values if classes is None else classes.searchsorted(values), weights_of(chunk)
        )

    model: BareTableModel = BareRegressor(**parameters)
    if classes is not None:
        model = BareClassifier(**parameters)
        model.classes_ = classes
    sample = as_labelled(in_order(reservoir))
    with scratch_folder() as folder, progress("Training") as report:
        table.track = lambda label, items, total, size: items  # a terminal has one bar at a time
        rest = beyond(sample, lambda: map(as_labelled, chunks()), n_rows, folder)
        budget = start_budget(model, report)
        return model, fit_rows(model, choice, sample, rest, budget, target=target.name)


def _with_sound_weights(table: Table, weight: Column, chunk: Chunk) -> Chunk:
    sound = chunk.numbers[:, 0] >= 0
    if sound.all():
        return chunk
    if table.skip_bad_rows:
        return chunk.take(sound)
    raise ValueError(
        f"{table.name}, {table.locate(int(chunk.rows[~sound][0]))}, column {weight.name!r} is "
        "missing or negative. A weight must be a number from 0 up. "
        + either("correct it", table.remedies.skip_rows)
    )
