"""Rows that are copies, belong to entities, or come in time order."""

import pickle
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score

import orthogon
from orthogon import TableClassifier, TableRegressor
from orthogon._utils._random import make_stream
from orthogon.boosting._copies import merge_copies
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Encoded, Examples
from orthogon.boosting._splits import split_rows
from orthogon.data import _examples, _table
from orthogon.data._batch import Batch
from orthogon.data._suspects import RepeatCheck
from orthogon.storage._file import from_bytes, to_bytes

pytestmark = pytest.mark.any_isa

new_ids = pytest.mark.filterwarnings("ignore:Column .* that the model never saw")


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def noisy_line(rng, n_rows, width=5):
    X = rng.normal(size=(n_rows, width))
    return X, X[:, 0] + rng.normal(size=n_rows)


@pytest.mark.parametrize(("copies", "width"), [(3, 5), (3, 1), (10, 5)])
def test_copies_do_as_well_as_one_row_each(copies, width):
    results = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = noisy_line(rng, 150, width)
        new = noisy_line(rng, 3000, width)
        rows = rng.permutation(np.arange(150).repeat(copies))
        once = TableRegressor(random_state=seed).fit(X, y)
        model = TableRegressor(random_state=seed).fit(X[rows], y[rows])
        assert list(model.validation_scores_) == ["rows"]
        ratio = (rmse(model, *new) / rmse(once, *new)) ** 2
        results.append([ratio, model.validation_score_, covered(model, *new)])
    ratio, score, coverage = np.mean(results, axis=0)
    assert ratio < 1.05
    assert score < 0.65  # the best model has 0.5
    assert 0.82 < coverage < 0.97


def test_equal_rows_are_not_copies_where_chance_makes_them():
    X = np.random.default_rng(0).integers(3, size=(2000, 3)).astype(float)
    sample = Batch(np.arange(2000), X, target=X[:, 0], weight=np.ones(2000))
    assert merge_copies(sample).n_rows == 2000


def test_a_few_cases_that_come_again_and_again_are_learnt_by_heart():
    rng = np.random.default_rng(0)
    products = rng.normal(size=(40, 3))
    prices = rng.normal(size=40)
    orders = rng.integers(40, size=2000)
    model = TableRegressor(random_state=0).fit(products[orders], prices[orders])
    assert model.score(products, prices) > 0.99
    assert model.validation_score_ < 0.3


def customers(rng, n_customers, n_each):
    """Five fixed columns and one that varies, with one label for each customer."""
    fixed = rng.normal(size=(n_customers, 5))
    labels = rng.random(n_customers) < expit(fixed[:, 0] + 0.6 * fixed[:, 1] - 2)
    X = pd.DataFrame(fixed.repeat(n_each, axis=0), columns=list("abcde"))
    return X.assign(varies=rng.normal(size=len(X))), labels.repeat(n_each)


def test_customers_with_no_id_do_as_well_as_one_row_each_and_known_ones_are_remembered():
    ratios = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = customers(rng, 500, 8)
        new, truth = customers(rng, 4000, 1)
        once = TableClassifier(random_state=seed).fit(X[::8], y[::8])
        model = TableClassifier(random_state=seed).fit(X, y)
        losses = [log_loss(truth, own.predict_proba(new)) for own in (model, once)]
        ratios.append(losses[0] / losses[1])
        assert model.validation_score_ == model.validation_scores_["groups"]
        assert model.validation_score_ == pytest.approx(model.score(new, truth), abs=0.1)
        known = X.assign(varies=rng.normal(size=len(X))).astype(np.float32)
        assert model.score(known, y) > 0.97
    assert np.mean(ratios) < 1.05


def stores(rng, first, n_stores, n_each, name="store"):
    n_rows = n_stores * n_each
    names = [f"s{number}" for number in range(first, first + n_stores)]
    X = pd.DataFrame({name: np.repeat(names, n_each), "x": rng.normal(size=n_rows)})
    effects = 2 * rng.normal(size=n_stores).repeat(n_each)
    return X, effects + 2 * X.x.to_numpy() + 0.3 * rng.normal(size=n_rows)


