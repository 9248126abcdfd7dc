import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from orthogon import GaussianEnsemble, RBFSampler
from orthogon.directions._kerdock import kerdock_set


@pytest.mark.parametrize("width", [4, 16, 64])
def test_the_bases_are_mutually_unbiased(width):
    n_bases, vectors = width // 2 + 1, kerdock_set(width)
    same_basis = np.kron(np.eye(n_bases), np.ones((width, width)))
    expected = np.where(same_basis, np.eye(len(vectors)), width**-0.5)
    assert_allclose(np.abs(vectors @ vectors.T), expected, atol=1e-14)


@pytest.mark.parametrize(("d", "width"), [(3, 4), (11, 16), (64, 64)])
def test_whole_sets_average_fourth_powers_exactly(d, width):
    ensemble = GaussianEnsemble(d, width * (width + 2), method="kerdock", random_state=0)
    x = np.random.default_rng(0).normal(size=d)
    cosines = ensemble.project(x / np.linalg.norm(x)) / ensemble._directions.lengths
    assert np.mean(cosines**4) == pytest.approx(3 / (width * (width + 2)), rel=1e-12)


@pytest.mark.any_isa
@pytest.mark.parametrize("d", [1, 2, 3, 16, 63, 64])
@pytest.mark.parametrize("m", [37, 1000])
def test_no_bandwidth_is_biased(d, m):
    distances = np.array([1, 2, 4])[:, None, None]
    differences = distances * np.array([np.eye(d)[0], np.eye(d)[-1], np.full(d, d**-0.5)])
    draws = (
        GaussianEnsemble(d, m, method="kerdock", random_state=s)
        for s in range(min(60_000 // m, 1000))
    )
    estimates = np.array([np.cos(e.project(differences)).mean(axis=2) for e in draws])
    bias = np.abs(estimates.mean(axis=0) - np.exp(-(distances[:, 0] ** 2) / 2))
    assert bias[0].max() < 0.01  # at a kernel value of 0.607
    assert (bias < 4.5 * estimates.std(axis=0) / np.sqrt(len(estimates))).all()


def test_it_is_far_better_than_haar_when_wide_and_no_worse_when_narrow():
    X = np.random.default_rng(0).normal(size=(100, 16))

    def error(method, gamma):
        samplers = (
            RBFSampler(gamma=gamma, n_components=2048, method=method, random_state=s)
            for s in range(10)
        )
        return np.mean(
            [
                (Z @ Z.T - rbf_kernel(X, gamma=gamma)) ** 2
                for Z in (s.fit_transform(X) for s in samplers)
            ]
        )

    assert 8 * error("kerdock", 1 / 64) < error("haar", 1 / 64)
    assert error("kerdock", 1 / 4) < 1.02 * error("haar", 1 / 4)


@pytest.mark.parametrize(
    ("d", "n", "chosen"),
    [
        (2, 2048, "haar"),
        (4, 100, "kerdock"),
        (5, 2048, "haar"),
        (16, 100, "haar"),
        (16, 288, "kerdock"),
        (32, 2048, "kerdock"),
        (50, 1000, "hadamard"),
        (50, 1024, "kerdock"),
        (65, 8192, "hadamard"),
    ],
)
def test_where_auto_takes_it(d, n, chosen):
    assert RBFSampler(n_components=n).fit(np.ones((1, d))).method_ == chosen


def test_more_than_64_columns_are_refused():
    with pytest.raises(ValueError, match=r'at most 64 columns, got 65\. Use "hadamard"'):
        RBFSampler(method="kerdock").fit(np.ones((1, 65)))


@pytest.mark.parametrize("d", [33, 50, 64])
@pytest.mark.parametrize("m", [1, 63, 64, 65, 1000, 2112, 2113, 5000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_signs_and_hadamard_transforms_give_the_matrix(d, m, dtype):
    ensemble = GaussianEnsemble(d, m, method="kerdock", random_state=0)
    X = np.random.default_rng(0).normal(size=(7, d)).astype(dtype)
    for form in X, np.asfortranarray(X), scipy.sparse.csr_array(X):
        assert_allclose(
            ensemble.project(form), X @ ensemble.matrix().T, atol=300 * np.finfo(dtype).eps
        )


def test_a_seed_keeps_its_directions_above_32_columns():
    rows = GaussianEnsemble(40, 2500, method="kerdock", random_state=0).matrix()
    assert_allclose(
        rows[[0, 1234, -1], [0, 7, -1]], [0.0540668207, -1.3820971861, 0.1557923772], atol=1e-9
    )
