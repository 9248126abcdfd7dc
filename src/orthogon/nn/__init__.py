"""PyTorch operators, layers and initialisers. They need the `torch` extra."""

# ruff: noqa: E402
from orthogon._utils._extras import require as _require

_require("orthogon.nn", "torch", "torch")

from orthogon.nn._constrain import OrthogonalLinear, bake, orthogonal
from orthogon.nn._features import RandomFeatures
from orthogon.nn._givens_linear import GivensLinear
from orthogon.nn._losses import mmd_loss, sliced_wasserstein_loss
from orthogon.nn._optim import RiemannianSGD, param_groups
from orthogon.nn._residual import DeepResidual
from orthogon.nn._rnn import OrthogonalRNN
from orthogon.nn._rotation import Rotation, fwht
from orthogon.nn._svd_linear import SVDLinear
from orthogon.nn._toeplitz import ToeplitzLinear
from orthogon.nn._zas import zas_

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
