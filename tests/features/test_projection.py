import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.exceptions import DataDimensionalityWarning
from sklearn.random_projection import GaussianRandomProjection

from orthogon import OrthogonalRandomProjection

ORTHOGONAL = ["auto", "hadamard", "kac", "haar", "multi_rademacher", "butterfly"]
allow_growth = pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataDimensionalityWarning")


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def test_takes_scikit_learns_arguments_and_its_auto_size():
    assert (
        GaussianRandomProjection().get_params().items()
        <= OrthogonalRandomProjection().get_params().items()
    )
    projection = OrthogonalRandomProjection(eps=0.5).fit(normal(10, 1000))
    assert projection.n_components_ == 110
    assert projection.get_feature_names_out()[-1] == "orthogonalrandomprojection109"


@pytest.mark.parametrize("method", ORTHOGONAL)
@pytest.mark.parametrize(("d", "m"), [(2, 1), (10, 4), (50, 49), (100, 30), (1000, 110)])
def test_rows_are_orthogonal_and_of_one_length(method, d, m):
    P = OrthogonalRandomProjection(m, method=method, random_state=0).fit(normal(2, d)).components_
    assert_allclose(P @ P.T, np.eye(m) * d / m, atol=1e-12)


@allow_growth
@pytest.mark.parametrize("method", ORTHOGONAL)
@pytest.mark.parametrize(
    ("d", "m"), [(1, 1), (1, 5), (10, 10), (10, 37), (10, 200), (100, 100), (100, 333)]
)
def test_distances_are_kept_exactly_with_enough_components(method, d, m):
    X = normal(9, d)
    Y = OrthogonalRandomProjection(m, method=method, random_state=0).fit_transform(X)
    assert_allclose(pdist(Y), pdist(X), rtol=1e-12)


@allow_growth
@pytest.mark.parametrize("method", [*ORTHOGONAL, "iid"])
@pytest.mark.parametrize(("d", "m"), [(10, 4), (100, 30), (70, 333)])
def test_transform_and_its_inverse_are_those_of_the_components(method, d, m):
    X = normal(9, d)
    projection = OrthogonalRandomProjection(m, compute_inverse_components=True, method=method).fit(
        X
    )
    P = projection.components_
    assert_allclose(projection.transform(scipy.sparse.csr_array(X)), X @ P.T, atol=1e-12)
    assert_allclose(projection.inverse_components_, np.linalg.pinv(P), atol=1e-12)
    Y = normal(5, m)
    assert_allclose(projection.inverse_transform(Y), Y @ np.linalg.pinv(P).T, atol=1e-12)
    assert projection.inverse_transform(scipy.sparse.csr_array(Y, dtype="f4")).dtype == np.float32


def test_distances_are_unbiased_with_the_variance_of_a_uniform_subspace():
    d, m = 200, 100
    X = np.vstack([np.eye(d)[[0, -1]], np.full(d, d**-0.5)])
    squares = np.array(
        [
            (OrthogonalRandomProjection(m, random_state=s).fit_transform(X) ** 2).sum(1)
            for s in range(400)
        ]
    )
    variance = 2 * (d - m) / (m * (d + 2))  # half of a Gaussian matrix's 2 / m
    assert_allclose(squares.mean(axis=0), 1, atol=4 * np.sqrt(variance / 400))
    assert_allclose(squares.var(axis=0), variance, rtol=0.3)


def test_the_warning_of_too_many_components_points_at_the_caller():
    with pytest.warns(DataDimensionalityWarning) as caught:
        OrthogonalRandomProjection(5).fit(normal(3, 4))
    assert [warning.filename for warning in caught] == [__file__]


def test_more_components_than_columns_warns_as_in_scikit_learn():
    with pytest.warns(DataDimensionalityWarning):
        projection = OrthogonalRandomProjection(5).fit(normal(3, 4))
    assert not hasattr(projection, "inverse_components_")
    with pytest.raises(ValueError, match="5 columns, got 4"):
        projection.inverse_transform(normal(3, 4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "call for 1973 components.* Raise eps"),
        ({"eps": 1.5}, "eps must be below 1, got 1.5"),
        ({"n_components": 3, "method": "simplex"}, "method='simplex'"),
        ({"n_components": 3, "method": "kerdock"}, "method='kerdock'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        OrthogonalRandomProjection(**arguments).fit(normal(10, 20))
