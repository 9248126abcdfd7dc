"""`GivensLinear`, and its choice of pairs."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from orthogon import Givens
from orthogon.nn import GivensLinear
from orthogon.nn.structured._pairs import choose_pairs


def oracle(layer, x):
    """A rotation at a time, under autograd."""
    width = max(layer.in_features, layer.out_features)
    columns = list(torch.nn.functional.pad(x, (0, width - x.shape[1])).T)
    for (i, j), cos, sin in zip(
        layer.pairs.tolist(), layer.angles.cos(), layer.angles.sin(), strict=True
    ):
        columns[i], columns[j] = (
            columns[i] * cos - columns[j] * sin,
            columns[i] * sin + columns[j] * cos,
        )
    return torch.stack(columns[: layer.out_features], 1) * layer.scale + layer.bias


def two_orders(call, layer, x):
    leaves, y = [x, *layer.parameters()], call(x)
    first = torch.autograd.grad(y.sin().sum(), leaves, create_graph=True)
    return y, first, torch.autograd.grad(sum(g.sin().sum() for g in first), leaves)


@given(
    n=st.integers(2, 20),
    m=st.integers(1, 20),
    spare=st.integers(1, 20),
    rows=st.sampled_from([1, 7, 8, 16, 17, 40]),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    transposed=st.booleans(),
)
def test_values_and_two_derivatives_agree_with_autograd(n, m, spare, rows, dtype, transposed):
    torch.manual_seed(n)
    layer = GivensLinear(n, m, max(n - m, 0) + spare, dtype=dtype)
    for parameter in layer.parameters():
        parameter.data.uniform_(-1, 1)
    x = (
        torch.randn(n, rows, dtype=dtype).T if transposed else torch.randn(rows, n, dtype=dtype)
    ).requires_grad_()
    tolerance = 5e-3 if dtype is torch.float32 else 1e-10
    expected = two_orders(lambda x: oracle(layer, x), layer, x)
    assert_close(two_orders(layer, layer, x), expected, atol=tolerance, rtol=tolerance)


def test_given_pairs_make_that_givens_transform_and_are_stored(path):
    pairs = [(0, 3), (2, 1), (3, 2), (0, 3)]
    source, layer = GivensLinear(4, 4, 4, pairs=pairs), GivensLinear(4, 4, 4)
    layer.load_state_dict(source.state_dict())
    expected = Givens(4, pairs, source.angles.detach().numpy()).matrix()
    assert_close(layer.weight, torch.tensor(expected).float())


def test_threads_change_no_byte():
    layer, x = GivensLinear(64, 50, 400), torch.randn(1100, 64, requires_grad=True)
    gradient, before, results = torch.randn(1100, 50), torch.get_num_threads(), []
    for n_threads in (1, 3):
        torch.set_num_threads(n_threads)
        results.append((y := layer(x), torch.autograd.grad(y, [x, *layer.parameters()], gradient)))
    torch.set_num_threads(before)
    assert_close(*results, atol=0, rtol=0)
    assert_close(
        results[0][1],
        torch.autograd.grad(oracle(layer, x), [x, *layer.parameters()], gradient),
        atol=1e-3,
        rtol=1e-3,
    )


def test_no_activation_is_saved():
    layer, saved = GivensLinear(16, 16, 500), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: saved.append(t.numel()), lambda _: None
    ):
        layer(torch.randn(1000, 16, requires_grad=True))
    assert sum(saved) == 1000 * 16 + 3 * 500 + 16


@pytest.mark.any_isa
def test_every_schedule_connects_what_it_can_and_wastes_no_angle():
    for n, m in itertools.product([1, 2, 3, 4, 5, 8, 11, 17, 32], repeat=2):
        width = max(n, m)
        for count in range(max(n - m, 0), 4 * width * (width > 1) or 1):
            pairs = choose_pairs(n, m, count).tolist()
            # The inputs that have reached each coordinate, and whether it reaches an output.
            sources, useful = [1 << i if i < n else 0 for i in range(width)], np.arange(width) < m
            for i, j in pairs:
                sources[i] = sources[j] = sources[i] | sources[j]
                assert sources[i]
            for i, j in reversed(pairs):
                useful[i] = useful[j] = useful[i] | useful[j]
                assert useful[i]
            assert len(pairs) == count
            assert useful[:n].all()
            if count >= n + m - min(n, m, 4) // 2 - 2:
                assert set(sources[:m]) == {2**n - 1}


@pytest.mark.any_isa
@pytest.mark.parametrize(
    "shape", [(64, 64, 200), (17, 64, 100), (64, 6, 200), (11, 32, 50), (32, 3, 50)]
)
def test_at_the_papers_sizes_each_angle_moves_the_matrix_in_its_own_way(shape):
    layer = GivensLinear(*shape, dtype=torch.float64)
    weights = [
        torch.autograd.grad(layer.weight, layer.angles, torch.randn(shape[1], shape[0]).double())[0]
        for _ in range(shape[2] + 20)
    ]
    assert torch.linalg.matrix_rank(torch.stack(weights), rtol=1e-10) >= 0.95 * shape[2]
    assert layer(torch.randn(2000, shape[0]).double()).square().mean().item() == pytest.approx(
        1, rel=0.1
    )


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="Use at least 58"):
        GivensLinear(64, 6, 57)
    with pytest.raises(ValueError, match="no pair to rotate"):
        GivensLinear(1, 1, 3)
    for pairs, message in [
        ([(0, 4)], "from 0 to 3"),
        ([(1, 1)], "two different"),
        ([], "as many pairs"),
    ]:
        with pytest.raises(ValueError, match=message):
            GivensLinear(4, 4, 1, pairs=pairs)
    layer, x = GivensLinear(4, 4, 5), torch.randn(4, requires_grad=True)
    (first,) = torch.autograd.grad(layer(x).sin().sum(), x, create_graph=True)
    (second,) = torch.autograd.grad(first.sin().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="needs a third"):
        second.sum().backward()
    layer.pairs[0, 0] = 99
    with pytest.raises(ValueError, match="within its width"):
        layer(x)
