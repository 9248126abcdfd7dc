"""What the estimators assume of the objects and the wrappers of other libraries."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline

import orthogon
from orthogon import OrthogonalRandomProjection, RandomFeatureRidge, RBFSampler, SoftmaxSampler

pytestmark = pytest.mark.any_isa

X = np.random.default_rng(0).normal(size=(40, 2))
COLUMNS, Y = {"x": X[:, 0], "X": X[:, 1]}, X[:, 1]


class Labelled:
    """Like an `xarray.DataArray` of NumPy data, with an axis named "columns"."""

    def __init__(self, values):
        self.values, self.shape, self.ndim = values, values.shape, values.ndim
        self.columns = range(values.shape[-1])

    def __dask_graph__(self):
        return None

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype)

    def __len__(self):
        return len(self.values)


def ridge():
    return RandomFeatureRidge(features=RBFSampler(gamma=0.1, n_components=16), random_state=0)


@pytest.fixture(scope="module")
def table_model():
    return orthogon.TableRegressor(time_limit=0.3, random_state=0).fit(COLUMNS, Y)


def test_an_xarray_is_not_taken_for_dask(table_model):
    found = ridge().fit(Labelled(X), Labelled(Y)).predict(Labelled(X))
    assert_array_equal(found, ridge().fit(X, Y).predict(X))
    for table in (Labelled(X), {name: Labelled(own) for name, own in COLUMNS.items()}):
        assert_array_equal(table_model.predict(table), table_model.predict(X))
    (index := orthogon.VectorIndex()).add(Labelled(X))
    assert_array_equal(index.search(Labelled(X))[1], index.search(X)[1])


@pytest.mark.parametrize("frame", [pa.record_batch, pl.LazyFrame])
def test_a_record_batch_or_a_lazy_frame_is_matched_by_name(table_model, frame):
    assert_array_equal(
        table_model.predict(frame(dict(reversed(COLUMNS.items())))), table_model.predict(X)
    )
    fitted = orthogon.TableRegressor(time_limit=0.01).fit(frame(COLUMNS), Y)
    assert fitted.feature_names_in_.tolist() == ["x", "X"]


def test_one_column_cannot_stand_for_two_that_differ_in_case(table_model):
    with pytest.raises(ValueError, match="one column, 'x', for both 'x' and 'X'"):
        table_model.predict({"x": Y})
    with pytest.warns(UserWarning, match=r"Left out 'X' \(not in Table b\)"):
        result = orthogon.drift_test(COLUMNS, {"x": Y}, n_permutations=9)
    assert list(result.columns) == ["X", "x"]
    assert result.columns["X"] == 0 < result.columns["x"]


def test_a_whole_number_past_any_float_is_named(table_model):
    frame = pa.table(COLUMNS).to_pandas()[:2].astype(object)
    frame.loc[1, "x"] = 10**400
    with pytest.raises(ValueError, match="row 1, column 'x' holds '1000"):
        table_model.predict(frame)


@pytest.mark.parametrize(
    "call",
    [
        lambda: SoftmaxSampler().fit_transform(X),
        lambda: make_pipeline(SoftmaxSampler(), RBFSampler()).fit_transform(X),
        lambda: RandomFeatureRidge(features=SoftmaxSampler()).fit(X, Y),
        lambda: OrthogonalRandomProjection(3).fit_transform(X),
    ],
)
def test_a_warning_points_at_the_users_line(call):
    with pytest.warns(UserWarning, match=r"row of norm|nothing is reduced") as caught:
        call()
    assert {(one.filename, one.lineno) for one in caught} == {
        (__file__, call.__code__.co_firstlineno)
    }


def test_ridge_refuses_overflow_without_a_warning_and_stays_as_it_was():
    model = ridge().fit(X, Y)
    before = model.predict(X)
    for learn in (ridge().fit, model.partial_fit):
        with pytest.raises(ValueError, match=r"overflow\. Rescale"):
            learn(X, Y * 1e200)
    assert_array_equal(model.predict(X), before)


def test_the_selectors_that_ridge_recommends_find_the_column():
    selector = SequentialFeatureSelector(ridge(), n_features_to_select=1, cv=2).fit(X, Y)
    assert selector.get_support().tolist() == [False, True]
    assert permutation_importance(ridge().fit(X, Y), X, Y).importances_mean.argmax() == 1


def test_a_category_stays_one_when_dasks_partitions_differ_in_theirs():
    frame = pd.DataFrame({"code": np.repeat([1, 300], 20), "x": Y})
    lazy = dask.dataframe.from_pandas(frame, 2).astype({"code": "category"})
    model = orthogon.TableRegressor(time_limit=0.01).fit(lazy, Y)
    with pytest.warns(UserWarning, match="never saw, such as '7'"):
        model.predict(frame.assign(code=7))


def test_a_masked_loss_is_not_taken_for_zero():
    def loss(x):
        return np.ma.masked if x[0] > 1 else 5 + x @ x

    assert orthogon.minimize(loss, [1.0, 1.0], max_evaluations=100, random_state=0).fun >= 5


def test_originals_may_be_in_any_sparse_format():
    (index := orthogon.VectorIndex()).add(X)
    found = index.search(X, 3, rerank=scipy.sparse.coo_matrix(X))
    assert_array_equal(found, index.search(X, 3, rerank=X))


def test_polars_widest_integers_are_numbers(table_model):
    frame = pl.DataFrame({"x": [1, None], "X": [2, 3]})
    assert_array_equal(table_model.predict(frame.cast(pl.Int128)), table_model.predict(frame))
