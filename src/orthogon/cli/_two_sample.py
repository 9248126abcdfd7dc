"""`orthogon test`: whether the rows of two tables come from one distribution."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_PERMUTATIONS
from orthogon._utils._files import replacing
from orthogon._utils._names import abbreviate, fold_name
from orthogon.cli._options import (
    Exclude,
    File,
    Method,
    PlotOutput,
    Seed,
    Standardize,
    check_output,
    check_plot,
    parse_gamma,
    reads_tables,
)
from orthogon.cli._reading import choose_columns, console, report_skipped, stream
from orthogon.cli.tables import ArrayTable, Column, Kind, ReadOptions, Reservoir, Table, open_table

if TYPE_CHECKING:
    from orthogon.tabular._ridge_model import Encoding

_COLUMNS_NAMED = 3


@reads_tables
def two_sample_test(
    first: File,
    second: File,
    *,
    output: PlotOutput = Path("test.png"),
    level: Annotated[float, typer.Option(help="The p-value up to which they differ.")] = 0.05,
    permutations: Annotated[int, typer.Option(min=1, max=MAX_PERMUTATIONS)] = 999,
    n_components: Annotated[int, typer.Option(min=1, max=2**16, help="Random features.")] = 1024,
    gamma: Annotated[str, typer.Option(help="A number, 'median' or 'scale'.")] = "median",
    rows: Annotated[int, typer.Option(min=2, help="The most rows to sample from each.")] = 100_000,
    standardize: Standardize = None,
    method: Method = "auto",
    seed: Seed = 0,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Test whether the rows of two tables come from one distribution."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli._plot import plot_null_distribution
    from orthogon.distances._mmd import mmd_test

    check_plot(output)
    check_output(output, first, second)
    if not 1 / (1 + permutations) <= level < 1:
        raise ValueError(
            f"--level must be below 1, and no less than {1 / (1 + permutations):.3g}, the least "
            f"p-value of {permutations} permutations; got {level}. Change it or --permutations."
        )
    with replacing(output) as temporary:
        with open_table(first, reading) as a, open_table(second, reading) as b:
            if standardize is None:
                standardize = not (isinstance(a, ArrayTable) and isinstance(b, ArrayTable))
            encoding, X, Y = _read((a, b), exclude or [], rows, standardize)
        result = mmd_test(
            X,
            Y,
            n_permutations=permutations,
            gamma=parse_gamma(gamma),
            n_components=n_components,
            method=method,
            random_state=seed,
        )
        console.print(
            f"MMD² = {result.statistic:.3g} between {len(X):,} and {len(Y):,} rows, at gamma = "
            f"{result.gamma:.4g}; p = {result.pvalue:.3g} from {permutations:,} permutations."
        )
        if result.pvalue <= level:
            console.print(f"The tables differ, at the {100 * level:g}% level.")
            console.print(
                f"Means furthest apart, in standard deviations: {_shifts(encoding, X, Y)}."
            )
        else:
            console.print(f"No difference was found at the {100 * level:g}% level.")
        plot_null_distribution(result, f"{first.name} against {second.name}", temporary)
    console.print(f"Wrote {output}.")


def _read(
    tables: Sequence[Table], exclude: list[str], rows: int, standardize: bool
) -> tuple["Encoding", NDArray[Any], NDArray[Any]]:
    """A sample of each table, encoded in one way that is learnt from both."""
    from orthogon.cli._survey import Survey

    shared = _shared_columns(tables, exclude)
    survey, samples = Survey(tables[0], shared[0]), []
    for table, columns in zip(tables, shared, strict=True):
        reservoir = Reservoir(rows)
        by_kind = ([c for c in columns if c.kind is kind] for kind in (Kind.NUMBER, Kind.TEXT))
        for chunk in stream("Reading", table, *by_kind):
            survey.add(chunk)
            reservoir.add(chunk)
        report_skipped(table)
        if len(reservoir.sample.rows) < 2:
            raise ValueError(f"A test needs at least 2 rows of each table; {table.name} has 1.")
        samples.append(reservoir.sample)
    encoding = survey.encoding(standardize=standardize)
    X, Y = (encoding.encode(sample.numbers, sample.texts) for sample in samples)
    return encoding, X, Y


def _shared_columns(tables: Sequence[Table], exclude: list[str]) -> list[list[Column]]:
    """For each table, the columns that both have, in one order."""
    names = [{fold_name(column.name) for column in table.columns} for table in tables]
    tables[0].find_all([name for name in exclude if fold_name(name) not in names[1]])
    a, b = (
        choose_columns(table, [Kind.NUMBER, Kind.TEXT], [n for n in exclude if fold_name(n) in has])
        for table, has in zip(tables, names, strict=True)
    )
    both = {fold_name(column.name) for column in a} & {fold_name(column.name) for column in b}
    if not both or (len(a) != len(b) and all(isinstance(t, ArrayTable) for t in tables)):
        raise ValueError(
            f"The tables need the same columns. {tables[0].name} has "
            f"{abbreviate([c.name for c in a])}; {tables[1].name} has "
            f"{abbreviate([c.name for c in b])}."
        )
    if alone := [column.name for column in a + b if fold_name(column.name) not in both]:
        console.print(f"Left out, since only one table has them: {abbreviate(alone)}.")
    a = [column for column in a if fold_name(column.name) in both]
    b = tables[1].find_all([column.name for column in a])
    for one, other in zip(a, b, strict=True):
        if one.kind is not other.kind:
            raise ValueError(
                f"Column {one.name!r} holds {one.kind.value} in {tables[0].name} and "
                f"{other.kind.value} in {tables[1].name}. Pass it to --categorical or --exclude."
            )
    return [a, b]


def _shifts(encoding: "Encoding", X: NDArray[Any], Y: NDArray[Any]) -> str:
    """The encoded columns whose means move most from X to Y."""
    names = [repr(name) for name in encoding.numbers]
    names += [f"{n!r} = {value!r}" for n, values in encoding.categories.items() for value in values]
    spread = np.concatenate([X, Y]).std(axis=0, dtype=float)
    shifts = (Y.mean(axis=0, dtype=float) - X.mean(axis=0, dtype=float)) / np.where(
        spread > 0, spread, 1
    )
    largest = np.argsort(-abs(shifts), kind="stable")[:_COLUMNS_NAMED]
    return ", ".join(f"{names[i]} {shifts[i]:+.2f}" for i in largest)
