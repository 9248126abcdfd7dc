"""PyTorch operators, layers and initialisers. They need the `torch` extra."""

# ruff: noqa: E402
from typing import TYPE_CHECKING

from orthogon._utils._extras import require as _require

_require("orthogon.nn", "torch", "torch")

from orthogon.nn.fixed._features import RandomFeatures as RandomFeatures
from orthogon.nn.fixed._losses import mmd_loss as mmd_loss
from orthogon.nn.fixed._losses import sliced_wasserstein_loss as sliced_wasserstein_loss
from orthogon.nn.fixed._rotation import Rotation as Rotation
from orthogon.nn.fixed._rotation import fwht as fwht
from orthogon.nn.init._residual import DeepResidual as DeepResidual
from orthogon.nn.init._zas import zas_ as zas_
from orthogon.nn.manifold._constrain import OrthogonalLinear as OrthogonalLinear
from orthogon.nn.manifold._constrain import bake as bake
from orthogon.nn.manifold._constrain import orthogonal as orthogonal
from orthogon.nn.manifold._optim import RiemannianSGD as RiemannianSGD
from orthogon.nn.manifold._optim import param_groups as param_groups
from orthogon.nn.manifold._svd_linear import SVDLinear as SVDLinear
from orthogon.nn.recurrent._rnn import OrthogonalRNN as OrthogonalRNN
from orthogon.nn.structured._givens_linear import GivensLinear as GivensLinear
from orthogon.nn.structured._toeplitz import ToeplitzLinear as ToeplitzLinear

# The imports above are the one list of exports. Type checkers read `X as X` as an export, but would
# take a computed `__all__` to be empty.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, obj in globals().items() if callable(obj) and name[0] != "_")
