"""`orthogonal`, `bake`, the layers made of them, and their optimisers."""

import copy
import pickle

import pytest
import scipy.linalg
import torch
from torch import nn
from torch.testing import assert_close

import orthogon.nn as onn
from orthogon.nn.manifold import _chebyshev
from orthogon.nn.manifold._exponential import times_exponential

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.filterwarnings("ignore:.*should not be instantiated"),
]

MAPS = pytest.mark.parametrize("map", ["exp", "cayley"])
ALL_MAPS = pytest.mark.parametrize("map", ["exp", "cayley", "householder"])
SHAPES = pytest.mark.parametrize(
    "shape", [(1, 1), (7, 7), (7, 4), (4, 7), (20, 3), (3, 20), (9, 1)]
)


def error(W):
    W = W.detach().flatten(1).to(torch.complex128)
    W = W if W.shape[0] >= W.shape[1] else W.T
    return (W.mH @ W - torch.eye(W.shape[1])).abs().max()


def generator(layer):
    (parameter,) = layer.orthogonal["weight"].parameters()
    return parameter


def skew(d, norm, dtype=torch.float64):
    A = torch.randn(d, d, dtype=dtype)
    return (A - A.T) * norm / torch.linalg.matrix_norm(A - A.T, 2)


@MAPS
@SHAPES
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_the_weight_is_the_map_of_a_skew_matrix(map, shape, dtype):
    layer = onn.OrthogonalLinear(*shape, map=map, dtype=dtype)
    B, X = layer.orthogonal["weight"].base, generator(layer).data.normal_()
    A = X if B.shape[0] == B.shape[1] else X @ B.mH
    A, one = (A - A.mH) / 2, torch.eye(len(A))
    Q = (
        torch.tensor(scipy.linalg.expm(A))
        if map == "exp"
        else torch.linalg.solve(one - A / 2, one + A / 2)
    )
    W = Q @ B if shape[1] >= shape[0] else (Q @ B).T
    assert_close(layer.weight, W, atol=1e-12, rtol=0)
    for n in (2, 50):
        x = torch.randn(n, shape[0], dtype=dtype)
        assert_close(layer(x), x @ W.T + layer.bias)


@ALL_MAPS
@pytest.mark.parametrize("shape", [(4, 4), (2, 5)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("size", [0, 9])
def test_derivatives_at_zero_and_far_from_it(map, shape, dtype, size, as_function):
    layer = onn.OrthogonalLinear(*shape, map=map, dtype=dtype)
    generator(layer).data.normal_().mul_(size)
    call, inputs = as_function(layer, torch.randn(2, shape[0], dtype=dtype))
    assert torch.autograd.gradcheck(call, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True)


@ALL_MAPS
@pytest.mark.parametrize("shape", [(129, 129), (60, 100), (20, 200)])
@pytest.mark.parametrize("norm", [1e-20, 1, 10, 25, 1000])
@pytest.mark.parametrize("rank", [2, 500])
def test_it_stays_orthogonal_at_large_norms(map, shape, norm, rank):
    layer = onn.OrthogonalLinear(*shape, bias=False, map=map)
    n, k = generator(layer).shape
    X = torch.randn(n, rank) @ torch.randn(rank, k)
    generator(layer).data = X * norm / torch.linalg.matrix_norm(X, 2)
    assert error(layer.weight) < 1e-5
    x = torch.randn(2, shape[0])
    assert_close(layer(x).norm(dim=1), x.norm(dim=1), atol=0, rtol=2e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 5e-6), (torch.float64, 2e-13)])