@new_ids
@pytest.mark.filterwarnings("ignore:.* missing in 'x'")
@pytest.mark.parametrize("name", ["store", "store_id"])
def test_a_new_store_and_a_new_gap_are_covered_and_other_rows_keep_a_narrow_width(name):
    shares = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = stores(rng, 0, 30, 80, name)
        model = TableRegressor(random_state=seed).fit(X[::2], y[::2])
        usual, truth = X[1::2], y[1::2]
        assert np.diff(model.predict_interval(usual)).mean() < 1.3  # the noise alone needs 0.99
        cases = (usual, truth), (usual.assign(x=None), truth), stores(rng, 50, 300, 3, name)
        shares.append([covered(model, *case) for case in cases])
    assert np.min(shares) > 0.8
    assert np.mean(shares, axis=0).max() < 0.99


def visits(rng, n_patients):
    """Every column varies, and none names the patient, but a patient's rows lie close together."""
    patients = np.arange(n_patients).repeat(10)
    X = rng.normal(size=(n_patients, 4))[patients] + 0.03 * rng.normal(size=(len(patients), 4))
    y = X[:, 0] + rng.normal(size=n_patients)[patients]
    return pd.DataFrame(X, columns=list("abcd")), y, patients


def test_groups_are_kept_together_though_no_column_shows_them():
    rng = np.random.default_rng(0)
    X, y, patients = visits(rng, 120)
    new, truth, _ = visits(rng, 600)
    model = TableRegressor(random_state=0).fit(X, y, groups=patients)
    assert model.score(new, truth) > 0.35
    assert model.validation_score_ < 0.65
    assert 0.8 < covered(model, new, truth) < 0.97
    with pytest.raises(ValueError, match=r"groups must have shape \(1200,\)"):
        model.fit(X, y, groups=patients[1:])
    with pytest.raises(ValueError, match="needs 3 or more; got 2"):
        model.fit(X, y, groups=patients % 2)


@new_ids
@pytest.mark.parametrize("sample_rows", [10_000, 2000])
def test_named_groups_hold_for_a_frame_a_file_and_dask(sample_rows, command, monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", sample_rows)
    rng = np.random.default_rng(1)
    X, y, patients = visits(rng, 400)
    new, truth, others = visits(rng, 300)
    frame = X.assign(patient=patients, y=y)
    new["patient"] = 1000 + others
    frame.to_parquet("t.parquet")
    printed = command("train", "t.parquet", "--target", "y", "--group", "patient")
    assert "rows of groups that it had not seen" in printed
    from_file = orthogon.load("model.npz")
    lazy = dask.dataframe.from_pandas(frame, npartitions=3)
    models = [
        TableRegressor(random_state=0).fit(own, "y", groups="patient") for own in (frame, lazy)
    ]
    assert_array_equal(models[0].predict(new), from_file.predict(new))
    for model in models:
        assert model.validation_scores_["groups"] < 0.65 < 0.8 < model.score(frame, "y")
        assert model.score(new, truth) > 0.35
        assert 0.8 < covered(model, new, truth) < 0.97
    new.to_parquet("new.parquet")
    assert "3,000 row(s) are of groups that are new" in command(
        "predict", "model.npz", "new.parquet"
    )


def test_the_copies_of_a_held_out_row_are_not_learnt_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 500)
    rng = np.random.default_rng(0)
    X, y = noisy_line(rng, 300)
    new = noisy_line(rng, 3000)
    rows = rng.permutation(np.arange(300).repeat(12))
    model = TableRegressor(random_state=0).fit(X[rows], y[rows])
    assert model.validation_score_ < 0.7
    assert model.score(*new) > 0.4
    assert covered(model, *new) > 0.82


