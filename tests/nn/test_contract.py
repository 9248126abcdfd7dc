"""What every module must do: derivatives, being stored, changing dtype, and torch's transforms."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from contract_modules import MAKERS, WIDTH, gradients, make, output
from torch import nn
from torch.testing import assert_close

import orthogon.nn as onn

pytestmark = [
    pytest.mark.any_isa,
    # torch's compiler raises these about its own code.
    pytest.mark.filterwarnings("ignore:.*(should not be instantiated|torch.jit.script_method)"),
]


@pytest.fixture(params=MAKERS)
def name(request):
    return request.param


@pytest.fixture
def x():
    return torch.randn(2, 3, WIDTH, requires_grad=True)


def test_every_public_module_is_listed():
    public = [getattr(onn, name) for name in onn.__all__]
    assert all(member.__doc__ for member in public)
    classes = {c.__name__ for c in public if isinstance(c, type) and issubclass(c, nn.Module)}
    assert classes <= {name.split()[0] for name in MAKERS}


def test_derivatives(name, x, as_function):
    call, inputs = as_function(make(name).double(), x.double())
    assert torch.autograd.gradcheck(call, inputs, fast_mode="RNN" in name)
    if "RNN" not in name:
        assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True)


def test_copies_and_state_dicts_give_the_same_bytes(name, x):
    module, fresh = make(name), make(name)
    expected = output(module, x)
    torch.save(module.state_dict(), file := io.BytesIO())
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    twins = fresh, copy.deepcopy(module), pickle.loads(pickle.dumps(module))
    kind = type(module)
    del module
    for twin in twins:
        assert type(twin) is kind
        assert torch.equal(output(twin, x), expected)


def test_pickles_open_in_a_new_process(x, tmp_path, run_python):
    modules = {name: make(name) for name in MAKERS}
    torch.save([(module, x, module(x)) for module in modules.values()], tmp_path / "all.pt")
    code = f"""
import sys, torch
sys.path.insert(0, {str(Path(__file__).parent / "shared")!r})
for module, x, y in torch.load("all.pt", weights_only=False):
    torch.testing.assert_close(module(x), y)
    print(type(module).__name__)