@pytest.mark.parametrize("norm", [0, 1e-4, 0.5, 3.2, 20])
@pytest.mark.parametrize("guess", [1, 0.05])
def test_the_series_agrees_with_scipy_even_if_its_radius_is_too_small(
    dtype, tolerance, norm, guess, monkeypatch
):
    monkeypatch.setattr(_chebyshev, "_MARGIN", _chebyshev._MARGIN * guess)
    A, (x, g) = skew(130, norm).to(dtype), torch.randn(2, 3, 130, dtype=dtype)
    y = times_exponential(x.requires_grad_(), A.requires_grad_())
    assert "Series" in y.grad_fn.name()
    found = y, *torch.autograd.grad(y, (x, A), g)
    A, x, g = (t.detach().double().numpy() for t in (A, x, g))
    back, for_A = scipy.linalg.expm_frechet(A.T, x.T @ g)
    for value, expected in zip(found, (x @ back.T, g @ back, for_A), strict=True):
        assert (value - torch.tensor(expected)).norm() < tolerance * scipy.linalg.norm(expected)


@pytest.mark.parametrize("shape", [(5, 5), (6, 4), (4, 6)])
def test_the_series_to_second_order_in_batches_and_compiled(shape, as_function, monkeypatch):
    monkeypatch.setattr(_chebyshev, "_MIN_WIDTH", 0)
    layer, x = onn.OrthogonalLinear(*shape).double(), torch.randn(1, shape[0]).double()
    generator(layer).data.normal_()
    assert _chebyshev.worthwhile_radius(torch.ones(1, 5).double(), skew(5, 4))
    call, inputs = as_function(layer, x)
    assert torch.autograd.gradcheck(call, inputs, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(call, inputs)
    assert_close(layer(x), x @ layer.weight.T + layer.bias)
    torch.compiler.reset()
    both = layer, torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_close(*(torch.autograd.grad(f(x).sin().sum(), generator(layer)) for f in both))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_an_ensemble_of_layers_under_vmap():
    layers, x = [onn.OrthogonalLinear(4, 4) for _ in range(3)], torch.randn(2, 4)
    for layer in layers:
        generator(layer).data.normal_()
    found = torch.vmap(lambda state: torch.func.functional_call(layers[0], state, x))(
        torch.func.stack_module_state(layers)
    )
    assert_close(found, torch.stack([layer(x) for layer in layers]))


@ALL_MAPS
@pytest.mark.parametrize("sign", [1, -1])
def test_an_orthogonal_start_is_kept_and_any_other_projected(map, sign):
    layer = nn.Linear(5, 5)
    start = nn.init.orthogonal_(layer.weight).data
    start[0] *= sign * start.det().sign()
    rounding = 5e-7 if map == "householder" else 1e-7  # which stores the factors, not the matrix
    assert_close(onn.orthogonal(layer, map=map).weight, start, atol=rounding, rtol=0)
    for module in (
        nn.Linear(3, 8),
        nn.Conv2d(2, 3, 2),
        nn.Embedding(9, 4),
        nn.Linear(3, 3, dtype=torch.cfloat),
    ):
        polar = torch.tensor(scipy.linalg.polar(module.weight.detach().flatten(1))[0])
        assert_close(onn.orthogonal(module, map=map).weight.flatten(1), polar)
    generator(layer).data.normal_()
    layer.weight = 3 * torch.eye(5)
    assert_close(layer.weight, torch.eye(5))


@MAPS
def test_memory_is_of_the_order_of_the_weight(map):
    layer = onn.orthogonal(nn.Linear(3, 200_000), map=map)  # a square matrix would take 160 GB
    generator(layer).data.normal_(std=0.01)
    layer(torch.randn(2, 3)).sin().sum().backward()
    assert sum(t.numel() for t in layer.state_dict().values()) <= 7 * 200_000 + 1
    assert error(layer.weight) < 1e-5


@ALL_MAPS
@pytest.mark.parametrize("d", [5, 128])
def test_no_stale_matrix_is_ever_served(map, d):
    layer, x = onn.OrthogonalLinear(d, d, bias=False, map=map), torch.randn(4, d)

    def check_changed(before):
        fresh = onn.OrthogonalLinear(d, d, bias=False, map=map)
        fresh.load_state_dict(layer.state_dict())
        assert torch.equal(layer(x), fresh(x))
        assert torch.equal(layer.weight, fresh.weight)
        assert not torch.allclose(layer(x), before)
        return layer(x)

    layer.eval()
    for part in x.split(2):
        layer(part).sin().sum().backward()
    (whole,) = torch.autograd.grad((y := layer(x)).sin().sum(), generator(layer))
    assert_close(generator(layer).grad, whole)
    torch.optim.Adam(layer.parameters(), 0.01, fused=True).step()
    y = check_changed(y)
    generator(layer).data = torch.randn(d, d) / d
    y = check_changed(y)
    nn.utils.vector_to_parameters(torch.randn(d * d) / d, layer.parameters())
    check_changed(y)


@ALL_MAPS
@pytest.mark.parametrize("shape", [(6, 6), (3, 10)])
@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.AdamW, torch.optim.LBFGS])
def test_any_optimiser_solves_procrustes(map, shape, kind):
    layer = onn.OrthogonalLinear(*shape, bias=False, map=map)
    target = layer.weight.detach() + 0.2 * torch.randn(shape[::-1])
    optimizer = kind(layer.parameters(), lr={"SGD": 0.5, "AdamW": 0.02, "LBFGS": 1}[kind.__name__])

    def closure():
        optimizer.zero_grad()
        (loss := (layer.weight - target).square().sum()).backward()
        return loss.detach()

    for _ in range(3 if kind is torch.optim.LBFGS else 120):
        optimizer.step(closure)
    assert_close(layer.weight, torch.tensor(scipy.linalg.polar(target)[0]), atol=0.01, rtol=0)