@given(st.integers(3, 60), st.sampled_from(["first", "shared", "each"]), st.integers(0, 99))
def test_no_label_is_on_two_sides_of_a_split(n_labels, checks, seed):
    rng = np.random.default_rng(seed)
    labels = np.hstack([np.arange(-1, n_labels), rng.integers(n_labels, size=200)])
    n_rows = len(labels)
    encoded = Encoded(np.zeros((n_rows, 1)), np.zeros((n_rows, 1)))
    examples = Examples(encoded, rng.integers(2, size=n_rows), np.ones(n_rows))
    for split in split_rows(examples, Loss(2), labels, make_stream(seed), checks=checks):
        assert sorted(np.hstack(split)) == list(range(n_rows))
        assert sum(len(set(labels[rows])) for rows in split) == n_labels + 1
        assert -1 in labels[split.train]
        assert len(split.held)


def series(seed, slope, time="date", n_days=500):
    rng = np.random.default_rng(seed)
    days = np.arange(n_days).repeat(3)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D") if time == "date" else days
    X = pd.DataFrame({time: times, "x": rng.normal(size=len(days))})
    return X, slope * days + X.x.to_numpy() + 0.5 * rng.normal(size=len(days))


@pytest.mark.parametrize("time", ["date", "position"])
def test_a_trend_is_carried_past_the_last_time(time):
    X, y = series(0, 0.02, time)
    model = TableRegressor(random_state=0).fit(X[:1200], y[:1200])
    assert rmse(model, X[1200:], y[1200:]) < 0.65  # the noise is 0.5, and a level has 1.25
    assert covered(model, X[1200:], y[1200:]) > 0.82
    assert model.validation_score_ == model.validation_scores_["future"]
    truth = r2_score(y[1200:], model.predict(X[1200:]))
    assert model.validation_score_ == pytest.approx(truth, abs=0.1)


def test_shuffled_dates_are_a_time_too_and_no_trend_is_made_up():
    X, y = series(1, 0)
    rows = np.random.default_rng(0).permutation(1200)
    model = TableRegressor(random_state=0).fit(X.iloc[rows], y[rows])
    assert "future" in model.validation_scores_
    assert not model._model.predictor.forecast.slopes.any()
    assert rmse(model, X[1200:], y[1200:]) < 0.56


def test_the_width_grows_with_the_horizon_and_covers_a_random_walk():
    shares = []
    for seed in range(4):
        X, y = series(seed, 0)
        y = y + 0.3 * np.random.default_rng(seed + 9).normal(size=500).cumsum().repeat(3)
        model = TableRegressor(random_state=seed).fit(X[:1200], y[:1200])
        shares.append(covered(model, X[1200:], y[1200:]))
        widths = np.diff(model.predict_interval(X.assign(x=0.0)))[:, 0]
        assert widths[:1200].mean() < widths[1200] < widths[-1]
    assert np.mean(shares) > 0.8


def test_a_classifier_carries_a_trend_too():
    X, y = series(2, 0.012)
    labels = y > 3.5
    model = TableClassifier(random_state=0).fit(X[:1200], labels[:1200])
    ends = model.predict_proba(X.iloc[[1200, -1]].assign(x=-1.5))[:, 1]
    assert ends[1] > ends[0] + 0.1


def test_train_gives_each_score_in_words_and_draws_the_forecast(command):
    X, y = series(0, 0.02)
    X.assign(y=y)[:1200].to_csv("t.csv", index=False)
    X[1150:].to_csv("new.csv", index=False)
    printed = command("train", "t.csv", "--target", "y", "--plot", "plot.svg")
    for score in orthogon.load("model.npz").validation_scores_.values():
        assert f"{score:.4f}" in printed
    assert "rows that came later, by 'date'" in printed
    assert "The trend is carried" in printed
    assert "Forecast of the latest rows" in Path("plot.svg").read_text()
    assert "300 row(s) are later than all" in command("predict", "model.npz", "new.csv")


