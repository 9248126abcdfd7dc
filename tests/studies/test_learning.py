"""The optimisation in the descent, zas and parity studies, against independent derivatives."""

import math
from itertools import combinations, islice

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.stats import special_ortho_group
from sklearn.datasets import load_digits

from orthogon import Givens
from orthogon.studies import _deep_linear, _deep_residual, _descent, _parity
from orthogon.studies._data import Data

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize("kind", ["nearest", "principal"])
def test_a_problems_gradient_minimum_and_curvature_are_right(kind):
    M, Q = special_ortho_group.rvs(4, 2, random_state=0)
    C = Q @ np.diag([5.0, 3, 2, 1]) @ Q.T
    problem = _descent.nearest(Q) if kind == "nearest" else _descent.principal(C)
    numeric = approx_fprime(M.ravel(), lambda m: problem.objective(m.reshape(4, 4)))
    np.testing.assert_allclose(problem.gradient(M).ravel(), numeric, atol=1e-5)
    assert problem.objective(Q) == pytest.approx(problem.least)

    def curvature(M, pair, h=1e-3):
        values = [problem.objective(M @ Givens(4, [pair], [t]).matrix()) for t in (-h, 0, h)]
        return abs(np.diff(values, 2).item()) / h**2

    most = max(curvature(at, pair) for at in (M, Q) for pair in combinations(range(4), 2))
    assert most == pytest.approx(problem.curvature, rel=1e-4)


def test_in_the_plane_the_gain_over_the_bound_has_a_closed_form():
    start, target = special_ortho_group.rvs(2, 2, random_state=3)
    cos = np.trace(start.T @ target) / 2
    assert _descent.run(2, 4, 3)["least ratio"] == pytest.approx(2 / (1 + cos), rel=1e-3)


def test_the_deep_linear_gradient_matches_autograd():
    W, target = _deep_linear.make_start("Xavier", 3, 4, 0), _deep_linear.make_target("", 3, 0)
    first, second = islice(_deep_linear.descend(W, target, 0.1), 2)
    weights = torch.tensor(W, requires_grad=True)
    loss = (torch.linalg.multi_dot(list(weights)[::-1]) - torch.tensor(target)).square().sum() / 2
    loss.backward()
    assert first.loss == pytest.approx(loss.item())
    np.testing.assert_allclose(second.weights, W - 0.1 * weights.grad.numpy())


def test_the_best_rate_is_chosen_and_a_failure_is_reported(monkeypatch):
    monkeypatch.setattr(_deep_linear, "_RATES", (100, 0.03, 0.06, 0.05))
    solved = _deep_linear.solve("ZAS", "−I", 25, 6, 1000, 0)
    assert solved == {"loss": 1e-10, "taken": 215, "rate": 0.01}
    stuck = _deep_linear.solve("near identity", "−I", 25, 6, 1000, 0)
    assert stuck["taken"] == 1000
    assert stuck["loss"] > 0.49  # a half for each eigenvalue that stays at zero


def test_the_first_step_from_zas_moves_only_the_last_layer():
    path = _deep_linear.check_bounds("small", 4, 8, None, 1, 0)
    eta = 1 / (144 * 8**2)
    assert path["eta"] == pytest.approx(eta)
    assert path["least fall"] == pytest.approx((1 - (1 - eta) ** 2) / (eta / 2), rel=1e-4)
    largest = np.linalg.norm(_deep_linear.make_target("small", 4, 0), 2)
    assert path["last"] == pytest.approx([0, (eta * largest) ** 2 * 4 * 8**2], rel=1e-4)
    assert (path["inner"], path["gradient"]) == ([0, 0], [2, 2])


def test_a_residual_network_descends_or_is_reported_to_overflow():
    digits = Data("digits", *load_digits(return_X_y=True))
    losses = _deep_residual.train("mZAS", digits, 50, 8, 3, 10, 0)["losses"]
    assert (len(losses), losses[0]) == (11, pytest.approx(math.log(10), rel=1e-4))
    assert (np.diff(losses) < 0).all()
    assert _deep_residual.train("Xavier", digits, 50, 32, 1000, 10, 0)["losses"] == []


def test_the_product_units_gradient_holds_where_a_factor_is_zero():
    X = np.random.default_rng(0).choice([-1.0, 1], (20, 4))
    w, y = np.array([0.5, 0.1, 0.9, 0.3]), X[:, 0] * X[:, 2]
    numeric = approx_fprime(w, lambda w: np.sum(((1 - w + w * X).prod(axis=1) - y) ** 2) / 2)
    np.testing.assert_allclose(_parity.product_gradient(w, X, y), numeric, atol=1e-5)


def test_a_kernel_that_only_memorises_meets_the_bound(monkeypatch):
    monkeypatch.setitem(_parity._KERNELS, "delta", lambda X, seed: np.eye(len(X)))
    result = _parity.run("bound", kernel="delta", d=6, seeds=2)
    for key in ("mean", "worst"):
        found = np.array(result[key])[:, 0]
        np.testing.assert_allclose(found, 1 - np.array(result["sizes"]) / 64, rtol=1e-4)


@pytest.mark.parametrize(
    ("learner", "learnt"), [("the procedure", 5), ("product unit", 5), ("MLP", 0)]
)
def test_which_learners_recover_a_parity_from_chosen_queries(learner, learnt):
    result = _parity.run("recovery", learner=learner, d=12, random=0, steps=100, seeds=5)
    assert result["learnt"] == learnt
