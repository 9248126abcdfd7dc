"""What every module must do in training, as torch's own modules do."""

import copy
import subprocess
import sys
from pathlib import Path

import peft
import pytest
import torch
from contract_modules import MAKERS, WIDTH, Every, gradients, make, output, replaced
from torch import nn
from torch.autograd import forward_ad
from torch.func import jacfwd, jacrev
from torch.optim import swa_utils
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import orthogon
import orthogon.nn as onn

pytestmark = [
    pytest.mark.any_isa,
    # torch raises these about its own code.
    pytest.mark.filterwarnings("ignore:.*(should not be instantiated|torch.jit.script)"),
]


@pytest.fixture(params=MAKERS)
def name(request):
    return request.param


@pytest.fixture
def x():
    return torch.randn(2, 3, WIDTH)


def weights(module):
    for part in module.modules():
        for attribute in ("weight", "recurrent_weight"):
            if isinstance(getattr(part, attribute, None), torch.Tensor):
                yield part, attribute


def orthogonality_errors(module):
    for part, attribute in weights(module):
        if attribute == "recurrent_weight" or hasattr(part, "orthogonal"):
            W = getattr(part, attribute).detach().double()
            W = W.flatten(1) if isinstance(part, nn.Conv1d) else W
            yield (torch.linalg.svdvals(W) - 1).abs().max()


WRITES = [
    lambda W: W.zero_(),
    lambda W: W.data.copy_(torch.zeros(W.shape)),
    lambda W: W.detach().view(-1).mul_(0) if W.is_contiguous() else W.detach().mT.mul_(0),
    lambda W: setattr(W, "data", torch.zeros(W.shape)),
    lambda W: W.__setitem__(..., 0),
    lambda W: W.data.__imul__(0),
    lambda W: [row.zero_() for row in W.data],
    lambda W: torch.mul(W, 0, out=W),
    lambda W: torch._foreach_zero_([W]),
    lambda W: nn.init.constant_(W, 0),
]


@pytest.mark.parametrize("name", list(MAKERS)[2:])
def test_a_write_to_a_weight_takes_effect_or_names_bake(name):
    for part, attribute in [*weights(make(name)), *weights(replaced(name))]:
        for write in WRITES:
            twin = copy.deepcopy(part)
            with torch.no_grad():
                if isinstance(W := getattr(twin, attribute), nn.Parameter):
                    write(W)
                    assert not W.any()
                else:
                    with pytest.raises(RuntimeError, match="bake"):
                        write(W)


@pytest.mark.parametrize("safe_merge", [False, True])
def test_lora_merges_only_into_a_baked_layer(safe_merge, x):
    def adapt(layer):
        config = peft.LoraConfig(r=2, target_modules=["0"], init_lora_weights=False)
        return peft.get_peft_model(nn.Sequential(layer), config)

    with pytest.raises(RuntimeError, match="bake"):
        adapt(make("OrthogonalLinear")).merge_and_unload(safe_merge=safe_merge)
    expected = (model := adapt(make("OrthogonalLinear")))(x)
    assert_close(onn.bake(model).merge_and_unload(safe_merge=safe_merge)(x), expected)


def test_forward_mode_agrees_with_differences(name, x, as_function):
    call, inputs = as_function(make(name).double(), x.double())
    inputs = tuple(t.detach() for t in inputs)
    tangents = tuple(torch.randn_like(t) for t in inputs)

    def f(*values):
        return output(lambda values: call(*values), values)

    ends = [f(*(t + h * d for t, d in zip(inputs, tangents, strict=True))) for h in (1e-7, -1e-7)]
    expected = f(*inputs), (ends[0] - ends[1]) / 2e-7
    with torch.no_grad():
        assert_close(torch.func.jvp(f, inputs, tangents), expected, atol=1e-5, rtol=1e-5)
        with forward_ad.dual_level():
            y = f(*map(forward_ad.make_dual, inputs, tangents))
            assert_close(tuple(forward_ad.unpack_dual(y)), expected, atol=1e-5, rtol=1e-5)


def check_hessians(f, v):
    expected = torch.stack(
        [
            (torch.func.grad(f)(v + step) - torch.func.grad(f)(v - step)) / 2e-7
            for step in 1e-7 * torch.eye(len(v), dtype=v.dtype)
        ]
    )
    for second in (torch.func.hessian(f), jacfwd(jacfwd(f)), jacrev(jacfwd(f))):
        assert_close(second(v), expected, atol=1e-4, rtol=1e-4)


