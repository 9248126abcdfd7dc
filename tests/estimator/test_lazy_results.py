"""A lazy Dask result holds what was drawn when `transform` was called, and not the estimator."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import TransformerMixin

import orthogon

pytestmark = pytest.mark.any_isa

PUBLIC = [getattr(orthogon, name) for name in orthogon.__all__]
TRANSFORMERS = [c for c in PUBLIC if isinstance(c, type) and issubclass(c, TransformerMixin)]
ARGUMENTS = {"OrthogonalRandomProjection": {"n_components": 3}, "SignHasher": {"center": True}}
X = np.random.default_rng(0).normal(size=(40, 6)) / 6


@pytest.fixture(params=TRANSFORMERS, ids=lambda kind: kind.__name__)
def fitted(request):
    return request.param(random_state=0, **ARGUMENTS.get(request.param.__name__, {})).fit(X)


def test_a_refit_before_compute_leaves_the_result_unchanged(fitted):
    expected = fitted.transform(X)
    lazy = fitted.transform(da.from_array(X, chunks=-1))
    fitted.set_params(random_state=1).fit(X + 1)
    assert not np.array_equal(fitted.transform(X), expected)
    # This scheduler shares objects with the graph, where a cluster would work on copies.
    assert_array_equal(lazy.compute(scheduler="synchronous"), expected)


def test_a_refit_on_other_columns_leaves_the_result_unchanged(fitted):
    expected = fitted.transform(X)
    lazy = fitted.transform(da.from_array(X, chunks=-1))
    fitted.fit(X[:, :4])
    assert_array_equal(lazy.compute(scheduler="synchronous"), expected)


@pytest.mark.parametrize("kind", [orthogon.RandomFeatureRidge, orthogon.RandomFeatureClassifier])
def test_more_fitting_leaves_a_prediction_unchanged(kind):
    y = (X[:, 0] > 0).astype(int)
    model = kind(features=orthogon.RBFSampler(gamma=3), random_state=0).fit(X, y)
    expected, lazy = model.predict(X), model.predict(da.from_array(X, chunks=-1))
    model.partial_fit(X, 1 - y).fit(X, 1 - y)
    assert_array_equal(lazy.compute(scheduler="synchronous"), expected)
