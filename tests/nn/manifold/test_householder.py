"""The Householder map, against autograd through the explicit product of its reflections."""

import sys

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import orthogon.nn as onn
from orthogon.nn.manifold import _formed, _householder, _onnx, _reflections, _sweep

# The test of the kernels' values runs under every instruction set, and the rest under one.
any_isa = pytest.mark.any_isa


def make(n_in, n_out, dtype=torch.float64, bias=True):
    layer = onn.OrthogonalLinear(n_in, n_out, bias, map="householder", dtype=dtype)
    offset(layer).data.normal_()
    return layer


def offset(module):
    return module.orthogonal["weight"].offset


def explicit(base, offset, signs, tall):
    """Multiply the reflections one at a time, in double precision."""
    U = (base + offset).to(torch.promote_types(base.dtype, torch.float64))
    k, n = U.shape
    W = torch.eye(n, k, dtype=U.dtype) * signs
    for i in reversed(range(k)):
        u, twist = U[i], 0
        if u.is_complex():
            twist = 1j * u[i].imag
            u = u - twist * (torch.arange(n) == i)
        W = W - torch.outer(u.conj(), u @ W) / (u.conj() @ u / 2 + _reflections.LENGTH * twist)
    return W if tall else W.T


def oracle(layer, x):
    source = layer.orthogonal["weight"]
    W = explicit(source.base, source.offset, source.signs, source.tall)
    return x.to(W.dtype) @ W.T + layer.bias


def derivatives(y, leaves, order):
    """Return y and the gradients of a loss, and at order 2 those of the gradients' norm too."""
    found = torch.autograd.grad(y.sin().real.sum(), leaves, create_graph=order > 1)
    if order > 1:
        found += torch.autograd.grad(sum(g.abs().square().sum() for g in found), leaves)
    return y, *found


def check(layer, x, order, tolerance):
    leaves = [t for t in (x, *layer.parameters()) if t.requires_grad]
    results = [derivatives(y, leaves, order) for y in (layer(x), oracle(layer, x))]
    for found, expected in zip(*results, strict=True):
        assert (found - expected).norm() <= tolerance * (1 + expected.norm())


def error(W):
    W = W.detach().to(torch.complex128)
    W = W if W.shape[-2] >= W.shape[-1] else W.mT
    return (W.mH @ W - torch.eye(W.shape[-1])).abs().max()


@pytest.fixture(params=["swept", "formed"])
def route(request, monkeypatch):
    monkeypatch.setattr(_householder, "_forming_is_cheaper", lambda *_: request.param == "formed")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_sweep, "BLOCK", 3)
    monkeypatch.setattr(_formed, "_FORWARD_BLOCK", 3)
    monkeypatch.setattr(_formed, "_BACKWARD_BLOCK", 5)


@pytest.mark.parametrize("shape", [(1, 1), (24, 24), (77, 77), (53, 130), (130, 53)])
@pytest.mark.parametrize("n_rows", [1, 37, 150])
def test_the_kernels_agree_with_the_explicit_product(shape, n_rows, monkeypatch):
    monkeypatch.setattr(_householder, "_forming_is_cheaper", lambda *_: False)
    monkeypatch.delattr(_sweep, "forward")
    x = torch.randn(shape[0], n_rows).T.requires_grad_()
    check(make(*shape, torch.float32), x, 1, 2e-5)


@any_isa
def test_the_kernels_give_the_same_bytes_on_any_threads():
    layer, x = make(200, 200, torch.float32), torch.randn(90, 200, requires_grad=True)
    gradient, before, results = torch.randn(90, 200), torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append((y := layer(x), torch.autograd.grad(y, (x, offset(layer)), gradient)))
    finally:
        torch.set_num_threads(before)
    assert_close(*results, atol=0, rtol=0)


@any_isa
@pytest.mark.usefixtures("route", "small_blocks")
@pytest.mark.parametrize("shape", [(1, 1), (12, 12), (13, 13), (8, 11), (11, 8), (4, 15), (15, 4)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("order", [1, 2])
def test_every_route_agrees_with_the_explicit_product(shape, dtype, order):
    check(make(*shape, dtype), torch.randn(5, shape[0], dtype=dtype).requires_grad_(), order, 1e-11)


@any_isa
@pytest.mark.usefixtures("route", "path")
@pytest.mark.parametrize("frozen", ["nothing", "input", "weight"])
def test_a_wide_layer_in_single_precision_with_parts_frozen(frozen):
    layer = make(150, 150, torch.float32)
    offset(layer).requires_grad_(frozen != "weight")
    check(layer, torch.randn(9, 150, requires_grad=frozen != "input"), 1, 2e-5)


@any_isa
@pytest.mark.usefixtures("route", "small_blocks")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("shape", [(5, 5), (4, 6)])
def test_derivatives_agree_with_differences_in_batches_too(shape, as_function):
    call, inputs = as_function(make(*shape), torch.randn(2, shape[0]).double())
    assert torch.autograd.gradcheck(call, inputs, check_batched_grad=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True)


@any_isa
def test_a_small_batch_forms_no_matrix_and_a_large_one_does(monkeypatch):
    layer = make(40, 40)
    for n_rows, unused in [(8, _formed), (400, _sweep)]:
        with monkeypatch.context() as patch:
            patch.delattr(unused, "forward")
            check(layer, torch.randn(n_rows, 40).double(), 1, 1e-11)


@any_isa
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (6, 2), (2, 6), (2, 3, 5, 5), (3, 2, 7)])
def test_it_starts_at_the_weight_that_it_is_given(shape, dtype):
    module, (rows, columns) = nn.Module(), shape[-2:]
    module.weight = nn.Parameter(torch.randn(shape, dtype=dtype))
    U, _, Vh = torch.linalg.svd(module.weight.detach(), full_matrices=False)
    assert_close(onn.orthogonal(module, map="householder").weight, U @ Vh)
    one = torch.eye(rows, columns, dtype=dtype).expand(shape)
    flipped = (U @ Vh) * torch.where(torch.arange(columns) == 0, -1, 1)
    for start in (flipped, one, -one, one.flip(-1), one * (1j if dtype.is_complex else 1)):
        offset(module).data.normal_()
        assert error(module.weight) < 1e-12
        module.weight = start
        assert_close(module.weight, start, atol=1e-13, rtol=0)


