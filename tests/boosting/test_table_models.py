"""`TableRegressor` and `TableClassifier`."""

import _thread
import pickle
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import orthogon
from orthogon import TableClassifier, TableRegressor
from orthogon.boosting import _budget
from orthogon.data import _examples

pytestmark = pytest.mark.any_isa


def messy(n, seed):
    """A table of every kind, the true mean of its target, and the target."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=n), "s")
    hours, size, city = rng.random(n), rng.random(n), rng.choice(["Oslo", "Lima", "Kyiv"], n)
    frame = pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(np.rint(3600 * hours), "s"),
            "size": np.where(gap := rng.random(n) < 0.1, np.nan, 1e9 * size),
            "city": city,
            "noise": rng.normal(size=n),
            "blank": np.nan,
        }
    )
    mean = 2 * hours + np.where(gap, -1, np.sin(6 * size)) + (city == "Oslo")
    return frame, mean, mean + (0.05 + 0.4 * (city == "Lima")) * rng.normal(size=n)


X, _, Y = messy(3000, 0)
NEW, MEAN, NEW_Y = messy(4000, 1)
SMALL, SMALL_Y = X[:300], Y[:300]


@pytest.fixture(scope="module")
def regressor():
    return TableRegressor(random_state=0).fit(X, Y)


@parametrize_with_checks([TableRegressor(), TableClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_learns_from_dates_gaps_and_text(regressor):
    assert root_mean_squared_error(MEAN, regressor.predict(NEW)) < 0.1
    assert regressor.validation_score_ == pytest.approx(regressor.score(NEW, NEW_Y), abs=0.03)
    shares = dict(zip(regressor.feature_names_in_, regressor.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["blank"] == 0
    assert shares["noise"] < 0.01 < min(shares["size"], shares["city"], shares["end"])


def test_it_beats_boosted_trees_on_a_smooth_target_among_idle_columns():
    Z, y = make_friedman1(3000, 20, noise=0.5, random_state=0)
    ours, trees = (
        root_mean_squared_error(y[1500:], model.fit(Z[:1500], y[:1500]).predict(Z[1500:]))
        for model in (TableRegressor(random_state=0), HistGradientBoostingRegressor())
    )
    assert ours < 0.6 * trees


def test_it_finds_spikes():
    rng = np.random.default_rng(0)
    code = rng.integers(200, size=(6000, 1))
    y = 3.0 * np.isin(code[:, 0], [17, 90, 91, 150]) + rng.normal(size=6000) / 10
    assert (
        TableRegressor(random_state=0).fit(code[:3000], y[:3000]).score(code[3000:], y[3000:]) > 0.9
    )


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_and_are_wider_where_the_noise_is(regressor, coverage):
    low, high = regressor.predict_interval(NEW, coverage).T
    error = np.sqrt(coverage * (1 - coverage) * (1 / 600 + 1 / len(NEW)))
    assert np.mean((low <= NEW_Y) & (high >= NEW_Y)) == pytest.approx(coverage, abs=3 * error)
    assert ((low <= regressor.predict(NEW)) & (regressor.predict(NEW) <= high)).all()
    noisy = NEW.city == "Lima"
    assert (high - low)[noisy].mean() > 2 * (high - low)[~noisy].mean()


def test_the_validation_score_of_noise_is_no_better_than_a_constant():
    rng = np.random.default_rng(0)
    model = TableRegressor(random_state=0).fit(rng.normal(size=(1000, 10)), rng.normal(size=1000))
    assert -0.15 < model.validation_score_ < 0.02


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_near_the_true_ones(n_classes):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(6000, 5))
    odds = np.exp(2 * np.sin(Z[:, :n_classes]))
    true = odds / odds.sum(axis=1, keepdims=True)
    y = np.array(list("abcd"))[(true.cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)]
    model = TableClassifier(random_state=0).fit(Z[:3000], y[:3000])
    shares = model.predict_proba(Z[3000:])
    assert_allclose(shares.sum(axis=1), 1)
    assert log_loss(y[3000:], shares) < log_loss(y[3000:], true[3000:]) + 0.01 * n_classes
    assert_array_equal(model.predict(Z[3000:]), model.classes_[shares.argmax(axis=1)])


def test_pixels_are_classified_well():
    Z, y = load_digits(return_X_y=True)
    assert TableClassifier(random_state=0).fit(Z[::3], y[::3]).score(Z[1::3], y[1::3]) > 0.96


def test_weights_choose_between_rows_that_disagree():
    x, side = np.random.default_rng(0).random((600, 1)), np.arange(600) % 2
    weights = 1e6 * np.where(side, 3, 1)
    assert_allclose(
        TableRegressor(random_state=0).fit(x, side, weights).predict(x).mean(), 0.75, atol=0.03
    )
    for model, given in [
        (TableClassifier(), weights),
        (TableClassifier(class_weight={1: 3}), None),
    ]:
        shares = model.set_params(random_state=0).fit(x, side, given).predict_proba(x)
        assert shares[:, 1].mean() == pytest.approx(0.75, abs=0.04)
    balanced = TableClassifier(class_weight="balanced", random_state=0).fit(x, side, weights)
    assert balanced.predict_proba(x)[:, 1].mean() == pytest.approx(0.5, abs=0.04)


def test_every_form_and_every_batch_size_predicts_alike(regressor):
    expected = regressor.predict(NEW[:50])
    for form in (pl.from_pandas(NEW[:50]), NEW[:50].iloc[:, ::-1], NEW[:50].to_numpy()):
        assert_array_equal(regressor.predict(form), expected)
    assert_array_equal([regressor.predict(NEW[i : i + 1])[0] for i in range(50)], expected)


def test_a_seed_gives_one_model_at_any_number_of_threads(set_threads):
    predictions = []
    for n_threads in (1, 3):
        set_threads(n_threads)
        predictions.append(TableRegressor(random_state=0).fit(SMALL, SMALL_Y).predict(NEW))
    assert_array_equal(*predictions)


def test_models_survive_saving_and_pickling(regressor, tmp_path):
    settings = {"class_weight": {True: 2}, "categorical": {"city"}, "method": "hadamard"}
    classifier = TableClassifier(**settings).fit(SMALL, SMALL_Y > 1)
    for model, method in [(regressor, "predict_interval"), (classifier, "predict_proba")]:
        orthogon.save(model, tmp_path / "model.npz")
        for other in (orthogon.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
            assert_array_equal(getattr(other, method)(NEW), getattr(model, method)(NEW))
            assert_array_equal(other.predict(NEW), model.predict(NEW))
            assert other.validation_score_ == model.validation_score_
    assert orthogon.load(tmp_path / "model.npz").class_weight == {True: 2}


def test_they_work_in_a_pipeline_and_in_cross_validation():
    for model, y in [(TableRegressor(), SMALL_Y), (TableClassifier(), SMALL_Y > 1)]:
        pipeline = make_pipeline(FunctionTransformer(), model.set_params(random_state=0))
        assert cross_val_score(pipeline, SMALL, y, cv=2).mean() > 0.6


def test_rows_beyond_the_sample_improve_the_model(monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 800)
    Z, y = make_friedman1(50_000, 5, noise=0.5, random_state=0)
    test, true = make_friedman1(3000, 5, random_state=1)
    few, all_ = (
        root_mean_squared_error(
            true, TableRegressor(random_state=0).fit(Z[:n], y[:n]).predict(test)
        )
        for n in (800, 50_000)
    )
    assert all_ < 0.8 * few


def test_a_time_limit_cuts_the_work_short(monkeypatch, set_threads):
    """On a clock that ticks at each reading, so that the machine's speed does not matter."""
    set_threads(2)
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    model = TableRegressor(time_limit=600, random_state=0).fit(X, Y)
    assert 450 < next(ticks) < 720
    assert model.score(NEW, NEW_Y) > 0.5


