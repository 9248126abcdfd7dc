"""`fwht`, `Rotation` and `RandomFeatures`."""

import gc

import numpy as np
import pytest
import scipy.linalg
import torch
from torch.testing import assert_close

import orthogon
import orthogon.nn as onn
from orthogon._utils._runtime import core
from orthogon.nn.backends import _maps

pytestmark = pytest.mark.any_isa

KINDS = [
    orthogon.HadamardChain,
    orthogon.Kac,
    orthogon.Haar,
    orthogon.MultiRademacher,
    orthogon.Butterfly,
]
ACTIVATIONS = ["linear", "sign", "step", "relu", "cos", "erf", "tanh"]
SAMPLERS = [
    orthogon.RBFSampler(gamma=0.1, n_components=6),
    orthogon.RBFSampler(gamma=0.1, n_components=1),
    orthogon.MaternSampler(n_components=7, method="kac"),
    orthogon.SoftmaxSampler(n_components=150, method="hadamard"),
    orthogon.OrthogonalRandomProjection(3),
    *(orthogon.PointwiseSampler(activation=name, n_components=5) for name in ACTIVATIONS),
]


class Own(orthogon.HadamardChain):
    """A user's transform, which no file can name."""


@pytest.mark.parametrize("norm", ["ortho", "backward", "forward"])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_fwht_is_the_hadamard_matrix(path, norm, dim):
    x = torch.randn(4, 1, 8, dtype=torch.float64, requires_grad=True)
    n = x.shape[dim]
    H = (
        torch.tensor(scipy.linalg.hadamard(n)).double()
        / {"ortho": n**0.5, "backward": 1, "forward": n}[norm]
    )

    def call(x):
        return onn.fwht(x, dim=dim, norm=norm)

    assert_close(call(x), (x.movedim(dim, -1) @ H).movedim(-1, dim))
    assert torch.autograd.gradcheck(call, x, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: call(x).sin(), x, fast_mode=True)


def test_fwht_under_transforms():
    x = torch.randn(8, 3, 4)
    assert_close(torch.vmap(onn.fwht, 1, 1)(x), onn.fwht(x))
    assert_close(torch.vmap(onn.fwht, 2, 2)(x.transpose(0, 1)), onn.fwht(x, dim=0).transpose(0, 1))
    hessian = torch.func.jacrev(torch.func.grad(lambda v: onn.fwht(v).square().sum()))(x[0, 0])
    assert_close(hessian, 2 * torch.eye(4))


def test_dtypes(path):
    x = torch.full((2, 1024), 100.0)
    assert onn.fwht(x.half())[0, 0] == 3200  # the unscaled sum would overflow float16
    assert onn.fwht(x.bfloat16()).dtype == torch.bfloat16
    assert onn.fwht(x.int()).dtype == torch.float64
    z = torch.randn(3, 8, dtype=torch.complex128)
    assert_close(onn.fwht(z.conj()), torch.from_numpy(orthogon.fwht(z.numpy().conj())))
    with pytest.raises(TypeError, match="complex128"):
        onn.RandomFeatures(orthogon.RBFSampler().fit(z.real))(z)


@pytest.mark.parametrize("dim", [1, 5, 64, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_a_rotation_is_its_matrix(path, kind, dim):
    transform = kind(dim, random_state=0)
    M, x = torch.tensor(transform.matrix()), torch.randn(dim, 3).double().T.requires_grad_()
    y = onn.Rotation(transform)(x)
    gc.collect()  # the graph must outlive the module
    assert_close(y, x @ M.T)
    assert_close(torch.autograd.grad(y, x, y)[0], x)


@pytest.mark.parametrize("sampler", SAMPLERS, ids=repr)
def test_features_are_the_samplers(path, sampler):
    x = torch.randn(3, 4, dtype=torch.float64) / 3
    layer = onn.RandomFeatures(sampler.set_params(random_state=0).fit(x.numpy()))
    expected = torch.from_numpy(sampler.transform(x.numpy()))
    sampler.set_params(random_state=1).fit(x.numpy())
    assert_close(layer(x.requires_grad_()), expected)
    assert torch.autograd.gradcheck(layer, x)
    assert torch.autograd.gradgradcheck(layer, x, fast_mode=True)
    x.data[1, 2] = torch.nan
    assert layer(x).isnan().all(1).tolist() == [False, True, False]


def test_large_maps_need_no_matrix_off_the_cpu(leave_the_core, monkeypatch):
    x = torch.randn(3, 70, dtype=torch.float64, requires_grad=True)
    layer = onn.RandomFeatures(orthogon.RBFSampler(gamma=0.01, n_components=700).fit(x.detach()))
    expected = (y := layer(x)), torch.autograd.grad(y.sum(), x)
    leave_the_core()
    monkeypatch.setattr(_maps, "_MAX_ENTRIES", 0)
    monkeypatch.delattr(_maps.Directions, "matrix")
    assert_close((y := layer(x), torch.autograd.grad(y.sum(), x)), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda d: onn.Rotation(Own(d)),
        lambda d: onn.RandomFeatures(
            orthogon.OrthogonalRandomProjection(2, method=Own).fit(np.eye(d))
        ),
        lambda d: onn.RandomFeatures(orthogon.RBFSampler(method=Own).fit(np.eye(d))),
    ],
)
def test_state_dicts_hold_any_transform_and_are_checked(make):
    first, second, x = make(5), make(5), torch.randn(5)
    second.load_state_dict({key: value.float() for key, value in first.state_dict().items()})
    assert torch.equal(first(x), second(x))
    with pytest.raises(ValueError, match="cannot load"):
        make(6).load_state_dict(first.state_dict())
    with pytest.raises(ValueError, match="damaged"):
        second.load_state_dict({key: value[:99] for key, value in first.state_dict().items()})
    assert torch.equal(first(x), second(x))


def test_a_subclass_of_a_sampler_is_stored_as_the_class_that_it_extends():
    class Mine(orthogon.RBFSampler):
        pass

    first, second = (onn.RandomFeatures(Mine().fit(np.eye(3))) for _ in range(2))
    second.load_state_dict(first.state_dict())
    assert torch.equal(first(torch.ones(3)), second(torch.ones(3)))


def test_operators_obey_torchs_threads(set_threads, monkeypatch):
    seen, before = [], torch.get_num_threads()
    monkeypatch.setattr(_maps, "fwht", lambda x, norm: seen.append(core.thread_limit()) or x + 0)
    set_threads(5)
    torch.set_num_threads(1)
    onn.fwht(torch.ones(4))
    torch.set_num_threads(before)
    assert (seen, orthogon.get_num_threads()) == ([1], 5)


def test_bad_arguments_are_refused():
    with pytest.raises(
        ValueError, match=r"got 12 along dim -1. Use Rotation\(HadamardChain\(12\)\)"
    ):
        onn.fwht(torch.ones(12))
    with pytest.raises(ValueError, match="norm must be one of"):
        onn.fwht(torch.ones(4), norm="unit")
    with pytest.raises(TypeError, match="takes a Transform"):
        onn.Rotation(torch.eye(2))
    with pytest.raises(ValueError, match="not fitted"):
        onn.RandomFeatures(orthogon.RBFSampler())
    with pytest.raises(TypeError, match="one of orthogon's samplers"):
        onn.RandomFeatures(orthogon.SignHasher().fit(np.eye(2)))
    with pytest.raises(ValueError, match="no derivative"):
        onn.RandomFeatures(orthogon.PointwiseSampler(activation=np.sin).fit(np.eye(2)))
