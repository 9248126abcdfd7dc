from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import orthogon
from orthogon.nn import mmd_loss, sliced_wasserstein_loss

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.filterwarnings("ignore:.*should not be instantiated"),
]

LOSSES = {
    "sliced": sliced_wasserstein_loss,
    "sliced, p = 1": partial(sliced_wasserstein_loss, p=1, n_projections=9),
    "sliced, p = 2.5": partial(sliced_wasserstein_loss, p=2.5),
    "mmd": mmd_loss,
    "mmd, scale": partial(mmd_loss, gamma="scale", unbiased=False),
    "mmd, exact": partial(mmd_loss, n_components=None),
}
ORACLES = {sliced_wasserstein_loss: orthogon.sliced_wasserstein, mmd_loss: orthogon.mmd}


@pytest.fixture(params=LOSSES.values(), ids=LOSSES)
def loss(request):
    return partial(request.param, random_state=0)


def clouds(n, m, d=3):
    return tuple((torch.randn(k, d, dtype=torch.float64) + k / 9).requires_grad_() for k in (n, m))


@pytest.mark.parametrize("shape", [(6, 6, 3), (7, 4, 1), (4, 6, 70)])
def test_a_seed_gives_the_value_that_numpy_does(path, loss, shape):
    x, y = clouds(*shape)
    expected = ORACLES[loss.func](x.detach(), y.detach(), **loss.keywords)
    assert loss(x, y).item() == pytest.approx(expected)


@pytest.mark.parametrize("function", ORACLES)
def test_every_method_and_kind_of_seed(function, any_method):
    x, y = (t.detach() for t in clouds(5, 6))
    for settings in (
        lambda: {"method": any_method, "random_state": 1},
        lambda: {"method": any_method, "random_state": np.random.default_rng(0)},
    ):
        assert function(x, y, **settings()).item() == pytest.approx(
            ORACLES[function](x, y, **settings())
        )


@pytest.mark.parametrize("shape", [(4, 4), (5, 3)])
def test_derivatives(loss, shape):
    if loss.func is mmd_loss:
        loss = partial(loss, gamma=0.3)
    assert torch.autograd.gradcheck(loss, clouds(*shape))
    assert torch.autograd.gradgradcheck(loss, clouds(*shape), fast_mode=True)


@pytest.mark.parametrize(
    "rows", [torch.randn(6, 3, generator=torch.Generator().manual_seed(0)), torch.ones(6, 3)]
)
def test_gradients_are_finite_where_the_batches_are_equal(loss, rows):
    x = rows.clone().requires_grad_()
    value = loss(x, rows)
    assert value <= 1e-6
    assert torch.autograd.grad(value, x)[0].isfinite().all()


def test_transforms_and_the_compiler(loss):
    torch.compiler.reset()
    xs, y = torch.randn(3, 5, 4, requires_grad=True), torch.randn(7, 4)
    values = torch.stack([loss(x, y) for x in xs])
    (expected,) = torch.autograd.grad(values.sum(), xs)
    assert_close(torch.vmap(torch.func.grad_and_value(loss), (0, None))(xs, y), (expected, values))
    compiled = torch.compile(lambda x: loss(x, y), fullgraph=True, backend="aot_eager")
    assert_close(
        torch.autograd.grad(compiled(first := xs[0].detach().requires_grad_()), first)[0],
        expected[0],
    )


@pytest.mark.parametrize("function", ORACLES)
@pytest.mark.parametrize("how", ["eager", "compiled", "callable"])
def test_with_no_seed_each_call_draws_from_torchs_generator(function, how):
    x, y = (t.detach() for t in clouds(5, 6, 7))
    call = partial(function, x, y, method=orthogon.Haar if how == "callable" else "auto")
    if how == "compiled":
        torch.compiler.reset()
        call = torch.compile(lambda: function(x, y), fullgraph=True, backend="aot_eager")
    call()
    torch.manual_seed(3)
    first, second = call(), call()
    torch.manual_seed(3)
    assert first == call() != second


def test_vmap_can_draw_for_each_entry():
    x, y = torch.randn(2, 5, 7)
    batched = torch.vmap(partial(sliced_wasserstein_loss, y=y), randomness="different")
    assert len(batched(x.expand(3, 5, 7)).unique()) == 3


@pytest.mark.parametrize("function", ORACLES)
def test_descent_moves_one_cloud_onto_another(function):
    x, y = torch.randn(64, 2, requires_grad=True), torch.randn(50, 2) + 1
    optimizer = torch.optim.Adam([x], 0.1)
    for _ in range(80):
        optimizer.zero_grad()
        function(x, y).backward()
        optimizer.step()
    assert orthogon.mmd(x.detach(), y, n_components=None, unbiased=False) < 0.005


def test_given_projections_half_precision_and_nan(loss):
    x, y = (t.detach().half() for t in clouds(5, 6))
    assert_close(loss(x, y), loss(x.float(), y.float()).half())
    assert loss(x * torch.nan, y).isnan()
    lines = torch.randn(3, 4)
    expected = orthogon.sliced_wasserstein(x, y, projections=lines)
    assert sliced_wasserstein_loss(x.float(), y, projections=lines) == pytest.approx(
        expected, rel=1e-5
    )


def test_bad_input_is_refused(loss):
    with pytest.raises(ValueError, match=r"shapes \(4, 3\) and \(4, 2\)"):
        loss(torch.ones(4, 3), torch.ones(4, 2))
    with pytest.raises(ValueError, match="flatten"):
        loss(torch.ones(4, 3, 3), torch.ones(4, 3, 3))
    with pytest.raises(ValueError, match="must be even, got 5"):
        mmd_loss(torch.eye(2), torch.eye(2), n_components=5)
    with pytest.raises(ValueError, match="gamma must be"):
        mmd_loss(torch.eye(2), torch.eye(2), gamma="mean")