def test_a_finer_dtype_is_orthogonal_to_its_own_precision_and_autocast_is_ignored():
    layer = onn.OrthogonalLinear(30, 30)
    generator(layer).data.normal_()
    with torch.autocast("cpu", torch.bfloat16):
        assert error(layer.weight) < 1e-5
    assert error(layer.double().weight) < 1e-13


def test_half_precision_takes_no_rough_matrix_for_orthogonal():
    layer = nn.Linear(50, 2000, dtype=torch.bfloat16)
    nn.init.normal_(layer.weight, std=2000**-0.5)
    assert 0.05 < error(layer.weight) < 0.125
    assert error(onn.orthogonal(layer).weight) < 0.002


def test_baking_a_copy_gives_plain_modules_and_leaves_the_original():
    rnn = onn.orthogonal(onn.orthogonal(nn.RNN(4, 4), "weight_hh_l0"), "weight_ih_l0")
    model = nn.ModuleList(
        [
            onn.OrthogonalLinear(4, 5),
            onn.orthogonal(nn.Conv1d(3, 2, 2)),
            onn.SVDLinear(4, 5, 2),
            onn.OrthogonalRNN(4, 3),
            rnn,
        ]
    )
    x = torch.randn(2, 3, 4)
    for parameter in model.parameters():
        parameter.data.normal_()
    expected = [part(x) for part in model]
    baked = onn.bake(copy.deepcopy(model))
    assert [type(baked[i]) for i in (0, 1, 4)] == [nn.Linear, nn.Conv1d, nn.RNN]
    assert list(baked[0].state_dict()) == ["weight", "bias"]
    assert not onn.param_groups(baked, 1, 1)[1]["params"]
    assert all(parameter.requires_grad for parameter in baked.parameters())
    for twin in (baked, model, pickle.loads(pickle.dumps(model))):
        assert_close([part(x) for part in twin], expected)


def test_torchs_own_rnn_trains_with_an_orthogonal_weight():
    rnn, x = onn.orthogonal(nn.RNN(3, 4), "weight_hh_l0"), torch.randn(5, 3)
    optimizer = torch.optim.SGD(rnn.orthogonal.parameters(), 0.1)
    for _ in range(3):
        rnn(x)[0].sum().backward()
        optimizer.step()
    assert_close(rnn(x), onn.bake(copy.deepcopy(rnn))(x))


