"""What every module must do on its way to deployment: export, ONNX, safetensors, Hugging Face."""

import copy

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
import transformers
from contract_modules import MAKERS, WIDTH, Every, total
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

import orthogon
import orthogon.nn as onn

pytestmark = [
    pytest.mark.any_isa,
    # torch raises these about its own code.
    pytest.mark.filterwarnings("ignore:.*(should not be instantiated|torch.jit.script|LeafSpec)"),
]

CLOSE = {"atol": 1e-4, "rtol": 1e-4}


class Functions(nn.Module):
    def forward(self, x):
        return onn.fwht(x[..., :4])


def every():
    model = Every().eval()
    model.parts["fwht"] = Functions()
    return model


def recurrent(model):
    """Keep the RNNs alone, for which the batch is the second axis and the steps are the first."""
    model.parts = nn.ModuleDict({k: part for k, part in model.parts.items() if "RNN" in k})
    return model


def with_gradients(model, x):
    outputs, leaves = model(x), {"x": x, **dict(model.named_parameters())}
    found = torch.autograd.grad(total(outputs), list(leaves.values()))
    return outputs, dict(zip(leaves, found, strict=True))


def test_programs_take_any_size_and_train_in_a_new_process(tmp_path, run_python):
    cases = [
        (every(), {0: Dim("batch")}, [(1, 3), (40, 3)]),
        (recurrent(every()), {0: Dim("steps"), 1: Dim("batch")}, [(1, 1), (7, 20)]),
    ]
    inputs = []
    for i, (model, axes, sizes) in enumerate(cases):
        program = torch.export.export(model, (torch.randn(2, 3, WIDTH),), dynamic_shapes=[axes])
        torch.export.save(program, tmp_path / f"{i}.pt2")
        inputs.append([torch.randn(*size, WIDTH, requires_grad=True) for size in sizes])
    torch.save(inputs, tmp_path / "inputs.pt")
    run_python("""
import torch, orthogon.nn
results = []
for i, inputs in enumerate(torch.load("inputs.pt")):
    model = torch.export.load(f"{i}.pt2").module()
    for x in inputs:
        outputs, leaves = model(x), {"x": x, **dict(model.named_parameters())}
        loss = sum(y.sin().sum() for y in outputs.values())
        found = torch.autograd.grad(loss, [*leaves.values()])
        results.append((outputs, dict(zip(leaves, found))))
torch.save(results, "results.pt")
""")
    expected = [with_gradients(c[0], x) for c, xs in zip(cases, inputs, strict=True) for x in xs]
    for found, wanted in zip(torch.load(tmp_path / "results.pt"), expected, strict=True):
        assert found[0].keys() == wanted[0].keys()
        for key, y in wanted[0].items():
            # An RNN's state grows into the hundreds, and its rounding reaches the small entries.
            rounding = 16 * torch.finfo(y.dtype).eps * y.abs().max().item()
            assert_close(found[0][key], y, **CLOSE | {"atol": max(CLOSE["atol"], rounding)})
        for key, gradient in wanted[1].items():
            assert (found[1][key] - gradient).norm() < 1e-3 * (1 + gradient.norm()), key


def test_a_program_refuses_what_it_cannot_do():
    class Loss(nn.Module):
        def forward(self, x):
            return onn.mmd_loss(x, x + 1, gamma=1, random_state=np.random.default_rng(0))

    x = torch.randn(2, WIDTH, requires_grad=True)
    with pytest.raises(ValueError, match="an integer or None"):
        torch.export.export(Loss(), (x,))
    program = torch.export.export(MAKERS["RandomFeatures"](), (x,)).module()
    with pytest.raises(RuntimeError, match="no forward-mode"), torch.no_grad():
        torch.func.jvp(program, (x,), (x,))
    (first,) = torch.autograd.grad(program(x).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="only first derivatives"):
        first.sum().backward()


def check_onnx(model, path, example, axes, shapes):
    program = torch.onnx.export(
        model,
        (torch.randn(example),),
        dynamo=True,
        dynamic_shapes=[axes],
        optimize=False,
        verbose=False,
    )
    assert {node.domain for node in program.model.graph.all_nodes()} == {""}
    program.save(path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for shape in shapes:
        expected = model(x := torch.randn(shape))
        found = map(torch.from_numpy, session.run(None, {"x": x.numpy()}))
        assert_close(dict(zip(expected, found, strict=True)), expected, **CLOSE)


def test_onnx_gives_the_same_outputs_from_standard_operators(tmp_path):
    shapes = [(n, 3, WIDTH) for n in (1, 2, 9)]
    check_onnx(every(), tmp_path / "all.onnx", shapes[1], {0: Dim("batch")}, shapes)


def test_a_baked_rnn_in_onnx_takes_any_steps_and_batch(tmp_path):
    model, axes = onn.bake(recurrent(every())), {0: Dim("steps"), 1: Dim("batch")}
    check_onnx(model, tmp_path / "rnn.onnx", (2, 3, WIDTH), axes, [(1, 1, WIDTH), (7, 4, WIDTH)])


def test_wide_layers_in_onnx(tmp_path, monkeypatch):
    monkeypatch.setattr("orthogon.nn.backends._maps._MAX_TRACED_MATRIX_WIDTH", 0)
    model = Every()
    model.parts = nn.ModuleDict(
        {
            "stages": onn.Rotation(orthogon.HadamardChain(WIDTH, n_rounds=1)),
            "fft": nn.Sequential(nn.Linear(WIDTH, 200), onn.ToeplitzLinear(200, 200)),
        }
    )
    check_onnx(model.eval(), tmp_path / "wide.onnx", (2, WIDTH), {0: Dim("n")}, [(5, WIDTH)])


def test_safetensors(tmp_path):
    model, fresh, x = Every(), Every(), torch.randn(2, 3, WIDTH)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "state")
    fresh.load_state_dict(safetensors.torch.load_file(tmp_path / "state"))
    assert_close(fresh(x), model(x), atol=0, rtol=0)


class Config(transformers.PretrainedConfig):
    model_type = "orthogon-contract"


class Model(transformers.PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.every = Every(lambda name: MAKERS[name]())
        self.post_init()


def test_hugging_face_saves_and_loads(tmp_path, path):
    model, x = Model(Config()), torch.randn(2, 3, WIDTH)
    model.every.load_state_dict(Every().state_dict())
    pairs = model.every.parts["GivensLinear"].pairs
    pairs.copy_(pairs.flip(0))
    model.save_pretrained(tmp_path)
    loaded, report = Model.from_pretrained(
        tmp_path, output_loading_info=True, local_files_only=True
    )
    assert not any(report.values())
    for twin in (loaded, copy.deepcopy(loaded)):
        assert_close(twin.every(x), model.every(x))
