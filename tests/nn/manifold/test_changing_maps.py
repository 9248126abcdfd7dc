"""A state dict loads under any map, and an optimiser's state only under its own."""

import copy
import pickle
from itertools import permutations

import pytest
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel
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


def converted():
    """Return a layer that was loaded from "exp", and the state of its old optimiser."""
    old, new = onn.OrthogonalLinear(4, 4, False, map="exp"), onn.OrthogonalLinear(4, 4, False)
    saved = train([old], torch.optim.Adam(old.parameters())).state_dict()
    new.load_state_dict(old.state_dict())
    return new, saved


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_that_has_trained_refuses_the_old_optimiser_and_takes_its_own(duplicate):
    layer, saved = converted()
    layer = duplicate(layer)
    optimizer = train([layer], torch.optim.Adam(layer.parameters()))
    own = copy.deepcopy(optimizer.state_dict())
    optimizer.load_state_dict(saved)
    with pytest.raises(RuntimeError, match="start a new optimiser"):
        train([layer], optimizer)
    optimizer.load_state_dict(own)
    assert train([layer], optimizer).state_dict()["state"][0]["step"] == 2


@pytest.mark.parametrize("trained", [0, 1])
def test_a_weight_with_no_state_does_not_excuse_another_in_its_group(trained):
    old, new = (
        nn.ModuleList(onn.OrthogonalLinear(4, 4, False, map=map) for _ in range(2))
        for map in ("exp", "householder")
    )
    optimizer = torch.optim.Adam(new.parameters())
    saved = train([old[trained]], torch.optim.Adam(old.parameters())).state_dict()
    optimizer.load_state_dict(saved)
    new.load_state_dict(old.state_dict())
    for _ in range(2):
        with pytest.raises(RuntimeError, match="start a new optimiser"):
            train(new, optimizer)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # torch raises it about its own code
def test_a_compiled_step_is_checked_as_an_eager_one_is():
    layer, saved = converted()
    optimizer = torch.optim.Adam(layer.parameters())
    step = torch.compile(optimizer.step, backend="eager")
    layer.weight.sum().backward()
    step()
    step()
    optimizer.step()
    optimizer.load_state_dict(saved)
    with pytest.raises(RuntimeError, match="start a new optimiser"):
        step()


@pytest.mark.parametrize(("saved", "built"), [("exp", "householder"), ("householder", "cayley")])
@pytest.mark.parametrize("filtered", [False, True])
def test_a_state_that_mixes_two_maps_is_refused(saved, built, filtered):
    old, new = (onn.OrthogonalLinear(4, 4, map=map) for map in (saved, built))
    own = new.state_dict()
    given = {k: v for k, v in old.state_dict().items() if k in own or not filtered}
    with pytest.raises(ValueError, match="mixes the tensors of two maps"):
        new.load_state_dict(own | given, strict=False)


def test_an_average_of_checkpoints_keeps_their_map():
    old, new, other = (onn.OrthogonalLinear(4, 4, map=m) for m in ("cayley", "cayley", "exp"))
    train([old], torch.optim.Adam(old.parameters(), 0.5))
    state = old.state_dict()
    new.load_state_dict({k: sum([v / 12] * 12) for k, v in state.items()})
    assert_close(new.weight, old.weight)
    with pytest.raises(ValueError, match=r"map_code is 0\.5"):
        new.load_state_dict({k: (v + state[k]) / 2 for k, v in other.state_dict().items()})


def test_an_average_over_two_starts_is_orthogonal():
    layers = [onn.OrthogonalLinear(16, 16, False) for _ in range(2)]
    average = AveragedModel(layers[0], use_buffers=True)
    for layer in layers:
        average.update_parameters(layer)
    for W in average.module.weight, average(torch.eye(16)):
        assert_close(W @ W.T, torch.eye(16))


@pytest.mark.parametrize(("saved", "built"), list(permutations(MAPS, 2)))
def test_an_rnn_names_the_map_that_it_needs(saved, built):
    state = onn.OrthogonalRNN(3, 4, map=saved).state_dict()
    with pytest.raises(ValueError, match=f"Build the layer with .*{saved}"):
        onn.OrthogonalRNN(3, 4, map=built).load_state_dict(state)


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
