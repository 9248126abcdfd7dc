"""Rows to train on, from any source: a sample in memory, and the rest in parts."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from orthogon._utils._dask_rows import DaskRows, check_same_order, is_dask, joined_values
from orthogon._utils._files import scratch_folder
from orthogon._utils._names import Naming, column_keys
from orthogon.data._batch import Batch, Reservoir
from orthogon.data._choice import Choice, choose_columns
from orthogon.data._columns import Kind
from orthogon.data._dask import sample_and_rest
from orthogon.data._frames import checked_shape
from orthogon.data._given import GivenTarget, check_groups, check_weights, keeping_gaps
from orthogon.data._listener import either
from orthogon.data._loader import Loader, weight_flaw
from orthogon.data._shards import Shards, StreamedShards
from orthogon.data._sources import as_table, values_of
from orthogon.data._table import Table
from orthogon.data._target import Classes, TargetColumn
from orthogon.data.files._opening import TableFile

# A sample has at most so many rows, and so many cells.
SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 2**25

# Past so many scores, one for each row and class, a frame's further rows wait on the disk.
_SCORES_IN_MEMORY = 2**26


class Request(NamedTuple):
    """The target, the weight and the group are each a column's name, or a value for each row."""

    target: Any
    weight: Any = None
    group: Any = None
    classify: bool | None = None  # None lets a file's target decide
    categorical: Any = None


class TrainingRows(NamedTuple):
    """Every batch has a positive weight, and a quantity or the index of a class for its target."""

    choice: Choice
    naming: Naming
    target: str
    classes: Classes | None
    sample: Batch  # in the table's order
    rest: Shards | None
    n_rows: int  # of the whole table
    least_target: float  # among all its rows, for a quantity


@contextmanager
def training_rows(X: Any, request: Request) -> Iterator[TrainingRows]:
    """One pass takes the sample. If there are more rows, a second reads them when they are used."""
    request = request._replace(target=keeping_gaps(request.target))
    if is_dask(X):
        yield _from_dask(X, request)
        return
    if not isinstance(X, TableFile):
        X = checked_shape(X)
    check_same_order(X, y=request.target, sample_weight=request.weight, groups=request.group)
    with as_table(X, "X") as table, ExitStack() as scratch:
        yield _from_table(X, table, request, scratch)


