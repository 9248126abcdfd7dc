"""`ToeplitzLinear`."""

import pytest
import scipy.linalg
import torch
from torch.testing import assert_close

from orthogon.nn import ToeplitzLinear


@pytest.mark.any_isa
@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 7), (7, 3), (300, 211), (211, 300)])
def test_toeplitz_is_scipys_matrix(n, m, as_function):
    layer, x = ToeplitzLinear(n, m).double(), torch.randn(2, n).double()
    diagonals = layer.diagonals.detach().numpy()
    W = torch.tensor(scipy.linalg.toeplitz(diagonals[n - 1 :], diagonals[:n][::-1]))
    assert_close(layer.weight, W)
    assert_close(layer(x), x @ W.T + layer.bias)
    assert layer(x[:0]).shape == (0, m)
    assert torch.autograd.gradgradcheck(*as_function(layer, x), fast_mode=True)
