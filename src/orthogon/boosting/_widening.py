"""How much wider an interval must be for a row that is unlike the training rows.

A row's half-width is √(usual² + extra²). An extra is calibrated on held-out rows that were made to
differ in the same way, and is stored for each of `COVERAGES`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._budget import Budget
from orthogon.boosting._rows import Encoded, Examples
from orthogon.boosting._variables import NEW_TEXT
from orthogon.data._batch import Batch

if TYPE_CHECKING:
    from orthogon.boosting._encoder import Encoder

# These belong to the file format.
COVERAGES = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 1])

# With so many training rows that lack a cell, the usual widths allow for it.
_ENOUGH_ABSENT = 20

# The most columns that are measured; the rows scored for them all, and the most for one.
_MOST_COLUMNS = 64
_ALL_ROWS = 12_000
_MOST_ROWS = 1000


def extras(errors: NDArray[Any], usual: NDArray[Any], growth: Any = 1) -> NDArray[np.float64]:
    """For each coverage, the least extra that holds that share of the errors, times their `growth`.

    `usual` has a half-width for each row and coverage.
    """
    needed = np.sqrt((errors[:, None] ** 2 - usual**2).clip(0)) / np.reshape(growth, (-1, 1))
    ranks = np.ceil(COVERAGES * (len(errors) + 1)).astype(int).clip(1, len(errors))
    found = np.sort(needed, axis=0)[ranks - 1, np.arange(len(COVERAGES))]
    return np.maximum.accumulate(found.astype(float))


def allowance(n_seen: int) -> float:
    """A few entities or categories may lie close together by chance. This is one standard error."""
    return float(1 + n_seen**-0.5)


def at_coverage(table: NDArray[np.float64], coverage: float) -> NDArray[np.float64]:
    """Between the columns of a table, which has one for each of `COVERAGES`."""
    shares = [np.interp(coverage, COVERAGES, own) for own in np.eye(len(COVERAGES))]
    return np.asarray(table @ shares)


def usual_widths(spreads: NDArray[Any], errors: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row and coverage, from an ensemble's errors in the unit of the spread."""
    return np.outer(spreads, np.quantile(errors, COVERAGES))


def fit_widening(
    encoder: "Encoder",
    n_absent: NDArray[np.intp],
    changes: NDArray[np.float64],
    rows: Batch,
    measure: Callable[[Examples], tuple[NDArray[Any], NDArray[Any]]],
    budget: Budget,
) -> NDArray[np.float64]:
    """The extras of each variable's absence, and last of them all. Of a column, the first has them.

    `changes` rank the columns. `measure` gives the errors and usual widths of held-out `rows`.
    """
    variables = encoder.variables
    table = np.zeros((variables.width + 1, len(COVERAGES)))
    by_column = variables.by_column()
    summarised = variables.summarised

    def needs_extras(column: int) -> bool:
        own = by_column[column]
        is_prose = column in summarised and summarised[column] not in variables.of_texts
        return bool(own) and not is_prose and n_absent[own[0]] < _ENOUGH_ABSENT

    ranked = np.argsort(-changes, kind="stable").tolist()
    columns = list(filter(needs_extras, ranked))[:_MOST_COLUMNS]
    count = min(_ALL_ROWS // max(len(columns), 1), _MOST_ROWS)
    rows = rows.take(slice(count // 4 if budget.left < 1 else count))
    examples = encoder(rows)
    before, _ = measure(examples)

    def extras_of(changed: Encoded) -> NDArray[np.float64]:
        budget.advance(0)
        errors, usual = measure(examples._replace(encoded=changed))
        if np.allclose(errors, before, rtol=0, atol=1e-4):
            return np.zeros(len(COVERAGES))
        return extras(errors, usual)

    for column in columns:
        own = by_column[column]
        if column in summarised:
            new = np.full(rows.n_rows, NEW_TEXT, object)
            table[own[0]] = extras_of(variables.encode(rows.with_text(summarised[column], new)))
        else:
            table[own[0]] = extras_of(variables.without(examples.encoded, own))
        if variables.is_category[own[0]]:
            table[own[0]] *= allowance(int(variables.n_knots[own[0]]))
    without_any = variables.without(examples.encoded, list(range(variables.width)))
    table[-1] = np.maximum(extras_of(without_any), table.max(axis=0))
    return table