def _sample_size(width: int) -> int:
    return min(SAMPLE_ROWS, max(_SAMPLE_CELLS // max(width, 1), 1000))


def _choose(request: Request, table: Table) -> Choice:
    """A file's target is read by the rules for cells. A frame's is taken as NumPy has it."""
    target = table.find(request.target) if isinstance(request.target, str) else None
    weight = table.find(request.weight) if isinstance(request.weight, str) else None
    remedies = table.remedies
    if not table.is_file:
        remedies = remedies._replace(as_categories="name the column in `categorical`")
    categorical = _categorical_keys(request.categorical)
    if isinstance(request.group, str):
        categorical.append(request.group)
    choice = choose_columns(
        table,
        spare=[target, weight],
        target=target if table.is_file else None,
        categorical=categorical,
        remedies=remedies,
        reads_prose=True,
    )
    choice = choice.with_keys_as_categories().reviewed()
    table.find_all([column.name for column in choice.columns])  # a model finds them by name
    return choice


def _categorical_keys(given: Any) -> list[str | int]:
    if given is None:
        return []
    keys = [given] if isinstance(given, str | Integral) else list(given)
    if any(isinstance(key, bool | np.bool_) for key in keys):
        raise TypeError("categorical takes the names or places of columns, not a mask.")
    return [int(key) if isinstance(key, Integral) else str(key) for key in keys]


def _names(X: Any, table: Table, request: Request) -> tuple[Naming, str]:
    """What the columns are called, and the target."""
    target = table.find(request.target).name if isinstance(request.target, str) else "prediction"
    if table.is_array and not table.is_file:
        return Naming.POSITIONS, target
    all_strings = all(isinstance(key, str) for key in column_keys(X) or ())
    return Naming.STRINGS if all_strings else Naming.LABELS, target


def _from_dask(X: Any, request: Request) -> TrainingRows:
    weights = values_of(X, request.weight)
    if weights is not None and not is_dask(weights) and np.ndim(weights) == 0:
        check_weights(weights, 1)
        weights = None  # only their ratios matter
    groups = values_of(X, request.group)
    rows = DaskRows(X, y=values_of(X, request.target), sample_weight=weights, groups=groups)
    by_block = rows.compute_values()
    values = joined_values(by_block)
    n_rows = len(values["y"])
    target = GivenTarget(values["y"], n_rows, bool(request.classify))
    weights = check_weights(values.get("sample_weight"), n_rows)
    target.add(
        Batch(np.arange(n_rows), np.empty((n_rows, 0)), target=target.values, weight=weights)
    )
    size = _sample_size(rows.n_columns)
    choose = partial(_choose, request)
    choice, sample, rest = sample_and_rest(rows, by_block, size, choose, target.labels)
    least = 0.0 if request.classify else float(target.values[weights > 0].min())
    names = _names(X, choice.table, request)
    return TrainingRows(choice, *names, target.settle(), sample, rest, n_rows, least)


def _from_table(X: Any, table: Table, request: Request, scratch: ExitStack) -> TrainingRows:
    choice = _choose(request, table)
    loader, target = _labelled_loader(X, choice, request)
    reservoir = Reservoir(_sample_size(loader.schema.width))
    least = math.inf
    for batch in loader.batches():
        target.add(batch)
        weighted = batch.where(batch.weight > 0)
        reservoir.add(weighted)
        if weighted.n_rows and batch.target.dtype != object:
            least = min(least, float(weighted.target.min()))
    if not reservoir.n_added:
        raise ValueError("Every weight is zero. At least one must be non-zero.")
    classes = target.settle()
    loader.report_skipped()

    def with_numbers(batch: Batch) -> Batch:
        weights = batch.weight.astype(float)
        return batch._replace(target=target.numbers(batch), label=None, weight=weights)

    sample = with_numbers(reservoir.in_order())

    def others() -> Iterator[Batch]:
        for batch in loader.batches(None):
            yield with_numbers(batch.where((batch.weight > 0) & ~np.isin(batch.rows, sample.rows)))

    rest = None
    if n_others := reservoir.n_added - sample.n_rows:
        n_scores = n_others * (len(classes.labels) if classes else 1)
        on_disk = table.is_file or n_scores > _SCORES_IN_MEMORY
        folder = scratch.enter_context(scratch_folder()) if on_disk else None
        rest = StreamedShards(others, n_others, folder)
    names = _names(X, table, request)
    return TrainingRows(choice, *names, classes, sample, rest, choice.n_rows, least)


def _labelled_loader(
    X: Any, choice: Choice, request: Request
) -> tuple[Loader, TargetColumn | GivenTarget]:
    """Its batches have targets and weights, from a file's columns or from the caller."""
    # A file's rows of totals are no rows of it, here or in `predict`.
    n_rows = choice.n_rows if choice.table.is_file else choice.n_rows + choice.n_totals
    given: dict[str, Any] = {}
    roles: dict[str, Any] = {}
    flaws = []
    target: TargetColumn | GivenTarget
    if choice.target:
        target = _target_column(choice, request.classify)
        roles.update(target.roles)
    else:
        target = GivenTarget(values_of(X, request.target), n_rows, bool(request.classify))
        given["target"] = target.values
    if choice.table.is_file and isinstance(request.weight, str):
        column = choice.table.find(request.weight)
        roles["weight"] = column._replace(kind=Kind.NUMBER, aside="the weights")
        flaws.append(weight_flaw(column))
    else:
        given["weight"] = check_weights(values_of(X, request.weight), n_rows)
    if isinstance(request.group, str):
        roles["group"] = choice.table.find(request.group)
    elif request.group is not None:
        given["group"] = check_groups(request.group, n_rows)
    return choice.loader(flaws, given, **roles), target


def _target_column(choice: Choice, classify: bool | None) -> TargetColumn:
    assert choice.target is not None
    column = TargetColumn(choice, classify)
    if choice.target.n_missing and not choice.table.options.skip_bad_rows:
        raise ValueError(
            f"The target {column.name!r} is missing in {choice.target.n_missing:,} of "
            f"{choice.n_rows:,} rows. " + either("fill them in", choice.remedies.skip_rows)
        )
    return column