def test_a_subclass_keeps_its_class_and_forward():
    class Doubled(onn.OrthogonalLinear):
        def forward(self, x):
            return 2 * super().forward(x)

    layer, x = Doubled(3, 3), torch.randn(3)
    expected = layer(x)
    assert_close(onn.bake(layer)(x), expected)


def test_svd_linear_has_its_singular_values():
    layer, x = onn.SVDLinear(9, 6, 3), torch.randn(4, 9)
    for parameter in layer.parameters():
        parameter.data.normal_()
    assert_close(
        torch.linalg.svdvals(layer.weight)[:3], layer.singular_values.abs().sort(descending=True)[0]
    )
    assert_close(layer(x), x @ layer.weight.T + layer.bias)


def test_param_groups_hold_each_parameter_once():
    model = nn.ModuleList(
        [
            onn.OrthogonalRNN(2, 3),
            onn.GivensLinear(3, 3, 4),
            onn.OrthogonalLinear(2, 5),
            nn.Linear(1, 1),
        ]
    )
    plain, special = onn.param_groups(model, 0.1, 0.01)
    assert (plain["lr"], special["lr"]) == (0.1, 0.01)
    assert [tuple(p.shape) for p in special["params"]] == [(3, 3), (4,), (2, 5)]
    assert len(plain["params"]) + 3 == len(list(model.parameters()))


@SHAPES
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_riemannian_sgd_takes_the_cayley_step(shape, dtype):
    start = onn.OrthogonalLinear(*shape, dtype=dtype).weight.detach()
    W, other = nn.Parameter(start.clone()), nn.Parameter(2 * start)
    W.grad = other.grad = torch.randn_like(W)
    onn.RiemannianSGD([W, other], 0.3).step()
    B, G, found = (t if shape[1] >= shape[0] else t.T for t in (start, W.grad, W))
    A, one = G @ B.mH - B @ G.mH, torch.eye(len(B))
    assert_close(found.data, torch.linalg.solve(one + 0.15 * A, (one - 0.15 * A) @ B))
    assert_close(other.data, 2 * start - 0.3 * W.grad)


def test_riemannian_sgd_does_not_drift():
    W = nn.Parameter(torch.eye(20))
    optimizer = onn.RiemannianSGD([W], 0.1)
    for _ in range(1000):
        W.grad = torch.randn(20, 20)
        optimizer.step()
    assert error(W) < 1e-6


def holding(shape, dtype=None):
    module = nn.Module()
    module.weight = nn.Parameter(torch.randn(shape, dtype=dtype))
    return module


