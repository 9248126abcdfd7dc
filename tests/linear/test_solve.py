"""The solver, with no estimator around it."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from orthogon.linear._moments import Moments
from orthogon.linear._solve import RidgeSolver

pytestmark = pytest.mark.any_isa

Z, Y, OTHER = np.split(np.random.default_rng(0).normal(size=(50, 12)), [8, 10], axis=1)


@pytest.fixture
def solver():
    moments = Moments(8, 2)
    moments.add([(slice(0, 50), Z)], Y, None)
    return RidgeSolver(moments)


@pytest.mark.parametrize("alpha", [0, 1e-3, 10])
def test_any_alpha_gives_scikit_learns_weights(solver, alpha):
    expected, solution = Ridge(alpha).fit(Z, Y), solver.solve(alpha)
    assert_allclose(solution.coef, expected.coef_.T, atol=1e-10)
    assert_allclose(solution.intercept, expected.intercept_, atol=1e-10)


def test_one_factor_serves_other_targets(solver, monkeypatch):
    solver.solve(2)
    expected = Ridge(2).fit(Z, OTHER).coef_.T
    monkeypatch.delattr(scipy.linalg.lapack, "dpotrf")
    assert_allclose(solver.weights(2, (Z - Z.mean(axis=0)).T @ OTHER), expected, atol=1e-10)


def test_the_least_loss_is_chosen_and_a_tie_goes_to_the_largest_alpha(solver):
    assert solver.best([0.1, 1, 10], lambda solution: abs(solution.alpha - 2)).alpha == 1
    assert solver.best([0.1, 10, 1], lambda solution: 0).alpha == 10