def test_an_interrupt_stops_the_threads_and_leaves_it_unfitted(monkeypatch):
    advance, calls = _budget.Budget.advance, []

    def interrupting(self, done):
        calls.append(done)
        if len(calls) == 20:
            _thread.interrupt_main()
        time.sleep(0.01)
        return advance(self, done)

    monkeypatch.setattr(_budget.Budget, "advance", interrupting)
    before, model = threading.active_count(), TableRegressor()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert len(calls) < 250  # of over a thousand
    assert threading.active_count() == before
    assert not model.__sklearn_is_fitted__()


def test_progress_is_shown_only_on_request(capsys):
    TableRegressor().fit(SMALL[:30], SMALL_Y[:30])
    assert capsys.readouterr() == ("", "")
    TableRegressor(verbose=True).fit(SMALL[:30], SMALL_Y[:30])
    assert capsys.readouterr().err.endswith("100%\n")


ODD = {
    "ten rows": (SMALL[:10], SMALL_Y[:10]),
    "constant columns": (SMALL[["noise", "city"]].assign(noise=1, city="x"), SMALL_Y),
    "one huge value": (SMALL.assign(noise=[1e30, *SMALL.noise[1:]]), SMALL_Y),
    "huge columns": (SMALL.assign(noise=SMALL.noise * 1e300, tiny=SMALL.noise * 1e-310), SMALL_Y),
    "a huge target": (SMALL, SMALL_Y * 1e300),
    "one value among gaps": (SMALL.assign(blank=[1, *[None] * 299]), SMALL_Y),
    "vectors": (SMALL.assign(pair=[[y, 0.0] for y in SMALL_Y]), SMALL_Y),
}


