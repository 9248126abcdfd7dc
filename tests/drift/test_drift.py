"""`drift_test`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from orthogon import drift_test
from orthogon.distances._pooled import Permutations, Pooled
from orthogon.drift import _marginals

pytestmark = pytest.mark.any_isa


def table(seed, n=500):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame(
        {
            "x": x,
            "twin": x + 0.3 * rng.normal(size=n),
            "income": np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(10, 1, n)),
            "city": rng.choice(["Oslo", "Lima", "Kyiv"], n),
            "member": rng.random(n) < 0.3,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
            "vector": list(rng.normal(size=(n, 3))),
        }
    )


CHANGES = {
    "spread": ("x", lambda c: 2 * c),
    "rounding": ("twin", np.round),
    "gaps": ("income", lambda c: c.mask(c.index % 5 < 2)),
    "all missing": ("income", lambda c: np.nan),
    "missing category": ("city", lambda c: c.mask(c.index % 5 == 0)),
    "new category": ("city", lambda c: c.mask(c.index % 10 == 0, "Rome")),
    "share": ("member", lambda c: ~c),
    "later": ("day", lambda c: c + pd.Timedelta(days=100)),
    "one element": ("vector", lambda c: [v * [1, 3, 1] for v in c]),
}


@pytest.mark.parametrize(("name", "change"), CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("n", [300, 700])
def test_the_changed_column_alone_is_blamed(name, change, n):
    b = table(1, n)
    columns = drift_test(table(0), b.assign(**{name: change(b[name])}), random_state=0).columns
    assert sorted(columns) == sorted(b)
    assert next(iter(columns.items())) == (name, 0.001)
    assert list(columns.values()) == sorted(columns.values())
    assert list(columns.values())[1] > 0.05


def test_a_broken_relation_is_found_with_no_column_blamed():
    b = table(1, 1500)
    b["twin"] = np.random.default_rng(0).permutation(b.twin)
    result = drift_test(table(0, 1500), b, random_state=0)
    assert result.pvalue <= 0.01
    assert min(result.columns.values()) > 0.05


def test_false_alarms_come_at_the_stated_rate():
    results = [
        drift_test(
            table(2 * seed, 40), table(2 * seed + 1, 70), n_permutations=19, random_state=seed
        )
        for seed in range(300)
    ]
    low, high = scipy.stats.binom.interval(0.999, 300, 0.2)
    assert low <= sum(result.pvalue <= 0.2 for result in results) <= high
    assert low <= sum(min(result.columns.values()) <= 0.2 for result in results) <= high


def test_scores_are_those_of_pearsons_test_under_the_same_permutations(monkeypatch):
    monkeypatch.setattr(_marginals, "_MOST_COUNTS", 1)  # a pass for each column
    bins = np.random.default_rng(0).integers(4, size=50)
    pooled = Pooled(np.zeros(20), np.zeros(30), fewest=2)
    permutations = Permutations(pooled, 5, 1, np.random.RandomState(0))
    column = _marginals.Binned(bins, 4, [[0, 1, 2, 3]])
    tables = (pd.crosstab(row, bins) for row in np.hstack([marks for _, marks in permutations]))
    expected = [scipy.stats.norm.isf(scipy.stats.chi2_contingency(t).pvalue) for t in tables]
    one, again = _marginals.scores([column, column], permutations)
    assert_allclose(one, again)
    assert_allclose(one, expected, atol=0.15)


def test_every_form_gives_one_result():
    a, b = table(0, 60), table(1, 50)
    expected = drift_test(a, b, random_state=0)
    for form in (pl.from_pandas, pa.table, lambda frame: frame.iloc[:, ::-1].to_dict("list")):
        result = drift_test(a, form(b), random_state=0)
        assert vars(result) == vars(expected)
    arrays = drift_test(a[["x", "income"]].to_numpy(), b[["x", "income"]].to_numpy())
    assert sorted(arrays.columns) == ["0", "1"]


def test_a_value_is_the_same_however_it_is_stored():
    a = pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 30), "flag": [True, False] * 45})
    b = pd.DataFrame({"code": [1.0, 2.0, 3.0] * 30, "flag": [1, 0] * 45})
    assert drift_test(a, b).columns == {"code": 1, "flag": 1}


def test_identifiers_are_left_out_with_a_note():
    def labelled(seed):
        serials = 500 * seed + np.arange(500)
        return table(seed).assign(n=serials, key=[f"k{i}" for i in serials], user_id=serials**2)

    with pytest.warns(UserWarning, match="Left out 'n' .a row number.* 'key' .* 'user_id'"):
        result = drift_test(labelled(0), labelled(1), random_state=0)
    assert vars(result) == vars(drift_test(table(0), table(1), random_state=0))


def test_very_many_categories_are_compared():
    a, b = ({"w": [f"w{i}" for i in np.random.default_rng(0).zipf(s, 9000)]} for s in (1.2, 1.3))
    assert len(set(a["w"])) > 1000
    assert drift_test(a, b, n_permutations=99).columns == {"w": 0.01}


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (table(1).add_prefix("z"), {}, "need the same columns"),
        (table(1).assign(x="high"), {}, "'x' holds numbers in Table a and text in Table b"),
        (table(1, 1), {}, "at least 2 rows"),
        (table(1, 0), {}, "no rows"),
        (table(1).assign(x=np.inf), {}, "not a finite number"),
        (table(1), {"n_permutations": 0}, "n_permutations must be"),
    ],
)
def test_bad_input_names_the_cause(b, options, message):
    with pytest.raises(ValueError, match=message):
        drift_test(table(0), b, **options)


PRICES = np.random.default_rng(0).choice([0.99, 2.49, 4.99, 9.99], 500)
MOMENTS = np.datetime64("2024-01-01") + (1e9 * PRICES / 7).astype("m8[us]")


@pytest.mark.parametrize(
    ("values", "copy"),
    [
        (PRICES, PRICES.astype("f4")),
        (PRICES, PRICES.astype("f2")),
        (PRICES, PRICES.astype("f4").astype("f8")),
        (PRICES, PRICES + 1e-15),
        (np.full(500, 0.1), np.full(500, 0.1, "f4")),
        (PRICES[:, None] * [1, 3], (PRICES[:, None] * [1, 3]).astype("f4")),
        ((1e9 * PRICES).astype(int) + 1, (1e9 * PRICES + 1).astype("f4")),
        (MOMENTS, MOMENTS.astype("M8[ms]")),
        (MOMENTS, MOMENTS.astype("M8[s]")),
    ],
)
def test_the_precision_of_storage_is_not_drift(values, copy):
    for a, b in [(values, copy), (copy, values)]:
        result = drift_test({"x": a, "other": PRICES}, {"x": b, "other": PRICES}, random_state=0)
        assert min(result.pvalue, *result.columns.values()) > 0.5


@pytest.mark.parametrize(
    ("values", "moved"),
    [
        (PRICES, (PRICES + 0.01).astype("f4")),
        (np.full(500, 4000.0), np.full(500, 4001.0)),
        (np.full(500, 1_700_000_000), np.full(500, 1_700_000_001)),
        (1e9 + np.sin(np.arange(500)), 1e9 + 1 + np.sin(np.arange(500))),
    ],
)
def test_a_small_change_that_storage_does_not_explain_is_drift(values, moved):
    assert drift_test({"x": values}, {"x": moved}, random_state=0).columns == {"x": 0.001}


def test_a_column_that_one_table_lacks_is_the_most_changed():
    with pytest.warns(UserWarning, match="not in Table b"):
        result = drift_test(table(0), table(0).drop(columns="income"), n_permutations=9)
    assert (result.pvalue, next(iter(result.columns.items()))) == (0, ("income", 0))
