"""Whether two tables differ, and in which columns."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_PERMUTATIONS, check_count
from orthogon._utils._random import Seed
from orthogon.directions._methods import Method
from orthogon.distances._mmd import MMDTestResult, permutation_test
from orthogon.distances._pooled import Permutations, Pooled
from orthogon.tables._choice import Choice, with_reason
from orthogon.tables._columns import LEVELS, Column
from orthogon.tables._frames import FrameTable
from orthogon.tables._learning import EncodingLearner
from orthogon.tables._reading import Chunk, Reservoir, read
from orthogon.tables._tally import MOST_CATEGORIES
from orthogon.tabular._marginals import bin_categories, bin_numbers, scores
from orthogon.tabular._pairing import pair_columns
from orthogon.tabular._precision import at_one_precision

MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class DriftResult:
    """The joint MMD², its p-value, and each column's adjusted p-value, the most changed first."""

    statistic: float
    pvalue: float
    columns: dict[str, float]


def drift_test(
    a: Any, b: Any, *, n_permutations: int = 999, random_state: Seed = None
) -> DriftResult:
    """Test whether two tables come from one distribution, and say which columns changed.

    The joint test is `mmd_test` on the encoded and standardised rows, so it also sees a change in
    how the columns go together. Each column is tested for any change of its own distribution, its
    share of missing cells included. Those p-values are adjusted by the maximum over all columns in
    the same permutations (max-T): the chance that any unchanged column falls below 0.05 is 0.05.

    Parameters
    ----------
    a, b : data frame, dict of columns or array-like
        The tables: pandas, polars or pyarrow frames, dicts, or arrays of one width. Columns are
        matched by name. They may hold numbers, categories, booleans, dates, times or vectors, and
        any cell may be missing. Of a longer table, 100,000 random rows are used.
    n_permutations : int, default=999
        The number of random splits of the pooled rows. They give no p-value below 1 / (1 + this).
    random_state : int, Generator, RandomState or None, default=None
        Seeds the features and the permutations.

    Returns
    -------
    DriftResult
        It has ``statistic`` (MMD²) and ``pvalue`` for the joint test; and ``columns``, a dict from
        each column's name to its adjusted p-value, with the most changed column first. The columns
        of an array are named "0", "1" and so on. If one table lacks a column of the other's, that
        column's p-value and the joint one are 0.

    Warns
    -----
    UserWarning
        If the permutations leave anything out: an identifier, a column that one table lacks, or a
        row of totals.

    See Also
    --------
    mmd_test : The joint test alone, for arrays of numbers.

    References
    ----------
    .. [1] A. Gretton, K. M. Borgwardt, M. J. Rasch, B. Schölkopf and A. Smola, "A kernel
       two-sample test", JMLR, 2012.
    .. [2] P. H. Westfall and S. S. Young, "Resampling-Based Multiple Testing", Wiley, 1993.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> old = {"age": rng.normal(40, 10, 500), "income": rng.normal(3000, 500, 500)}
    >>> new = {"age": rng.normal(40, 10, 500), "income": rng.normal(3000, 1000, 500)}
    >>> result = drift_test(old, new, random_state=0)
    >>> result.pvalue, [name for name, p in result.columns.items() if p <= 0.05]
    (0.001, ['income'])
    """
    n_permutations = check_count("n_permutations", n_permutations, MAX_PERMUTATIONS)
    tables = FrameTable(a, "Table a"), FrameTable(b, "Table b")
    if not any(table.named for table in tables):
        check_same_width(*(len(table.columns) for table in tables))
    *choices, lacking = pair_columns(*tables)
    for choice in choices:
        choice.check()
        left_out = [with_reason(c, why) for c, why in choice.left_out.items() if not c.aside]
        for note in choice.table.notes + [f"Left out {', '.join(left_out)}."] * bool(left_out):
            warnings.warn(f"{choice.table.name}: {note}", UserWarning, stacklevel=2)
    drift = measure_drift(*choices, n_permutations=n_permutations, random_state=random_state)
    # No permutation is needed to tell that a column is gone.
    columns = dict.fromkeys(lacking, 0.0) | drift.pvalues
    pvalue = 0.0 if lacking else drift.joint.pvalue
    return DriftResult(drift.joint.statistic, pvalue, columns)