@new_ids
def test_a_model_with_every_part_is_stored_and_predicts_each_row_by_itself(tmp_path):
    rng = np.random.default_rng(0)
    X, y = series(3, 0.02)
    shops = rng.integers(60, size=len(X))
    X["shop_id"] = np.where(X.index < 1200, shops % 40, shops)
    y = y + rng.normal(size=60)[X.shop_id]
    model = TableRegressor(random_state=0).fit(X[:1200], y[:1200])
    assert list(model.validation_scores_) == ["rows", "groups", "future"]
    new = X[1150::7]
    expected = model.predict_interval(new)
    orthogon.save(model, tmp_path / "model.npz")
    for other in (orthogon.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict_interval(new), expected)
        assert other.validation_scores_ == model.validation_scores_
    singly = [model.predict_interval(new[i : i + 1])[0] for i in range(len(new))]
    assert_allclose(singly, expected, atol=1e-4)
    lazy = model.predict_interval(dask.dataframe.from_pandas(new, npartitions=2))
    assert_allclose(lazy.compute(), expected, atol=1e-4)


@pytest.mark.parametrize("spell", [int, "store {}".format])
def test_a_key_is_judged_by_its_whole_column(spell, tmp_path, monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 16 * 500)
    rng = np.random.default_rng(0)
    keys = np.tile(np.arange(1100), 7)
    frame = pd.DataFrame({"store_id": map(spell, keys), "day": np.arange(7).repeat(1100)})
    frame["y"] = rng.normal(size=1100)[keys] + 0.1 * rng.normal(size=len(keys))
    frame[:6600].to_csv(tmp_path / "t.csv", index=False)
    model = TableRegressor(random_state=0).fit(orthogon.open_table(tmp_path / "t.csv"), "y")
    assert model.score(frame[6600:], "y") > 0.97


@given(st.integers(21, 9000), st.sampled_from([0, 0.1, 1]), st.integers(1, 5))
def test_repeats_are_found_wherever_they_are(n_values, share, n_parts):
    values = np.arange(float(n_values))
    check = RepeatCheck()
    for part in np.array_split(np.hstack([values, values[::-1][: int(share * n_values)]]), n_parts):
        check.add_numbers(part)
    assert check.all_differ == (share == 0)


@pytest.mark.parametrize("sample_rows", [1000, 400])
@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_a_running_number_beside_a_sorted_target_is_left_out(kind, sample_rows, monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", sample_rows)
    X, y = noisy_line(np.random.default_rng(0), 600, 2)
    order = y.argsort()
    frame = pd.DataFrame(X[order], columns=["a", "b"])
    y = y[order] > 0 if kind is TableClassifier else y[order]
    with pytest.warns(UserWarning, match=r"Left out 'sample' \(a row number\)"):
        model = kind(random_state=0).fit(frame.assign(sample=np.arange(1, 601)), y)
    expected = kind(random_state=0).fit(frame, y)
    assert_array_equal(model.predict(frame), expected.predict(frame))
    assert model.validation_scores_ == expected.validation_scores_


def test_a_running_number_that_counts_the_steps_of_a_series_stays():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(600), rng.normal(size=600)])
    y = np.sin(X[:, 0] / 20) + 0.1 * rng.normal(size=600)
    assert TableRegressor(random_state=0).fit(X, y).validation_scores_["rows"] > 0.9


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_another_unit_is_named_and_gets_a_wide_interval(factor, command):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"duration": rng.exponential(300, 2000), "size": rng.lognormal(size=2000)})
    y = X.duration / 100 + 0.1 * rng.normal(size=2000)
    model = TableRegressor(random_state=0).fit(X[:1000], y[:1000])
    usual = np.diff(model.predict_interval(X[1000:])).mean()  # with no warning
    changed = X[1000:].assign(duration=factor * X.duration)
    with pytest.warns(UserWarning, match="'duration' has .* unlike those of training"):
        widths = np.diff(model.predict_interval(changed))
    assert factor < 1 or widths.mean() > 5 * usual
    orthogon.save(model, "model.npz")
    changed.to_csv("new.csv", index=False)
    assert "Column 'duration' has" in command("predict", "model.npz", "new.csv")


