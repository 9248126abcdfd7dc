import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import special_ortho_group

from orthogon import Givens, HadamardChain, givens_descent

pytestmark = pytest.mark.any_isa


def distance_to(target):
    return (lambda M: np.sum((M - target) ** 2) / 2), (lambda M: M - target)


def brockett(d, seed):
    """tr(MᵀAM·N), whose second derivative along a rotation is at most twice the two spreads."""
    A = np.random.default_rng(seed).standard_normal((d, d))
    A, N = A + A.T, np.arange(d) / d
    bound = 2 * np.ptp(np.linalg.eigvalsh(A)) * np.ptp(N)
    return (lambda M: np.sum(M * (A @ M) * N)), (lambda M: 2 * A @ M * N), bound


def rippled(d, seed):
    """With dips far narrower than the line search's grid."""
    C = np.random.default_rng(seed).standard_normal((d, d))
    size = np.linalg.norm(C, "nuc")
    return (
        (lambda M: np.sin(20 * np.sum(C * M))),
        (lambda M: 20 * np.cos(20 * np.sum(C * M)) * C),
        400 * size**2 + 20 * size,
    )


@pytest.mark.parametrize("problem", [brockett, rippled])
@pytest.mark.parametrize("seed", range(4))
def test_each_step_gains_what_the_descent_bound_promises(problem, seed):
    d = 6
    objective, gradient, B = problem(d, seed)
    result = givens_descent(objective, d, gradient=gradient, max_steps=30)
    pairs, angles, promised = result.transform.pairs, result.transform.angles, []
    for t in range(result.nit):
        M = Givens(d, pairs[len(pairs) - t :], angles[len(pairs) - t :]).matrix()
        slopes = M.T @ gradient(M) - gradient(M).T @ M
        assert objective(M) == pytest.approx(result.history[t])
        assert abs(slopes[tuple(pairs[-1 - t])]) == pytest.approx(abs(slopes).max())
        promised.append(np.sum(slopes**2) / (2 * d * (d - 1) * B))
    assert result.nit > 0
    assert (-np.diff(result.history) >= np.array(promised) - 1e-14).all()


@pytest.mark.parametrize("with_gradient", [True, False])
def test_it_finds_a_rotation(with_gradient):
    target = special_ortho_group(4, seed=0).rvs()
    objective, gradient = distance_to(target)
    result = givens_descent(objective, 4, gradient=gradient if with_gradient else None)
    assert isinstance(result.transform, Givens)
    assert len(result.history) - 1 == result.nit == len(result.transform.angles) < 1000
    assert_allclose(result.transform.matrix(), target, atol=1e-6)


def test_disjoint_rotations_are_recovered_one_step_each():
    objective, gradient = distance_to(Givens(6, [(0, 4), (1, 2), (3, 5)], [3, -0.01, 1]).matrix())
    assert givens_descent(objective, 6, gradient=gradient, max_steps=3).fun < 1e-12


@pytest.mark.parametrize(
    "start",
    [
        np.diag([1, -1, 1, 1]),
        HadamardChain(4, random_state=0),
        special_ortho_group(4, seed=1).rvs().astype("f4"),
    ],
)
def test_a_start_is_part_of_the_result_and_keeps_its_determinant(start):
    M = start.matrix() if hasattr(start, "matrix") else start
    objective, gradient = distance_to(special_ortho_group(4, seed=0).rvs())
    result = givens_descent(objective, start, gradient=gradient, max_steps=20)
    assert result.history[0] == pytest.approx(objective(M))
    assert result.fun == pytest.approx(objective(result.transform.matrix()), abs=1e-12)
    assert np.linalg.det(result.transform.matrix()) == pytest.approx(np.linalg.det(M), abs=1e-5)


def test_with_nothing_to_gain_it_stops_at_once():
    assert givens_descent(lambda M: 1.0, 3).nit == givens_descent(np.sum, 1).nit == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": np.ones((2, 2))}, "orthogonal matrix"),
        ({"start": 10**6}, "past the limit"),
        ({"objective": lambda M: np.nan}, "one finite number"),
        ({"gradient": lambda M: np.ones((2, 2))}, r"shape \(3, 3\)"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        givens_descent(**{"objective": np.sum, "start": 3} | change)