@pytest.mark.parametrize(("table", "y"), ODD.values(), ids=ODD)
def test_odd_tables_give_a_finite_model(table, y):
    model = TableRegressor(random_state=0).fit(table, y)
    rare = np.where(np.arange(len(y)) == 0, "once", np.where(y > np.median(y), "high", "low"))
    classifier = TableClassifier(random_state=0).fit(table, rare)
    results = (
        model.predict(table),
        model.predict_interval(table, 0.5),
        classifier.predict_proba(table),
    )
    assert all(np.isfinite(result).all() for result in results)
    for one in (model, classifier):
        assert np.isfinite(one.validation_score_)
        assert one.feature_importances_.sum() == pytest.approx(1)
    if len(table) > 10 and "size" in table:
        assert model.validation_score_ > 0.6


def test_a_small_table_of_copies_is_learnt():
    x = np.arange(100)[:, None] % 2
    assert TableClassifier(random_state=0).fit(x, x[:, 0]).score(x, x[:, 0]) == 1


def test_a_constant_target_is_predicted_exactly():
    model = TableRegressor().fit(SMALL, np.full(300, 0.1))
    assert_array_equal(model.predict_interval(NEW[:3]), np.full((3, 2), 0.1))


def test_identifiers_and_unseen_categories_are_warned_of():
    with pytest.warns(UserWarning, match="Left out 'name' .an identifier") as fitting:
        model = TableRegressor().fit(SMALL.assign(name=[f"n{i}" for i in range(300)]), SMALL_Y)
    with pytest.warns(UserWarning, match="'city' has 9 of 9") as predicting:
        assert np.isfinite(model.predict(NEW[:9].assign(city="Rome"))).all()
    assert fitting[0].filename == predicting[0].filename == __file__


def test_numbers_can_be_named_as_categories():
    code = np.random.default_rng(0).integers(5, size=200)
    for named in (["code"], [0]):
        model = TableRegressor(categorical=named).fit({"code": code}, code)
        with pytest.warns(UserWarning, match="never saw"):
            model.predict({"code": [2.5]})


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (TableRegressor(), np.where(np.arange(300) < 7, np.nan, 1), "missing .* in 7 of 300 rows"),
        (TableClassifier(), ["a", "b", None] * 100, "missing .* in 100 of 300 rows"),
        (TableClassifier(), ["a", "b", np.nan] * 100, "missing .* in 100 of 300 rows"),
        (TableClassifier(), pd.array(["a", "b", None] * 100, "string"), "in 100 of 300 rows"),
        (TableRegressor(), ["a"] * 300, "use TableClassifier"),
        (TableClassifier(), ["a"] * 300, "got 1 class"),
        (TableClassifier(class_weight={"A": 2}), ["a", "b"] * 150, "but the classes are"),
        (
            TableClassifier(class_weight={"Late": 10, "prompt": 1}),
            ["late", "prompt"] * 150,
            "has 'Late', but the classes are 'late', 'prompt'",
        ),
        (TableRegressor(time_limit=0), SMALL_Y, "time_limit must be"),
        (TableRegressor(method="best"), SMALL_Y, "method must be one of"),
        (TableRegressor(categorical=["town"]), SMALL_Y, "no column 'town'"),
        (TableRegressor(), SMALL_Y[:5], "a row for each of 300"),
    ],
)
def test_bad_input_names_the_cause(model, y, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(SMALL, y)


@pytest.mark.parametrize(("coverage", "message"), [(90, "between 0 and 1"), (0.9999, "600 rows")])
def test_a_coverage_that_cannot_be_kept_is_refused(regressor, coverage, message):
    with pytest.raises(ValueError, match=message):
        regressor.predict_interval(NEW, coverage)


def test_a_fold_may_lack_a_class_if_every_other_has_a_weight():
    model = TableClassifier(class_weight={"a": 3, "b": 1, "rare": 9}, random_state=0)
    shares = model.fit({"x": [1] * 300}, ["a", "b"] * 150).predict_proba({"x": [1]})
    assert shares[0, 0] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("kind", [TableRegressor, TableClassifier])
def test_a_table_with_no_usable_column_is_refused(kind):
    table = SMALL[["blank"]].assign(name=[f"n{i}" for i in range(300)])
    with pytest.raises(ValueError, match=r"no column of .* 'blank' .empty., 'name' .an identifier"):
        kind().fit(table, np.arange(300) % 2)


def test_a_column_that_is_left_out_has_no_importance_even_in_a_constant_model():
    model = TableRegressor().fit(SMALL[["blank", "noise"]], np.ones(300))
    assert model.feature_importances_.tolist() == [0, 1]