def raises_alarm(joint_pvalue: float, least_column_pvalue: float, level: float) -> bool:
    """The joint test can miss a change in one of very many columns, so a column may do it alone.

    It needs a fifth of the level, and so adds at most a fifth to the false alarms.
    """
    return joint_pvalue <= level or least_column_pvalue <= level / 5


def check_same_width(one: int, other: int) -> None:
    """The columns of arrays have no names, so a missing one would shift the rest."""
    if one != other:
        raise ValueError(f"Two arrays need the same columns, but these have {one} and {other}.")


class Compared(NamedTuple):
    """A column, and its cells in the sample of each table."""

    column: Column
    cells: tuple[NDArray[Any], NDArray[Any]]


class Drift(NamedTuple):
    joint: MMDTestResult
    pvalues: dict[str, float]  # adjusted, with the most changed column first
    compared: dict[str, Compared]  # of a vector, the element that changed most
    n_rows: tuple[int, int]


def measure_drift(
    a: Choice,
    b: Choice,
    *,
    n_permutations: int,
    random_state: Seed,
    most_rows: int = MOST_ROWS,
    standardize: bool = True,
    gamma: float | str = "median",
    n_components: int = 1024,
    method: Method = "auto",
) -> Drift:
    """The work of `drift_test` and of `orthogon test`, on columns that have been paired."""
    samples = at_one_precision(a, b, _sample(a, most_rows), _sample(b, most_rows))
    # An encoding that is learnt from both tables alike leaves their rows exchangeable.
    learner = EncodingLearner(a.table, a.columns, most_common=MOST_CATEGORIES)
    for sample in samples:
        learner.add(sample)
    encoding = learner.encoding(centre=True, scale=standardize)
    pooled = Pooled(encoding.encode(samples[0]), encoding.encode(samples[1]), fewest=2)
    joint, permutations = permutation_test(
        pooled, n_permutations, gamma, n_components, method, random_state
    )
    pvalues, compared = _test_columns(list(_compared(a.columns, *samples)), permutations)
    return Drift(joint, pvalues, compared, (len(samples[0].rows), len(samples[1].rows)))


def _sample(choice: Choice, most_rows: int) -> Chunk:
    reservoir = Reservoir(most_rows)
    for chunk in read(choice.table, choice.columns):
        reservoir.add(chunk)
    if len((sample := reservoir.sample).rows) < 2:
        raise ValueError(f"A test needs at least 2 rows of each table; {choice.table.name} has 1.")
    return sample


def _compared(columns: list[Column], a: Chunk, b: Chunk) -> Iterator[Compared]:
    numbers = zip(a.numbers.T, b.numbers.T, strict=True)
    texts = zip(a.texts, b.texts, strict=True)
    for column in columns:
        for _ in range(column.length):
            yield Compared(column, next(texts if column.kind in LEVELS else numbers))


def _test_columns(
    parts: list[Compared], permutations: Permutations
) -> tuple[dict[str, float], dict[str, Compared]]:
    # The pooled rows begin with those of the smaller sample.
    binned = (
        (bin_categories if column.kind in LEVELS else bin_numbers)(
            np.concatenate(sorted(cells, key=len))
        )
        for column, cells in parts
    )
    largest, observed = np.full(1 + permutations.count, -np.inf), []
    for values in scores(binned, permutations):
        np.maximum(largest, values, out=largest)
        observed.append(values[0])
    pvalues, compared = {}, {}
    for place in np.argsort(np.negative(observed), kind="stable"):
        if (name := parts[place].column.name) not in pvalues:
            # Equal counts in another order of the bins differ by rounding alone.
            pvalues[name] = float(np.mean(largest >= observed[place] - 1e-9))
            compared[name] = parts[place]
    return pvalues, compared