@any_isa
def test_the_rnn_starts_where_the_exponential_does():
    weights = []
    for map in ("exp", "householder"):
        torch.manual_seed(0)
        weights.append(onn.OrthogonalRNN(2, 9, map=map).layers[0].recurrent_weight)
    assert_close(*weights)


@any_isa
def test_a_tall_weight_takes_a_reflection_for_each_column():
    layer = onn.orthogonal(nn.Linear(3, 200_000, False), map="householder")
    offset(layer).data.normal_(std=0.01)
    for n_rows in (2, 20):
        (y := layer(x := torch.randn(n_rows, 3))).sin().sum().backward()
        assert_close(y.double().norm(dim=1), x.double().norm(dim=1), atol=0, rtol=1e-5)
    assert sum(t.numel() for t in layer.state_dict().values()) == 6 * 200_000 + 3
    assert error(layer.weight) < 1e-5


@any_isa
@pytest.mark.usefixtures("route", "path")
@pytest.mark.parametrize("size", [1e-3, 1, 1e6])
def test_it_stays_orthogonal_at_any_size_and_with_a_vector_of_zeros(size):
    layer = make(150, 150, torch.float32, bias=False)
    offset(layer).data.mul_(size)[7] = -layer.orthogonal["weight"].base[7]
    W = layer(torch.eye(150))
    assert error(W) < 1e-5
    W.sin().sum().backward()
    assert offset(layer).grad.isfinite().all()


@any_isa
def test_weight_decay_leads_back_to_the_start():
    layer = onn.OrthogonalLinear(6, 6, False, map="householder")
    start, optimizer = layer.weight, torch.optim.AdamW(layer.parameters(), 0.1, weight_decay=9)
    offset(layer).data.normal_()
    offset(layer).grad = torch.zeros(6, 6)
    for _ in range(60):
        optimizer.step()
    assert_close(layer.weight, start)


@any_isa
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("shape", [(32, 32), (8, 32)])
@pytest.mark.parametrize(("kind", "rate"), [(torch.optim.Adam, 0.01), (torch.optim.SGD, 0.1)])
def test_it_learns_a_rotation_at_the_exponentials_rate(dtype, shape, kind, rate):
    def steps(map):
        torch.manual_seed(0)
        layer, A = (
            onn.OrthogonalLinear(*shape, False, map=map, dtype=dtype),
            torch.randn(32, 32, dtype=dtype),
        )
        target = torch.matrix_exp((A - A.mH) / torch.linalg.matrix_norm(A - A.mH, 2)) @ layer.weight
        optimizer, target = kind(layer.parameters(), rate), target.detach()
        for step in range(300):
            optimizer.zero_grad()
            (loss := (layer.weight - target).abs().square().sum() / 2).backward()
            if loss < 0.005 * shape[0]:
                return step
            optimizer.step()
        pytest.fail(f"{map} did not converge")

    assert steps("householder") <= 1.5 * steps("exp")


@any_isa
@pytest.mark.parametrize("size", [1, 2, 13, 32])
def test_the_triangular_inverse_for_onnx(size):
    M = torch.rand(2, size, size).double().triu() + torch.eye(size)
    assert_close(_onnx.triangular_inverse(M), M.inverse())


@any_isa
@pytest.mark.skipif(sys.platform != "linux", reason="only there are torch's threads borrowed")
def test_the_kernels_borrow_torchs_team_except_in_a_forked_child(run_python):
    code = """
import os, signal, torch
from orthogon.nn import OrthogonalLinear
from orthogon.nn.manifold import _sweep_native
torch.set_num_threads(1)
U, x = OrthogonalLinear(256, 256).orthogonal["weight"].base, torch.randn(128, 256)
def agrees():
    return (_sweep_native.forward(x, U, False)[0].numpy() == alone).all()
alone = _sweep_native.forward(x, U, False)[0].numpy()
torch.set_num_threads(3)
torch.ones(10**6).sum()
before = set(os.listdir("/proc/self/task"))
assert agrees() and set(os.listdir("/proc/self/task")) == before
if os.fork() == 0:
    signal.alarm(30)
    os._exit(int(not agrees()))
print(os.wait()[1])
"""
    assert run_python(code).strip() == "0"