def test_hessians_in_the_input_and_the_parameters(name, x, as_function):
    call, inputs = as_function(make(name).double(), x.double())
    keys = ["x", *dict(make(name).named_parameters())]
    # The Riemannian matrix may not be stepped off the group, so it is held still.
    steps = [
        torch.randn(*t.shape, 2, dtype=t.dtype) * (not key.endswith("matrix"))
        for key, t in zip(keys, inputs, strict=True)
    ]

    def f(v):
        moved = [
            t.detach() + (step @ v if step.any() else 0)
            for t, step in zip(inputs, steps, strict=True)
        ]
        return output(lambda values: call(*values), moved).sin().sum()

    check_hessians(f, torch.zeros(2, dtype=torch.float64))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: onn.fwht(x).sin().sum(),
        lambda x: onn.sliced_wasserstein_loss(x, x.detach().new_ones(3, 2), random_state=0),
        lambda x: onn.mmd_loss(x, x.detach().new_ones(3, 2), gamma=1, random_state=0),
    ],
)
def test_hessians_of_the_functions(function):
    check_hessians(lambda v: function(v.view(2, 2)), torch.randn(4, dtype=torch.float64))


def test_a_wide_layer_leaves_its_series_in_forward_mode():
    layer, (x, tangent) = onn.OrthogonalLinear(128, 128), torch.randn(2, 3, 128)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(layer(forward_ad.make_dual(x, tangent))).tangent
    assert_close(found, tangent @ layer.weight.T)


DDP = """
import sys
import numpy as np, torch, torch.distributed as dist
sys.path.insert(0, sys.argv[2])
from contract_modules import WIDTH, Every, total
rank = int(sys.argv[1])
np.random.seed(rank), torch.manual_seed(rank)
dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
model, x = Every(), torch.arange(6.0 * WIDTH).sin().view(2, 3, WIDTH)
if rank:
    model.parts["GivensLinear"].pairs.copy_(model.parts["GivensLinear"].pairs.flip(0))
alone = model(x)
parallel = torch.nn.parallel.DistributedDataParallel(model)
with torch.no_grad():
    tangents = torch.func.jvp(model, (x,), (x,))[1]
together = parallel(x)
total(together).backward()
grads = {name: p.grad for name, p in model.named_parameters()}
torch.save([alone, together, tangents, grads, model.state_dict()], f"{rank}.pt")
dist.destroy_process_group()
"""