@ALL_MAPS
@pytest.mark.parametrize("shape", [(4, 8, 8), (2, 3, 5, 4), (3, 2, 7), (1, 9, 2)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_a_weight_with_more_axes_is_a_batch_of_matrices_as_in_torch(map, shape, dtype):
    module = holding(shape, dtype)
    starts = module.weight.detach().flatten(0, -3)
    ours = onn.orthogonal(module, map=map)
    theirs = nn.utils.parametrizations.orthogonal(holding(shape, dtype))
    assert ours.weight.shape == theirs.weight.shape
    assert all(error(W) < 1e-12 for W in theirs.weight.flatten(0, -3))
    generator(ours).data.normal_().mul_(9)
    for W, start, X in zip(ours.weight.flatten(0, -3), starts, generator(ours), strict=True):
        alone = onn.OrthogonalLinear(*shape[:-3:-1], map=map, dtype=dtype)
        alone.weight = start
        generator(alone).data.copy_(X)
        assert error(W) < 1e-12
        assert_close(W, alone.weight)


def test_a_state_dict_with_a_flattened_weight_gives_what_it_gave():
    flattened = onn.orthogonal(nn.Conv1d(8, 4, 8, bias=False))
    generator(flattened).data.normal_()
    module = onn.orthogonal(holding((4, 8, 8)))
    parameter = generator(module)
    module.load_state_dict(flattened.state_dict())
    assert torch.equal(module.weight, flattened.weight)
    assert generator(module) is parameter


def test_a_computed_weight_serves_as_any_tensor(tmp_path):
    W = onn.OrthogonalLinear(3, 3).weight
    assert repr(W).startswith("tensor(")
    assert f"{W[0, 0]:.3f}" == f"{W[0, 0].item():.3f}"
    torch.save(W, tmp_path / "weight")
    for twin in (W.clone(), W + 0, torch.load(tmp_path / "weight"), copy.deepcopy(W.detach())):
        assert type(twin) is torch.Tensor
        assert torch.equal(twin, W)
    parameter = nn.Parameter(W.detach().clone())
    same = nn.Parameter(W.detach())
    for one in (parameter, same):
        one.sum().backward()
        torch.optim.Adam([one], 0.1).step()
    assert torch.equal(same, parameter)


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
# torch raises these about its own code, the first for any argument that has a history.
@pytest.mark.filterwarnings("ignore:.*(attribute of a Tensor that is not a leaf|torch.jit.script)")
def test_a_computed_weight_is_an_argument_of_a_compiled_function(backend):
    def loss(W, x):
        return (nn.functional.linear(x, W) @ W[:2].T).sin().sum()

    torch.compiler.reset()
    layer, x = onn.OrthogonalLinear(3, 3), torch.randn(2, 3)
    compiled = torch.compile(loss, backend=backend, fullgraph=True)
    for _ in range(2):
        generator(layer).data.normal_()
        values = [f(layer.weight, x) for f in (compiled, loss)]
        assert_close(*((y, torch.autograd.grad(y, generator(layer))) for y in values))
    assert_close(compiled(W := layer.weight.detach(), x), values[1])
    with pytest.raises(RuntimeError, match="bake"):
        W.data += 1
    with pytest.raises(RuntimeError, match="bake"):
        torch.compile(lambda W: W.mul_(2), backend=backend)(W)


@pytest.mark.parametrize(
    ("make", "name", "method"),
    [
        (lambda: nn.RNN(3, 4), "weight_hh_l0", "reset_parameters"),
        (lambda: nn.Embedding(5, 3), "weight", "reset_parameters"),
        (lambda: nn.MultiheadAttention(4, 2), "in_proj_weight", "_reset_parameters"),
    ],
)
def test_a_constrained_module_can_be_reset(make, name, method):
    module = onn.orthogonal(make(), name)
    kind, keys, before = type(module), list(module.state_dict()), getattr(module, name)
    getattr(module, method)()
    assert (type(module), list(module.state_dict())) == (kind, keys)
    assert error(getattr(module, name)) < 1e-5
    assert not torch.allclose(getattr(module, name), before)


def test_bad_arguments_are_refused_and_change_nothing():
    layer = nn.Linear(3, 3)
    for name in ("bias", "kernel"):
        with pytest.raises(ValueError, match=rf"'{name}' must name .* has \['weight'\]"):
            onn.orthogonal(layer, name)
    with pytest.raises(ValueError, match="map must be one of"):
        onn.orthogonal(layer, map="matrix_exp")
    layer.weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="holds nan"):
        onn.orthogonal(layer)
    assert type(layer) is nn.Linear
    assert list(layer.state_dict()) == ["weight", "bias"]
    with pytest.raises(ValueError, match="orthogonal already"):
        onn.orthogonal(onn.OrthogonalLinear(2, 2))
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        onn.OrthogonalLinear(2, 2).weight = torch.eye(3)
    with pytest.raises(ValueError, match="rank must be from 1 to 2"):
        onn.SVDLinear(2, 5, 3)
    with pytest.raises(ValueError, match="Use GivensLinear"):
        onn.OrthogonalLinear(10**6, 10**6)