"""
    assert run_python(code).split() == [type(module).__name__ for module in modules.values()]


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-5), (torch.float16, 0.02), (torch.bfloat16, 0.15)]
)
def test_it_changes_dtype_and_comes_back(name, x, dtype, tolerance):
    module = make(name)
    expected = output(module, x)
    x = x.detach().to(dtype).requires_grad_()
    y = output(module.to(dtype), x)
    assert y.dtype == dtype
    assert all(g.dtype == dtype and g.isfinite().all() for g in gradients(y, module, x))
    for result in (y.float(), output(module.float(), x.float())):
        assert (result - expected).norm() < tolerance * expected.norm()


def test_the_plain_path_agrees_with_the_core(name, x, leave_the_core):
    module = make(name)
    y = output(module, x)
    expected = y, gradients(y, module, x)
    leave_the_core()
    assert_close((y := output(module, x), gradients(y, module, x)), expected, atol=1e-4, rtol=1e-4)


def test_no_tensor_is_left_on_the_cpu(name, x):
    module, x = make(name).to("meta"), x.detach().to("meta").requires_grad_()
    assert all(g.is_meta for g in gradients(output(module, x), module, x))


def test_an_empty_batch_and_autocast(name, x):
    module = make(name)
    empty = x[:, :0] if "RNN" in name else x[:0]
    assert not any(g.any() for g in gradients(output(module, empty), module, x))
    with torch.autocast("cpu", torch.bfloat16):
        y = output(module, x)
        assert all(g.isfinite().all() for g in gradients(y, module, x))
    expected = output(module, x)
    assert (y - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_wide_orthogonal_layer_under_autocast_and_export(compiled):
    torch.compiler.reset()
    model = nn.Sequential(onn.OrthogonalLinear(128, 128), onn.GivensLinear(128, 4, 200))
    x = torch.randn(3, 128, requires_grad=True)
    expected = (y := model(x)), gradients(y, model, x)
    with torch.autocast("cpu", torch.bfloat16):
        y = (torch.compile(model, backend="aot_eager") if compiled else model)(x)
        assert y.dtype == torch.bfloat16
        assert_close((y.float(), gradients(y, model, x)), expected, atol=0.03, rtol=0.03)
    assert_close(torch.export.export(model, (x,)).module()(x), expected[0])


def test_the_output_may_be_changed_in_place_and_the_graph_used_twice(name, x):
    module = make(name)
    y = output(module, x)
    if name != "RandomFeatures" and "RNN" not in name:  # their backward passes read the output
        y += 1
    first, second = (torch.autograd.grad(y.sum(), x, retain_graph=True) for _ in range(2))
    assert_close(first, second, atol=0, rtol=0)


def test_per_sample_gradients(name, as_function):
    module, xs = make(name), torch.randn(3, 2, 3, WIDTH)
    call, (_, *values) = as_function(module, xs[0])

    def loss(x, values):
        y = call(x, *values)
        return (y[0] if isinstance(y, tuple) else y).sin().sum()

    for_x, for_values = torch.vmap(torch.func.grad(loss, (0, 1)), (0, None))(xs, values)
    for i, x in enumerate(xs.requires_grad_()):
        expected = gradients(output(module, x), module, x)
        assert_close([g[i] for g in (for_x, *for_values)], list(expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", [name for name in MAKERS if "riemannian" not in name])
def test_it_compiles_without_a_break(name, x):
    torch.compiler.reset()
    module = make(name)
    y = output(torch.compile(module, fullgraph=True, backend="aot_eager"), x)
    expected = output(module, x)
    assert_close(
        (y, gradients(y, module, x)),
        (expected, gradients(expected, module, x)),
        atol=1e-4,
        rtol=1e-4,
    )


def test_the_default_compiler_takes_the_operators_at_changing_sizes():
    torch.compiler.reset()
    model = nn.Sequential(
        make("Rotation"),
        make("OrthogonalLinear"),
        make("RandomFeatures"),
        onn.GivensLinear(7, 8, 20),
    )

    def loss(x):
        y = onn.fwht(model(x))
        return onn.sliced_wasserstein_loss(y, y * 2, random_state=0) + onn.mmd_loss(
            y, y + 1, gamma=1, random_state=0
        )

    compiled = torch.compile(loss, fullgraph=True, dynamic=True)
    for n in (5, 9):
        x = torch.randn(n, WIDTH, requires_grad=True)
        assert_close(*(gradients(f(x), model, x) for f in (compiled, loss)), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", list(MAKERS)[2:])
def test_training_resumed_from_a_checkpoint_equals_training_straight_through(name, x):
    def start():
        module = make(name)
        kind = onn.RiemannianSGD if "riemannian" in name else torch.optim.Adam
        return module, kind(onn.param_groups(module, 0.02, 0.01), lr=0.02)

    def train(module, optimizer):
        for _ in range(3):
            optimizer.zero_grad()
            output(module, x).sin().mean().backward()
            optimizer.step()

    straight, resumed = start(), start()
    train(*straight)
    torch.save([part.state_dict() for part in straight], file := io.BytesIO())
    halfway = output(straight[0], x)
    for part, state in zip(resumed, torch.load(io.BytesIO(file.getvalue())), strict=True):
        part.load_state_dict(state)
    train(*straight)
    train(*resumed)
    assert torch.equal(output(straight[0], x), output(resumed[0], x))
    assert not torch.equal(output(straight[0], x), halfway)


@pytest.mark.parametrize("name", [name for name in MAKERS if not name.startswith("orthogonal")])
def test_bad_input_is_refused_and_nan_passes_through(name, x):
    module = make(name)
    with pytest.raises(ValueError, match=r"last axis of length 6, got shape \(2, 5\)"):
        module(torch.ones(2, 5))
    with pytest.raises(TypeError, match="must be a tensor, got a ndarray"):
        module(np.ones((2, WIDTH)))
    assert output(module, x * torch.nan).isnan().all()


def test_without_torch_the_error_gives_the_install_command(run_python):
    code = "import sys, orthogon; sys.modules['torch'] = None; orthogon.nn"
    assert run_python(code, check=False).endswith('needs torch: pip install "orthogon[torch]"')
