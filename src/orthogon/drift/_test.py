"""Whether two tables differ, and in which columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_PERMUTATIONS, check_count
from orthogon._utils._random import Seed
from orthogon.data._batch import Batch
from orthogon.data._choice import Choice
from orthogon.data._columns import LEVELS, Column
from orthogon.data._learning import EncodingLearner
from orthogon.data._sources import as_table
from orthogon.data._table import Table
from orthogon.data._tally import MOST_CATEGORIES
from orthogon.directions._methods import Method
from orthogon.distances._mmd import MMDTestResult, permutation_test
from orthogon.distances._pooled import Permutations, Pooled
from orthogon.drift._marginals import Binned, bin_categories, bin_numbers, scores
from orthogon.drift._pairing import pair_columns
from orthogon.drift._precision import at_one_precision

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
    a, b : table or array-like
        Frames, dicts of columns, lists of records, files from `open_table`, or arrays of one width.
        Columns are matched by name. They may hold numbers, categories, booleans, dates, times or
        vectors, and any cell may be missing. Of a longer table, 100,000 random rows are used.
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
    drift = measure_drift(a, b, n_permutations=n_permutations, random_state=random_state)
    # No permutation is needed to tell that a column is gone.
    columns = dict.fromkeys(drift.lacking, 0.0) | drift.pvalues
    pvalue = 0.0 if drift.lacking else drift.joint.pvalue
    return DriftResult(drift.joint.statistic, pvalue, columns)


def raises_alarm(joint_pvalue: float, least_column_pvalue: float, level: float) -> bool:
    """The joint test can miss a change in one of very many columns, so a column may do it alone.

    It needs a fifth of the level, and so adds at most a fifth to the false alarms.
    """
    return joint_pvalue <= level or least_column_pvalue <= level / 5


class Compared(NamedTuple):
    """A column, and its cells in the sample of each table."""

    column: Column
    cells: tuple[NDArray[Any], NDArray[Any]]


class Drift(NamedTuple):
    joint: MMDTestResult
    pvalues: dict[str, float]  # adjusted, with the most changed column first
    compared: dict[str, Compared]  # of a vector, the element that changed most
    lacking: dict[str, str]  # for each column that was not compared, the table that lacks it
    n_rows: tuple[int, int]


def measure_drift(
    a: Any,
    b: Any,
    *,
    n_permutations: int,
    random_state: Seed,
    most_rows: int = MOST_ROWS,
    standardize: bool | None = None,
    gamma: float | str = "median",
    n_components: int = 1024,
    method: Method = "auto",
) -> Drift:
    """The work of `drift_test` and `orthogon test`. By default only NumPy's files are unscaled."""
    with as_table(a, "Table a") as one, as_table(b, "Table b") as other:
        if one.is_array and other.is_array:
            _check_same_width(one, other)
        if standardize is None:
            standardize = not all(table.is_array and table.is_file for table in (one, other))
        first, second, lacking = pair_columns(one, other)
        drawn = [_sample(choice, most_rows) for choice in (first.reviewed(), second.reviewed())]
        samples = at_one_precision(first, second, *drawn)
    # An encoding that is learnt from both tables alike leaves their rows exchangeable.
    learner = EncodingLearner(first, most_common=MOST_CATEGORIES)
    for sample in samples:
        learner.add(sample)
    encoding = learner.encoding(centre=True, scale=standardize)
    pooled = Pooled(encoding.encode(samples[0]), encoding.encode(samples[1]), fewest=2)
    joint, permutations = permutation_test(
        pooled, n_permutations, gamma, n_components, method, random_state
    )
    pvalues, compared = _test_columns(list(_compared(first.columns, *samples)), permutations)
    return Drift(joint, pvalues, compared, lacking, (samples[0].n_rows, samples[1].n_rows))


def _check_same_width(*tables: Table) -> None:
    """The columns of arrays have no names, so a missing one would shift the rest."""
    one, other = (sum(not column.aside for column in table.columns) for table in tables)
    if one != other:
        raise ValueError(f"Two arrays need the same columns, but these have {one} and {other}.")


def _sample(choice: Choice, most_rows: int) -> Batch:
    loader = choice.loader()
    sample = loader.sample(most_rows)
    loader.report_skipped()
    if sample.n_rows < 2:
        raise ValueError(f"A test needs at least 2 rows of each table; {choice.table.name} has 1.")
    return sample


def _compared(columns: Sequence[Column], a: Batch, b: Batch) -> Iterator[Compared]:
    numbers = zip(a.numbers.T, b.numbers.T, strict=True)
    texts = zip(a.texts, b.texts, strict=True)
    for column in columns:
        for _ in range(column.length):
            yield Compared(column, next(texts if column.kind in LEVELS else numbers))


def _test_columns(
    parts: list[Compared], permutations: Permutations
) -> tuple[dict[str, float], dict[str, Compared]]:
    # The pooled rows begin with those of the smaller sample.
    binned = (_binned(column, np.concatenate(sorted(cells, key=len))) for column, cells in parts)
    largest = np.full(1 + permutations.count, -np.inf)
    observed = []
    for values in scores(binned, permutations):
        np.maximum(largest, values, out=largest)
        observed.append(values[0])
    pvalues = {}
    compared = {}
    for place in np.argsort(np.negative(observed), kind="stable"):
        name = parts[place].column.name
        if name not in pvalues:
            # Equal counts in another order of the bins differ by rounding alone.
            pvalues[name] = float(np.mean(largest >= observed[place] - 1e-9))
            compared[name] = parts[place]
    return pvalues, compared


def _binned(column: Column, cells: NDArray[Any]) -> Binned:
    return bin_categories(cells) if column.kind in LEVELS else bin_numbers(cells)
