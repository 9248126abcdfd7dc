"""The Matérn, softmax and pointwise samplers."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import Matern

from orthogon import (
    GaussianEnsemble,
    MaternSampler,
    PointwiseSampler,
    SoftmaxSampler,
    pointwise_kernel,
)

ACTIVATIONS = {
    "linear": lambda a: a,
    "sign": lambda a: 2.0 * (a >= 0) - 1,
    "step": lambda a: 1.0 * (a >= 0),
    "relu": lambda a: a * (a > 0),
    "cos": np.cos,
    "erf": scipy.special.erf,
    "tanh": np.tanh,
}


def unit_rows(rows, columns):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


X5 = unit_rows(4, 5) * [[0.2], [0.5], [0.6], [0.7]]
CASES = {
    **{
        f"matern {nu}": (partial(MaternSampler, nu=nu, length_scale=0.8), Matern(0.8, nu=nu))
        for nu in (0.2, 1.5, np.inf)
    },
    "softmax": (SoftmaxSampler, lambda X: np.exp(X @ X.T)),
    **{
        name: (
            partial(PointwiseSampler, activation=name),
            partial(pointwise_kernel, activation=name),
        )
        for name in ("sign", "relu", "tanh")
    },
}


@pytest.mark.any_isa
@pytest.mark.parametrize(("make", "kernel"), CASES.values(), ids=CASES)
def test_every_method_estimates_the_kernel(any_method, make, kernel):
    draws = [
        make(n_components=501, method=any_method, random_state=s).fit_transform(X5)
        for s in range(24)
    ]
    estimates = np.array([Z @ Z.T for Z in draws])
    error = np.abs(estimates.mean(axis=0) - kernel(X5))
    assert (error <= 5 * estimates.std(axis=0) / np.sqrt(len(draws)) + 1e-12).all()


@pytest.mark.any_isa
@pytest.mark.parametrize(("make", "kernel"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("d", [10, 50])
def test_the_default_beats_independent_directions(make, kernel, d):
    X = unit_rows(40, d) * 0.6
    exact = kernel(X)

    def error(method):
        draws = (
            make(n_components=512, method=method, random_state=s).fit_transform(X)
            for s in range(20)
        )
        return np.mean([(Z @ Z.T - exact) ** 2 for Z in draws])

    assert error("auto") < 0.95 * error("iid")


@pytest.mark.parametrize("nu", [1e-3, 0.05, 30, 1e5, 1e12])
@pytest.mark.parametrize("method", ["haar", "iid"])
def test_matern_holds_at_extreme_smoothness(nu, method):
    X = np.array([[0, 0], [0.6, 0.8]], np.float32)
    Z = MaternSampler(nu=nu, n_components=60_000, method=method, random_state=0).fit_transform(X)
    assert Z[0] @ Z[1] == pytest.approx(Matern(nu=nu if nu < 100 else np.inf)(X)[0, 1], abs=0.015)


@pytest.mark.parametrize(("name", "function"), ACTIVATIONS.items())
@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-6), (np.float64, 1e-15)])
@pytest.mark.parametrize(("d", "n"), [(3, 4), (3, 1024), (300, 256)])
def test_fused_activations_keep_their_bound(name, function, dtype, bound, d, n):
    X = (
        unit_rows(120, d) * np.r_[0, np.logspace(-20, 9, 59), np.linspace(0.1, 4, 60)][:, None]
    ).astype(dtype)
    features = PointwiseSampler(activation=name, n_components=n, random_state=0).fit_transform(X)
    expected = function(GaussianEnsemble(d, n, random_state=0).project(X).astype(np.float64))
    assert features.dtype == dtype
    assert_allclose(features * n**0.5, expected, rtol=bound, atol=bound * (name == "cos"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_callable_gives_what_its_name_gives(dtype):
    X = unit_rows(300, 9).astype(dtype)
    named, called = (
        PointwiseSampler(activation=a, n_components=500, random_state=0).fit_transform(X)
        for a in ("tanh", np.tanh)
    )
    assert called.dtype == dtype
    assert_allclose(called, named, rtol=1e-6)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 3e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize(
    ("d", "n", "method"),
    [(3, 50, "haar"), (256, 512, "hadamard"), (100, 300, "hadamard"), (300, 300, "kac")],
)
def test_softmax_follows_its_formula(form, dtype, bound, d, n, method):
    X = unit_rows(37, d) * np.linspace(0, 1.3, 37)[:, None]
    features = SoftmaxSampler(n_components=n, method=method, random_state=0).fit_transform(
        form(X.astype(dtype))
    )
    W = GaussianEnsemble(d, n, method=method, random_state=0).matrix()
    assert_allclose(features, np.exp(X @ W.T - (X**2).sum(1)[:, None] / 2) / np.sqrt(n), rtol=bound)


def test_softmax_adds_repeated_sparse_entries_before_squaring():
    X = scipy.sparse.csr_array(([0.3, 0.4], [1, 1], [0, 2]), shape=(1, 500))
    sampler = SoftmaxSampler(random_state=0).fit(X)
    assert_allclose(sampler.transform(X), sampler.transform(X.toarray()))
    assert_array_equal(X.data, [0.3, 0.4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax_warns_at_large_norms_and_never_overflows(dtype):
    # A row that lies along a direction has the largest feature there is: about exp(d / 2).
    W = GaussianEnsemble(2000, 64, method="hadamard", random_state=0).matrix()
    X = np.vstack([W[:2], unit_rows(4, 2000) * [[3], [40], [1e4], [1e25]]]).astype(dtype)
    with pytest.warns(UserWarning, match=r"Past 1\.44, the variance of 64 softmax features"):
        features = SoftmaxSampler(n_components=64, random_state=0).fit_transform(X)
    assert np.isfinite(features).all()
    assert (features[2] > 0).all()
    assert (features[-2:] == 0).all()


def test_the_warning_of_long_rows_points_at_the_caller():
    sampler = SoftmaxSampler().fit([[9.0]])
    with pytest.warns(UserWarning, match="X has a row of norm 9") as caught:
        sampler.transform([[9.0]])
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "sampler",
    [
        MaternSampler(),
        SoftmaxSampler(),
        *(PointwiseSampler(activation=a) for a in [*ACTIVATIONS, np.abs]),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_nan_and_infinity_are_refused(sampler, value, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit([[0.0, 0.0]]).transform(np.array([[0.0, 0.1], [value, 0.0]]))


def test_features_too_large_for_half_precision_are_refused():
    with pytest.raises(ValueError, match="overflow float16"):
        PointwiseSampler(n_components=4, random_state=0).fit_transform(
            np.full((1, 64), 6e4, np.float16)
        )


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (MaternSampler(nu=0), "nu must be .* above 0, got 0"),
        (MaternSampler(length_scale=-1), "length_scale must be .* got -1"),
        (PointwiseSampler(activation="gelu"), "activation must be .* got 'gelu'"),
        (PointwiseSampler(activation=np.sum), r"gave shape \(\)"),
        (PointwiseSampler(activation=lambda a: a * 1j), "dtype complex128"),
        (PointwiseSampler(activation=lambda a: a * np.nan), "gave nan"),
    ],
)
def test_bad_arguments_are_named(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit_transform(X5)
