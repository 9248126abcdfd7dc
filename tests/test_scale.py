"""A rule that takes its scale from the data gives the same answer at any scale, or refuses."""

import numpy as np
import pytest
import scipy.sparse
import torch

import orthogon
from orthogon.nn import mmd_loss

pytestmark = pytest.mark.any_isa

X, Y = np.random.default_rng(0).standard_normal((2, 60, 4)) + np.array([0, 0.5])[:, None, None]
SEED = {"random_state": 0}


def loss(gamma):
    return lambda x, y: float(mmd_loss(torch.tensor(x), torch.tensor(y), gamma=gamma, **SEED))


def ridge(x, y):
    return orthogon.RandomFeatureRidge(alpha=[1e-3, 1, 1e3], **SEED).fit(X, x[:, 0]).alpha_


RULES = {
    "mmd": lambda x, y: orthogon.mmd(x, y, **SEED),
    "mmd by variance": lambda x, y: orthogon.mmd(x, y, gamma="scale", n_components=None),
    "test": lambda x, y: orthogon.mmd_test(x, y, n_permutations=99, **SEED).pvalue,
    "drift": lambda x, y: orthogon.drift_test(x, y, n_permutations=99, **SEED).statistic,
    "sparse median": lambda x, y: orthogon.RBFSampler(gamma="median", **SEED).fit_transform(
        scipy.sparse.csr_array(x)
    )[0, 0],
    "alpha": ridge,
    "loss": loss("median"),
    "loss by variance": loss("scale"),
}


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e-100, "f8"), (1e100, "f8"), (1e-25, "f4"), (1e25, "f4")]
)
def test_the_answer_is_the_same(name, scale, dtype):
    scaled = ((scale * rows).astype(dtype) for rows in (X, Y))
    assert RULES[name](*scaled) == pytest.approx(RULES[name](X, Y), rel=1e-3)


@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")
@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e-160, 1e200])
def test_squares_out_of_range_are_refused_or_do_no_harm(name, scale):
    if name.startswith("loss"):
        assert RULES[name](scale * X, scale * Y) == pytest.approx(RULES[name](X, Y))
    else:
        with pytest.raises(ValueError, match="Rescale"):
            RULES[name](scale * X, scale * Y)
