import copy
import itertools
import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import orthogon
import orthogon.nn as onn
from orthogon.nn import DeepResidual, OrthogonalLinear, zas_

pytestmark = pytest.mark.any_isa


def stack(*widths, bias=False):
    return nn.Sequential(*(nn.Linear(a, b, bias) for a, b in itertools.pairwise(widths))).double()


def descend(model, target, rate, steps):
    """R = ½‖W_L…W₁ − Φ‖², before each step."""
    optimizer, one = torch.optim.SGD(model.parameters(), rate), torch.eye(target.shape[1]).double()
    for _ in range(steps):
        optimizer.zero_grad()
        (loss := (model(one).T - target).square().sum() / 2).backward()
        optimizer.step()
        yield loss.item()


def zeroed(model):
    return [
        name
        for name, part in model.named_modules()
        if hasattr(part, "weight") and not part.weight.any()
    ]


def test_zas_reaches_minus_the_identity_where_identity_starts_are_stuck():
    target, model = -torch.eye(25).double(), stack(*[25] * 7)
    losses = list(descend(zas_(model), target, 0.01, 300))
    assert next(step for step, loss in enumerate(losses) if loss < 1e-10) == 215
    for layer in model:
        nn.init.eye_(layer.weight)
    assert list(descend(model, target, 0.01, 5000))[-1] == pytest.approx(12.5, abs=0.05)
    for layer in model:
        layer.weight.data = -target + torch.randn(25, 25) / math.sqrt(25 * 6) / 3
    assert list(descend(model, target, 0.01, 5000))[-1] == pytest.approx(0.5, abs=0.05)


def test_the_theorems_rate_holds_at_its_own_step():
    depth, target = 3, torch.tensor([[0.3, -0.2], [0.1, 0.4]]).double()
    phi = max(2 * target.norm().item(), math.e / math.sqrt(depth), 1)
    rate = min(1 / (4 * depth**3 * phi**6), 1 / (144 * depth**2 * phi**4))
    losses = list(descend(zas_(stack(2, 2, 2, 2)), target, rate, 300))
    assert all(loss <= (1 - rate / 2) ** t * losses[0] for t, loss in enumerate(losses))


def test_a_stack_of_any_widths_starts_at_zero_and_learns():
    model, target = zas_(stack(3, 8, 5, 4, 2, bias=True)), torch.randn(2, 3).double()
    for layer in model[:-1]:
        assert_close(layer.weight, torch.eye(*layer.weight.shape).double())
    assert not model(torch.randn(4, 3).double()).any()
    assert list(descend(model, target, 0.02, 500))[-1] < 1e-6
    assert zeroed(zas_(nn.ModuleList(stack(2, 3, 4)))) == ["1"]
    assert zeroed(zas_(nn.Linear(2, 2))) == [""]


def test_a_stack_of_convolutions_passes_its_input_to_the_last():
    model = zas_(
        nn.Sequential(nn.Conv2d(4, 4, 3, padding=1, groups=2), nn.ReLU(), nn.Conv2d(4, 1, 3))
    )
    x = torch.randn(4, 5, 5)
    assert_close(model[0](x), x)
    assert zeroed(model) == ["2"]


class Block(nn.Module):
    def __init__(self, branch, skip=None):
        super().__init__()
        self.skip, self.branch = skip or nn.Identity(), nn.Sequential(*branch)

    def forward(self, x):
        y = 0.5 * self.branch(x)
        y += self.skip(x)
        return y.relu()


@torch.fx.wrap  # torch 2.8 cannot trace `arange` of a size
def positions(count):
    return torch.arange(count)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.places = nn.Linear(4, 4), nn.Embedding(9, 4)
        self.attention, self.norm = nn.MultiheadAttention(4, 2), nn.LayerNorm(4)

    def forward(self, x):
        x = self.embed(x) + self.places(positions(x.size(0)))
        return self.norm(x + self.attention(x, x, x)[0])


def test_residual_branches_are_found():
    model = nn.Sequential(
        nn.Conv1d(2, 3, 1),
        Block([nn.Conv1d(3, 3, 1), nn.ReLU(), nn.Conv1d(3, 3, 1), nn.Dropout()]),
        Block(
            [nn.Conv1d(3, 4, 1), nn.ReLU(), nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4)],
            nn.Conv1d(3, 4, 1),
        ),
        nn.Flatten(),
        nn.Linear(4, 2),
    )
    before = copy.deepcopy(model)
    assert zeroed(zas_(model)) == ["1.branch.2", "2.branch.3", "4"]
    assert torch.equal(model[1].branch[0].weight, before[1].branch[0].weight)
    x = torch.rand(5, 3, 1)
    assert torch.equal(model[1](x), x)
    assert zeroed(zas_(Attending())) == ["attention.out_proj"]


def test_branches_can_be_named_where_they_cannot_be_found():
    model = nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8, norm_first=True))
    with pytest.raises(ValueError, match=r"hides its layers.*last="):
        zas_(model)
    x = torch.randn(3, 4)
    assert_close(zas_(model, last=["*.out_proj", "*.linear2"])(x), x)


@pytest.mark.parametrize(
    ("model", "last", "message"),
    [
        (Block([nn.Linear(2, 2), nn.ReLU()]), None, "does not end in a linear"),
        (nn.Sequential(nn.ReLU()), None, "calls no linear"),
        (nn.ModuleDict({"a": nn.Linear(2, 2)}), None, "cannot be traced"),
        (stack(2, 2, 2), ["0", "head"], "'head' matches no layer"),
        (nn.Sequential(nn.Linear(2, 2), OrthogonalLinear(2, 2)), None, "'1' has no plain"),
    ],
)
def test_a_refusal_changes_nothing(model, last, message):
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(ValueError, match=message):
        zas_(model, last=last)
    assert_close(model.state_dict(), before)


def test_a_deep_residual_network_starts_at_mzas_and_trains():
    model, x = DeepResidual(5, 32, 1, 100), torch.randn(64, 5)
    ends = [*(f"blocks.{i}.2" for i in range(100)), "output"]
    assert zeroed(model) == ends
    assert torch.stack([block[0].weight for block in model.blocks]).var().item() == pytest.approx(
        1 / 32, rel=0.03
    )
    optimizer, target = torch.optim.SGD(model.parameters(), 0.02), x[:, :1].abs()
    for _ in range(150):
        optimizer.zero_grad()
        (loss := (model(x) - target).square().mean()).backward()
        optimizer.step()
    assert loss < 0.1 * target.var()
    assert zeroed(zas_(model)) == ends


@pytest.mark.parametrize(
    "make",
    [
        lambda: onn.GivensLinear(4, 4, 6),
        lambda: onn.ToeplitzLinear(4, 4),
        lambda: onn.OrthogonalRNN(4, 4),
        lambda: onn.Rotation(orthogon.HadamardChain(4)),
        lambda: onn.RandomFeatures(orthogon.RBFSampler(n_components=4).fit(torch.eye(4))),
    ],
)
def test_tracing_passes_over_layers_that_it_cannot_enter(make):
    model = zas_(nn.Sequential(nn.Linear(4, 4), make(), nn.Linear(4, 1)))
    assert_close(model[0].weight, torch.eye(4))
    assert not model[2].weight.any()
