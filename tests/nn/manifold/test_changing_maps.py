"""A state dict loads under any map, and an optimiser's state only under its own."""

import copy
from itertools import permutations

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import orthogon.nn as onn

pytestmark = pytest.mark.any_isa

MAPS = ("householder", "exp", "cayley")


def model(map, dtype=None):
    batch = nn.Module()
    batch.weight = nn.Parameter(torch.randn(3, 4, 5, dtype=dtype))
    linear = [onn.OrthogonalLinear(*s, map=map, dtype=dtype) for s in [(6, 6), (9, 2), (2, 9)]]
    others = [onn.orthogonal(m, map=map) for m in (nn.Conv2d(2, 4, 3, dtype=dtype), batch)]
    return nn.ModuleList([*linear, *others, onn.SVDLinear(6, 5, 3, map=map, dtype=dtype)])


def train(layers, optimizer):
    def closure():
        optimizer.zero_grad()
        loss = sum(layer.weight.real.exp().sum() for layer in layers)
        loss.backward()
        return loss

    optimizer.step(closure)
    return optimizer


def weights(layers):
    return [layer.weight.detach().clone() for layer in layers]


@pytest.mark.parametrize(("saved", "built"), list(permutations(MAPS, 2)))
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
def test_the_weight_survives_a_change_of_map(saved, built, dtype):
    torch.manual_seed(0)
    old = model(saved, dtype)
    train(old, torch.optim.Adam(old.parameters(), 0.3))
    state = old.state_dict()
    before = copy.deepcopy(state)
    new = model(built, dtype)
    new.load_state_dict(state)
    assert_close(weights(new), weights(old))
    assert_close(state, before, rtol=0, atol=0)
    train(new, torch.optim.Adam(new.parameters()))


def test_a_layer_on_the_meta_device_takes_another_maps_tensors():
    old = onn.OrthogonalLinear(5, 3, map="cayley")
    new = onn.OrthogonalLinear(5, 3, device="meta")
    new.load_state_dict(old.state_dict(), assign=True)
    assert_close(new.weight, old.weight)
    assert all(parameter.requires_grad for parameter in new.parameters())


@pytest.mark.parametrize("built", ["householder", "cayley"])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (torch.optim.Adam, {"fused": True}),
        (torch.optim.SGD, {"momentum": 0.9}),
        (torch.optim.Adagrad, {}),
        (torch.optim.LBFGS, {"max_iter": 2}),
    ],
)
def test_another_maps_optimiser_is_refused_before_it_moves_anything(built, kind, settings):
    old, new, same = ([onn.OrthogonalLinear(4, 4, False, map=m)] for m in ("exp", built, "exp"))
    saved = train(old, kind(old[0].parameters(), **settings)).state_dict()

    def resume(layers):
        optimizer = kind(layers[0].parameters(), **settings)
        optimizer.load_state_dict(copy.deepcopy(saved))
        layers[0].load_state_dict(old[0].state_dict())
        train(layers, optimizer)

    with pytest.raises(RuntimeError, match="build the layer with map='exp'"):
        resume(new)
    assert_close(weights(new), weights(old))
    resume(same)
    train(new, train(new, kind(new[0].parameters(), **settings)))


def test_what_cannot_be_converted_is_an_error():
    old = onn.OrthogonalLinear(4, 4, map="exp")
    with pytest.raises(ValueError, match="without its `base`"):
        onn.OrthogonalLinear(4, 4).load_state_dict(dict(old.named_parameters()), strict=False)
    with pytest.raises(RuntimeError, match="size mismatch"):
        onn.OrthogonalLinear(5, 5).load_state_dict(old.state_dict())


def test_hugging_faces_loader_never_reads_one_map_as_another(tmp_path):
    from transformers import PretrainedConfig, PreTrainedModel

    class Model(PreTrainedModel):
        config_class = PretrainedConfig

        def __init__(self, config, **settings):
            super().__init__(config)
            self.layer = onn.OrthogonalLinear(4, 4, **settings)
            self.post_init()

    old = Model(PretrainedConfig(), map="exp")
    state = {name: value for name, value in old.state_dict().items() if "map_code" not in name}
    old.save_pretrained(tmp_path, state_dict=state)
    with pytest.raises(ValueError, match="Build the layer with its own map"):
        Model.from_pretrained(tmp_path)
    again = Model.from_pretrained(tmp_path, map="exp")
    assert_close(again.layer.weight, old.layer.weight)
    assert again.state_dict()["layer.orthogonal.weight.map_code"] == 0
