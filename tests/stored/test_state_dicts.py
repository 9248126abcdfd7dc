"""A released state dict loads into new modules, and gives what it gave. The file never changes."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import orthogon
import orthogon.nn as onn

pytestmark = pytest.mark.any_isa


def modules():
    sampler = orthogon.RBFSampler(n_components=4).fit(np.ones((1, 6)))
    maps = ("exp", "cayley", "givens", "riemannian")
    return nn.ModuleDict(
        {
            "square": onn.OrthogonalLinear(6, 6),
            "wide": onn.OrthogonalLinear(6, 2, map="cayley"),
            "constrained": onn.orthogonal(nn.Linear(6, 14)),
            "svd": onn.SVDLinear(6, 4, 2),
            "rotations": onn.GivensLinear(6, 4, 9),
            "toeplitz": onn.ToeplitzLinear(6, 4),
            "rotation": onn.Rotation(orthogon.HadamardChain(6, n_rounds=1)),
            "features": onn.RandomFeatures(sampler),
            "residual": onn.DeepResidual(6, 3, 2, 2),
        }
        | {name: onn.OrthogonalRNN(6, 4, map=name) for name in maps}
    )


def outputs(modules):
    x = torch.arange(18.0).square().sin().view(3, 6)
    results = {name: module(x) for name, module in modules.items()}
    return {name: y[0] if isinstance(y, tuple) else y for name, y in results.items()}


def test_every_module_gives_what_it_gave():
    stored, new = torch.load(Path(__file__).parent / "format_1" / "modules.pt"), modules()
    new.load_state_dict(stored["state"])
    torch.testing.assert_close(outputs(new), stored["outputs"], atol=1e-5, rtol=1e-5)
    public = [getattr(onn, name) for name in onn.__all__]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, nn.Module)]
    assert all(any(isinstance(module, kind) for module in new.values()) for kind in kinds)