@pytest.mark.processes
def test_rank_zeros_draw_reaches_every_process(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    shared = Path(__file__).parent / "shared"
    commands = [[sys.executable, "-c", DDP, rank, shared] for rank in "01"]
    processes = [subprocess.Popen(command, cwd=tmp_path) for command in commands]
    try:
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
            process.wait()
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    assert not any(torch.equal(y, second[0][name]) for name, y in first[0].items())
    assert_close(second[1], first[0])
    assert_close(second[1:], first[1:])


@pytest.mark.parametrize("name", ["Rotation", "RandomFeatures"])
def test_a_compiled_layer_follows_a_broadcast(name, x):
    torch.compiler.reset()
    source, layer = make(name), make(name)
    next(layer.buffers()).data.copy_(next(source.buffers()))
    compiled, x = torch.compile(layer, fullgraph=True, backend="aot_eager"), x.requires_grad_()
    assert_close(*((y := f(x), gradients(y, layer, x)) for f in (compiled, source)))
    next(layer.buffers()).zero_()
    with pytest.raises(ValueError, match=r"overwritten.*reset_parameters"):
        layer(x)
    layer.reset_parameters()
    assert layer(x).isfinite().all()


def test_every_seed_and_bandwidth_takes_a_buffer_of_one_size(method):
    samplers = [
        orthogon.RBFSampler(gamma=gamma, n_components=9, method=method, random_state=seed)
        for gamma, seed in [(1.0, None), (1 / 3, 7), (1e-9 / 7, 2**40)]
    ]
    layers = [onn.RandomFeatures(sampler.fit(torch.ones(2, 70))) for sampler in samplers]
    assert len({next(layer.buffers()).shape for layer in layers}) == 1


@pytest.mark.parametrize(
    "average",
    [
        {},
        {"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.9)},
        {"avg_fn": swa_utils.get_ema_avg_fn(0.9)},
    ],
)
def test_averaging_leaves_integers_exact(average, x):
    model, integers = Every(), torch.arange(WIDTH * 9)
    assert not torch.equal((integers * 0.9 + integers * (1 - 0.9)).long(), integers)
    averaged = swa_utils.AveragedModel(model, use_buffers=True, **average)
    for _ in range(4):
        averaged.update_parameters(model)
    for found, expected in zip(averaged.module.buffers(), model.buffers(), strict=True):
        assert_close(found, expected)
    assert_close(averaged(x), model(x), atol=1e-4, rtol=1e-4)


def test_different_draws_cannot_be_averaged():
    averaged = swa_utils.AveragedModel(
        make("Rotation"), avg_fn=swa_utils.get_ema_avg_fn(), use_buffers=True
    )
    averaged.update_parameters(make("Rotation"))
    with pytest.raises(ValueError, match="copies of one model"):
        averaged.update_parameters(make("Rotation"))


def garbage(tensor):
    return torch.full_like(tensor, torch.nan if tensor.is_floating_point() else 99, device="cpu")


@pytest.mark.parametrize("how", ["whole", "each", "assign"])
def test_a_module_built_on_meta_becomes_valid(name, how, x, path):
    with torch.device("meta"):
        module = MAKERS[name]()
    if how == "whole":  # `to_empty` is `_apply` with memory that might happen to be right
        module._apply(garbage).reset_parameters()
    elif how == "each":  # as FSDP does
        for part in module.modules():
            if [*part.parameters(recurse=False), *part.buffers(recurse=False)]:
                part.to_empty(device="cpu", recurse=False).reset_parameters()
    else:
        module.load_state_dict(make(name).state_dict(), assign=True)
    assert all(error < 1e-5 for error in orthogonality_errors(module))
    twin = MAKERS[name]()
    for key, value in twin.state_dict().items():
        assert not key.endswith("pairs") or torch.equal(module.state_dict()[key], value)
    twin.load_state_dict(module.state_dict())
    assert_close(y := output(module, x), output(twin, x))
    assert y.any() == (name != "DeepResidual" or how == "assign")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_autocast_gives_the_dtype_that_torchs_module_does(name, dtype, x):
    kept = torch.promote_types(dtype, torch.float32)
    ours, theirs = make(name).to(kept), replaced(name).to(kept)
    with torch.autocast("cpu", torch.bfloat16):
        assert output(ours, x.to(dtype)).dtype == output(theirs, x.to(dtype)).dtype


class TF32(TorchDispatchMode):
    """Round the factors of each float32 product as a GPU does, whenever the setting allows it."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        def coarse(t):
            return (t.contiguous().view(torch.int32) & -(2**13)).view(torch.float32)

        is_product = func.overloadpacket.__name__.rstrip("_").endswith("mm")
        if is_product and args[-1].dtype == torch.float32 and torch.backends.cuda.matmul.allow_tf32:
            args = (*args[:-2], *map(coarse, args[-2:]))
        return func(*args, **kwargs or {})


@pytest.fixture
def coarse_products():
    torch.set_float32_matmul_precision("high")
    yield
    found = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    assert found == "high"


@pytest.mark.usefixtures("coarse_products")
def test_the_maps_keep_their_precision_under_tf32(name, x):
    with TF32():
        assert 1e-5 < (torch.eye(WIDTH) @ x[0].T - x[0].T).abs().max() < 1e-2
        module = make(name)
        if parameters := list(module.parameters()):
            output(module, x).sum().backward()
            onn.RiemannianSGD(parameters, 0.01).step()
        output(module, x)
        assert all(error < 1e-5 for error in orthogonality_errors(module))


@pytest.mark.usefixtures("coarse_products")
@pytest.mark.parametrize("name", ["OrthogonalLinear", "OrthogonalLinear narrow cayley"])
def test_a_compiled_map_keeps_its_precision_under_tf32(name):
    def simulate(graph, _):
        def run(*inputs):
            with TF32():
                return graph(*inputs)

        return run

    torch.compiler.reset()
    layer = make(name)
    W = torch.compile(lambda: layer.weight, fullgraph=True, backend=simulate)()
    assert (torch.linalg.svdvals(W.double()) - 1).abs().max() < 1e-5