def test_entities_are_found_though_another_column_explains_most_of_the_target():
    def table(rng, n_customers, n_each):
        X, _ = customers(rng, n_customers, n_each)
        return X, 10 * X.varies.to_numpy() + rng.normal(size=n_customers).repeat(n_each)

    rng = np.random.default_rng(0)
    model = TableRegressor(random_state=0).fit(*table(rng, 400, 6))
    assert 0.8 < covered(model, *table(rng, 2000, 1)) < 0.97


TIMES = {
    "dates": lambda rng, n: np.datetime64("2020-01-01") + np.sort(rng.integers(900, size=n)),
    "falling": lambda rng, n: np.datetime64("2020-01-01T00") - np.arange(n),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, np.arange(n) // 2),
    "few": lambda rng, n: np.arange(n) * 4 // n,
    "lopsided": lambda rng, n: (np.arange(n) - n + 4).clip(0),
    "early": lambda rng, n: np.arange(n).clip(max=3),
    "huge": lambda rng, n: np.linspace(-1, 1, n) * 1.7e308,
    "tiny": lambda rng, n: np.arange(n) * 1e-320,
    "single": lambda rng, n: np.linspace(0, 1, n, dtype=np.float32),
}
TARGETS = {
    "noise": lambda rng, n: rng.normal(size=n),
    "constant": lambda rng, n: np.full(n, 3.0),
    "huge": lambda rng, n: 1e300 * rng.random(n),
    "late": lambda rng, n: (np.arange(n) > 0.9 * n) * 1.0,
    "classes": lambda rng, n: np.array(list("abc"))[np.arange(n) * 3 // n],
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=settings().max_examples // 2)
@given(
    time=st.sampled_from(list(TIMES)),
    target=st.sampled_from(list(TARGETS)),
    n_rows=st.sampled_from([40, 90]),
    n_groups=st.sampled_from([0, 3, 25]),
    limit=st.sampled_from([None, 1e-6]),
)
def test_any_time_and_any_groups_give_a_model_that_is_finite(time, target, n_rows, n_groups, limit):
    rng = np.random.default_rng(0)
    times = TIMES[time](rng, n_rows + 10)
    X = pd.DataFrame({"step": times, "x": rng.normal(size=len(times))})
    X["who"] = np.arange(len(X)) % max(n_groups, 1)
    y = TARGETS[target](rng, n_rows)
    kind = TableClassifier if target == "classes" else TableRegressor
    model = kind(random_state=0, time_limit=limit)
    model.fit(X[:n_rows], y, 1 + rng.random(n_rows), groups="who" if n_groups else None)
    assert np.isfinite(list(model.validation_scores_.values())).all()
    loaded = from_bytes(to_bytes(model), "The model")
    results = loaded.predict_proba(X) if target == "classes" else loaded.predict_interval(X, 0.5)
    assert np.isfinite(results).all()


def test_a_falling_trend_ends_at_zero():
    days = np.arange(400)
    y = 10 - days / 25 + 0.1 * np.random.default_rng(0).normal(size=400)
    model = TableRegressor(random_state=0).fit({"day": days[:220]}, y[:220])
    predicted = model.predict({"day": days[220:]})
    assert predicted[15] < predicted[0] - 0.4
    assert predicted.min() > -1e-5


def test_the_fewest_rows_that_give_an_interval_give_one_for_later_rows_too():
    X, y = series(0, 0.1, n_days=20)
    model = TableRegressor(random_state=0).fit(X[:45], y[:45])
    assert (np.diff(model.predict_interval(X, 0.9)) > 0).all()
