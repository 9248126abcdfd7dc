"""PyTorch operators, layers and initialisers. They need the `torch` extra."""

# ruff: noqa: E402
from orthogon._utils._extras import require as _require

_require("orthogon.nn", "torch", "torch")

from orthogon.nn.fixed._features import RandomFeatures
from orthogon.nn.fixed._losses import mmd_loss, sliced_wasserstein_loss
from orthogon.nn.fixed._rotation import Rotation, fwht
from orthogon.nn.init._residual import DeepResidual
from orthogon.nn.init._zas import zas_
from orthogon.nn.manifold._constrain import OrthogonalLinear, bake, orthogonal
from orthogon.nn.manifold._optim import RiemannianSGD, param_groups
from orthogon.nn.manifold._svd_linear import SVDLinear
from orthogon.nn.recurrent._rnn import OrthogonalRNN
from orthogon.nn.structured._givens_linear import GivensLinear
from orthogon.nn.structured._toeplitz import ToeplitzLinear

__all__ = [
    "DeepResidual",
    "GivensLinear",
    "OrthogonalLinear",
    "OrthogonalRNN",
    "RandomFeatures",
    "RiemannianSGD",
    "Rotation",
    "SVDLinear",
    "ToeplitzLinear",
    "bake",
    "fwht",
    "mmd_loss",
    "orthogonal",
    "param_groups",
    "sliced_wasserstein_loss",
    "zas_",
]
