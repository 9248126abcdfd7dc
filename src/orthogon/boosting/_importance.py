"""How much a member's scores depend on each column."""

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.boosting._basis import embed
from orthogon.boosting._budget import Budget
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member
from orthogon.boosting._variables import Variables
from orthogon.data._batch import Batch

# Rows scored for all the columns together, and the least and most for one.
_ALL_ROWS = 12_000
_FEWEST_ROWS = 24
_MOST_ROWS = 1000


def importances(
    variables: Variables, member: Member, loss: Loss, rows: Batch, stream: Stream, budget: Budget
) -> NDArray[np.float64]:
    """The mean squared change of the predictions when a column is shuffled, for each column."""
    by_column = variables.by_column()
    n_rows = int(np.clip(_ALL_ROWS // max(len(by_column), 1), _FEWEST_ROWS, _MOST_ROWS))
    if budget.left < 1:
        n_rows = max(n_rows // 4, _FEWEST_ROWS)
    rows = rows.take(stream.permutation(rows.n_rows)[:n_rows])
    positions, codes = encoded = variables.encode(rows)
    points = member.points(variables, encoded)
    before = loss.means(member.scores(variables, points, codes))
    summarised = variables.summarised
    changes = np.zeros(len(by_column))
    for column, own in enumerate(by_column):
        budget.advance(column / len(by_column))
        if not own:
            continue
        if column in summarised:  # whose variables may depend on other columns too
            place = summarised[column]
            changed = variables.encode(rows.with_text(place, np.roll(rows.texts[place], 1)))
            after = member.scores(variables, member.points(variables, changed), changed.codes)
        else:
            part = embed(
                np.ascontiguousarray(positions[:, own]), variables.offsets[own], member.table
            )
            codes[:, own] = np.roll(codes[:, own], 1, axis=0)
            after = member.scores(variables, points + (np.roll(part, 1, axis=0) - part), codes)
            codes[:, own] = np.roll(codes[:, own], -1, axis=0)
        changes[column] = np.mean((loss.means(after) - before) ** 2, dtype=float)
    return changes
