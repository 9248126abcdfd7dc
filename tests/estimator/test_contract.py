"""What every estimator must do: scikit-learn's checks, grid search, and being stored."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks

import orthogon
from orthogon import (
    CrossPolytopeHasher,
    MaternSampler,
    OrthogonalRandomProjection,
    PointwiseSampler,
    RandomFeatureClassifier,
    RandomFeatureRidge,
    RBFSampler,
    SignHasher,
    SoftmaxSampler,
    VectorQuantizer,
)

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.filterwarnings("ignore:X has a row of norm"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataDimensionalityWarning"),
]

SAMPLERS = [
    RBFSampler(),
    RBFSampler(gamma="median", method="hadamard"),
    RBFSampler(gamma="scale", n_components=7),
    MaternSampler(),
    SoftmaxSampler(),
    PointwiseSampler(),
    OrthogonalRandomProjection(3),
]
CODERS = [SignHasher(), SignHasher(n_bits=13, center=True), CrossPolytopeHasher(center=True)]
CODERS += [VectorQuantizer(), VectorQuantizer(bits=8, metric="l2"), VectorQuantizer(metric="ip")]
MODELS = [
    RandomFeatureRidge(),
    RandomFeatureClassifier(),
    RandomFeatureRidge(features=RBFSampler(gamma="median", n_components=200)),
]
X, Y = load_iris(return_X_y=True)
X = (X - X.mean(axis=0)) / 3


def test_every_public_estimator_is_listed():
    public = [getattr(orthogon, name) for name in orthogon.__all__]
    classes = {c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)}
    classes -= {orthogon.TableRegressor, orthogon.TableClassifier}  # checked in tests/boosting
    assert classes == {type(estimator) for estimator in SAMPLERS + CODERS + MODELS}


def checks_with_zero_rows(estimator):
    if getattr(estimator, "metric", None) != "cosine":
        return {}
    names = (
        "estimators_dtypes",
        *(f"estimator_sparse_{form}" for form in ("tag", "array", "matrix")),
    )
    return {f"check_{name}": "a zero vector has no cosine, and is refused" for name in names}


@estimator_checks.parametrize_with_checks(
    SAMPLERS + CODERS + MODELS, expected_failed_checks=checks_with_zero_rows
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", SAMPLERS + CODERS + MODELS, ids=repr)
def test_scikit_learn_checks_of_names_and_pandas(estimator):
    checks = [estimator_checks.check_dataframe_column_names_consistency]
    if hasattr(estimator, "transform"):
        checks += [
            estimator_checks.check_get_feature_names_out_error,
            estimator_checks.check_transformer_get_feature_names_out_pandas,
            estimator_checks.check_set_output_transform_pandas,
            estimator_checks.check_global_output_transform_pandas,
        ]
    for check in checks:
        check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("sampler", SAMPLERS, ids=repr)
def test_a_sampler_works_in_a_grid_search(sampler):
    pipeline = Pipeline(
        [("map", clone(sampler).set_params(random_state=0)), ("fit", RidgeClassifier(0.1))]
    )
    search = GridSearchCV(pipeline, {"map__n_components": [1, 50]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"map__n_components": 50}


@pytest.mark.parametrize("kind", [RandomFeatureRidge, RandomFeatureClassifier])
@pytest.mark.parametrize("features", [None, RBFSampler()])
def test_a_grid_search_reaches_the_features_even_of_the_default(kind, features):
    order = np.random.default_rng(0).permutation(len(X))
    grid = {"features__gamma": [1e4, 1.0], "features__n_components": [64], "alpha": [0.1]}
    search = GridSearchCV(kind(features=features, random_state=0), grid, cv=3).fit(
        X[order], Y[order]
    )
    assert search.best_estimator_.features_.gamma_ == 1
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("estimator", SAMPLERS + CODERS + MODELS, ids=repr)
def test_copies_give_the_same_bytes(estimator, tmp_path):
    frame = pd.DataFrame(X).add_prefix("x")
    y = pd.Series(np.array(["a", "b", "c"], object)[Y]) if is_classifier(estimator) else Y
    fitted = clone(estimator).fit(frame, y)
    call = "transform" if hasattr(fitted, "transform") else "predict"
    orthogon.save(fitted, tmp_path / "e.npz")
    for twin in (
        orthogon.load(tmp_path / "e.npz"),
        pickle.loads(pickle.dumps(fitted)),
        copy.deepcopy(fitted),
    ):
        assert repr(twin) == repr(fitted)
        assert_array_equal(getattr(twin, call)(frame), getattr(fitted, call)(frame))
