"""Triton's kernels against the core: under the interpreter, or on a GPU by `make test-gpu`."""

import copy
import os

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import orthogon
import orthogon.nn as onn
from orthogon import Butterfly, Givens, Haar, HadamardChain, Kac, MultiRademacher
from orthogon.nn.backends import _operators

pytest.importorskip("triton")

from orthogon.nn.backends._triton import _launch, _lowering, _tiles

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.filterwarnings("ignore:.*(should not be instantiated|torch.jit.script_method)"),
    # The interpreter computes in NumPy, on both sides of a `where`.
    pytest.mark.filterwarnings("ignore:(invalid value|overflow) encountered"),
]

DEVICE = "cpu" if os.environ["TRITON_INTERPRET"] == "1" else "cuda"
# Relative to a result's norm. The interpreter cuts to bfloat16 where a GPU rounds.
TOLERANCES = {torch.float32: 3e-6, torch.float16: 1e-3, torch.bfloat16: 1.5e-2}
ACTIVATIONS = ["linear", "sign", "step", "relu", "cos", "erf", "tanh"]


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The names of the kernels that have run. Only float64 on the CPU still reaches the core."""
    names, launch = [], _launch.launch

    def record(kernel, *arguments, **options):
        names.append(kernel.__name__)
        launch(kernel, *arguments, **options)

    monkeypatch.setattr(_launch, "launch", record)
    monkeypatch.setattr(_operators, "_TRITON_DEVICE", DEVICE)
    monkeypatch.setattr(_operators, "is_native", lambda x: x.is_cpu and x.dtype == torch.float64)
    return names


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def in_the_core(thing):
    if isinstance(thing, torch.Tensor):
        return thing.detach().cpu().double()
    return copy.deepcopy(thing).cpu().double() if isinstance(thing, torch.nn.Module) else thing


def assert_near(ours, exact, slack=1):
    assert ours.shape == exact.shape
    assert (in_the_core(ours) - exact).norm() <= slack * TOLERANCES[ours.dtype] * exact.norm()


def with_gradients(call, x, weights):
    y = call(x := x.detach().requires_grad_())
    parameters = call.parameters() if isinstance(call, torch.nn.Module) else ()
    return y, *torch.autograd.grad(y, [x, *parameters], weights)


def check(call, x, outputs=None, slack=1):
    """The value and every gradient are those of the core."""
    weights = normal(*x.shape[:-1], outputs or x.shape[-1], dtype=x.dtype)
    ours = with_gradients(call, x, weights)
    assert ours[0].dtype == ours[1].dtype == x.dtype
    expected = with_gradients(*map(in_the_core, (call, x, weights)))
    for result, exact in zip(ours, expected, strict=True):
        assert_near(result, exact, slack)


def features(sampler, d):
    sampler = copy.copy(sampler).set_params(random_state=0)
    return onn.RandomFeatures(sampler.fit(np.eye(d)))


@pytest.mark.parametrize("levels", range(17))
def test_fwht_at_every_length(levels, launched):
    check(onn.fwht, normal(2 + (4096 >> levels), 1 << levels))
    assert launched == ["_run_chains" if levels <= 14 else "_run_steps"] * 2


@pytest.mark.parametrize(("norm", "divisor"), [("backward", 1), ("ortho", 8), ("forward", 64)])
def test_fwht_is_the_hadamard_matrix_exactly(norm, divisor):
    result = onn.fwht(torch.eye(64, device=DEVICE), dim=0, norm=norm)
    assert np.array_equal(result.cpu(), scipy.linalg.hadamard(64) / divisor)


def test_sums_are_kept_in_float32():
    x = torch.full((2, 1024), 100.0, device=DEVICE)
    assert onn.fwht(x.half())[0, 0] == 3200  # the unscaled sum would overflow float16
    x[:, 0] += 2**-10  # TF32 would round this away
    assert onn.fwht(x, norm="forward")[0, 1] == 2**-20


@pytest.mark.parametrize("dim", [1, 2, 3, 33, 64, 100, 1023, 4096, 5000, 16384, 40_000])
def test_a_chain_takes_one_launch_at_any_width(dim, launched):
    check(onn.Rotation(HadamardChain(dim, random_state=0)), normal(3, dim))
    in_registers = dim.bit_count() == 1 and dim <= 16384
    assert launched == ["_run_chains" if in_registers else "_run_steps"] * 2


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    dim=st.sampled_from([2, 5, 8, 12]),
    kinds=st.lists(st.sampled_from([HadamardChain, Kac, MultiRademacher]), min_size=1, max_size=2),
    inverse=st.booleans(),
    rows=st.integers(1, 20),
)
def test_any_product_of_transforms(launched, dim, kinds, inverse, rows):
    options = {Kac: {"n_steps": 9}}
    first, *rest = (k(dim, random_state=rows, **options.get(k, {"n_rounds": 1})) for k in kinds)
    transform = first.T if inverse else first
    launched.clear()
    check(onn.Rotation(transform @ rest[0] if rest else transform), normal(rows, dim))
    assert len(launched) == 2


def test_long_layers_of_rotations_and_no_rotations():
    check(onn.Rotation(Kac(500, n_steps=600, random_state=0)), normal(3, 500))
    check(onn.Rotation(Givens(3, [], [], signs=[1, -1, 1])), normal(2, 3))
    check(onn.Rotation(Givens(3, [], [])), normal(2, 3))
    check(onn.GivensLinear(3, 3, 0, device=DEVICE), normal(2, 3))


@pytest.mark.parametrize("kind", [Haar, Butterfly])
def test_other_stages_and_float64_take_plain_torch(kind, launched):
    check(onn.Rotation(kind(8, random_state=0)), normal(3, 8))
    x = normal(3, 8, dtype=torch.float64)
    assert_close(onn.fwht(onn.fwht(x)), x)
    assert not launched


@pytest.mark.parametrize(
    "sampler",
    [
        orthogon.RBFSampler(gamma=0.02, n_components=256),
        orthogon.RBFSampler(gamma=0.02, n_components=461),
        orthogon.RBFSampler(gamma=0.02, n_components=1),
        orthogon.RBFSampler(gamma=0.02, n_components=701, method="iid"),
        orthogon.MaternSampler(length_scale=9, n_components=9, method="butterfly"),
        orthogon.RBFSampler(n_components=170, method=lambda d, **k: Kac(d, n_steps=40, **k)),
        orthogon.SoftmaxSampler(n_components=150),
        orthogon.SoftmaxSampler(n_components=5, method="haar"),
        orthogon.OrthogonalRandomProjection(3),
        *(orthogon.PointwiseSampler(activation=name, n_components=128) for name in ACTIVATIONS),
    ],
    ids=lambda sampler: type(sampler).__name__,
)
def test_features_are_the_samplers(sampler, launched):
    layer, x = features(sampler, 40), normal(5, 40) / 5
    check(layer, x, layer.out_features, slack=3)
    launched.clear()
    x[1, 2] = torch.nan
    assert layer(x).isnan().any(1).tolist() == [False, True, False, False, False]
    assert 1 <= len(launched) <= 2


@pytest.mark.parametrize("size", [1e-6, 0.02, 50])
def test_tanh_is_accurate_at_every_size(size):
    layer = features(orthogon.PointwiseSampler(activation="tanh", n_components=64), 64)
    x = normal(3, 64) * size
    assert_near(layer(x), layer(in_the_core(x)), slack=3)


def test_zero_counts_as_positive():
    for name in ("sign", "step"):
        layer = features(orthogon.PointwiseSampler(activation=name, n_components=64), 64)
        assert (layer(torch.zeros(64, device=DEVICE)) > 0).all()


@pytest.mark.parametrize(("n", "m", "count"), [(6, 4, 11), (6, 9, 20), (2, 1, 1), (200, 150, 300)])
def test_a_givens_layer_takes_one_launch_each_way(n, m, count, launched):
    layer = onn.GivensLinear(n, m, count, bias=m != 9, device=DEVICE)
    for parameter in layer.parameters():
        parameter.data.normal_()
    check(layer, normal(2, 10, n), m)
    assert launched == ["_run_steps", "_pull_back"]


MAKERS = {
    "fwht": lambda: (onn.fwht, 64),
    "chain": lambda: (onn.Rotation(HadamardChain(64, random_state=0)), 64),
    "kac": lambda: (onn.Rotation(Kac(64, n_steps=20, random_state=0)), 64),
    "features": lambda: (features(orthogon.RBFSampler(gamma=0.01, n_components=256), 64), 256),
    "givens": lambda: (onn.GivensLinear(64, 60, 20, device=DEVICE), 60),
}


@pytest.fixture(params=MAKERS)
def made(request):
    return MAKERS[request.param]()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_read_and_written_by_the_kernel(made, dtype, monkeypatch):
    call, outputs = made
    x = normal(3, 64, dtype=dtype)
    check(call, x, outputs)
    seen = []
    monkeypatch.setattr(_launch, "launch", lambda k, _, n, *a, warps: seen.extend(a[:2]))
    call(x)
    assert [end.data.dtype for end in seen] == [dtype, dtype]


def test_any_strides_and_no_rows(made):
    call, outputs = made
    for x in (normal(64, 3).T, normal(5, 200)[::2, 1:129:2], normal(64).expand(2, 64), normal(64)):
        check(call, x, outputs)
    y, *gradients = with_gradients(call, normal(0, 64), normal(0, outputs))
    assert y.shape == (0, outputs)
    assert not any(gradient.any() for gradient in gradients)


def test_the_result_can_be_changed_in_place(made):
    call, x = made[0], normal(2, 2, 64).requires_grad_()
    assert_close(call(x).add_(1), call(x) + 1)


def test_a_program_takes_several_tiles(monkeypatch):
    monkeypatch.setattr(_launch, "_MAX_PROGRAMS", 2)
    check(onn.GivensLinear(5, 4, 6, device=DEVICE), normal(70, 5), 4)
    sampler = orthogon.RBFSampler(n_components=30, method=lambda d, **k: Kac(d, n_steps=4, **k))
    check(features(sampler, 5), normal(20, 5) / 5, 30)


@pytest.mark.parametrize("transform", [HadamardChain(4), HadamardChain(3), Kac(3)], ids=repr)
def test_offsets_past_two_to_the_31(transform):
    """Only a few pages of the 4 GiB are touched."""
    d, far = transform.dim, 2**30 + 8
    memory = torch.empty(2 * far + 100, dtype=torch.float16, device=DEVICE)
    program, out = _lowering.lower([transform], memory), memory.as_strided((3, d), (far, 1), 50)
    for strides in [(far, 1), (1, 2 * far // (d - 1))]:
        x = memory.as_strided((3, d), strides).copy_(normal(3, d))
        program.run(_tiles.source_of(x), _tiles.sink_of(out))
        assert_near(out, torch.from_numpy(transform.apply(in_the_core(x).numpy())))


def test_pairs_out_of_range_reach_no_memory():
    layer, x = onn.GivensLinear(4, 4, 2, pairs=[[0, 1], [2, 3]], device=DEVICE), normal(3, 4)
    layer.pairs.copy_(torch.tensor([[0, 2**30], [-(2**30), 3]]))
    with pytest.raises(ValueError, match="two different coordinates"):
        layer(x)
    layer._follow_pairs = lambda: None  # as in compiled code, which cannot check them
    y, for_x, for_angles, *_ = with_gradients(layer, x, x)
    assert_close((y, for_x, for_angles), (x, x, torch.zeros_like(for_angles)))


def test_second_derivatives_and_torchs_transforms(made):
    def derivatives(call, x):
        def slope(x):
            return torch.func.grad(lambda x: call(x).sin().sum())(x)

        return torch.vmap(slope)(x), torch.func.grad(lambda x: slope(x).square().sum())(x)

    call, x = made[0], normal(2, 64)
    expected = derivatives(in_the_core(call), in_the_core(x))
    for result, exact in zip(derivatives(call, x), expected, strict=True):
        assert_near(result, exact, slack=3)


def test_it_compiles_with_no_break(made, launched):
    call, outputs = made
    torch.compiler.reset()
    backend = "aot_eager" if DEVICE == "cpu" else "inductor"
    compiled = torch.compile(call, fullgraph=True, backend=backend)
    x, weights = normal(3, 64), normal(3, outputs)
    results = with_gradients(compiled, x, weights)
    assert len(launched) == 2
    assert_close(results, with_gradients(call, x, weights))


@pytest.mark.parametrize("loss", [onn.mmd_loss, onn.sliced_wasserstein_loss])
def test_a_seed_gives_the_losses_of_the_cpu(loss, launched):
    x = normal(12, 64)
    check(lambda x: loss(x[:6], x[6:] + 1, random_state=0).expand(12, 1), x, 1, slack=10)
    assert launched


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_the_current_stream_and_each_device():
    for index in range(torch.cuda.device_count()):
        x = torch.zeros(2**14, 1024, device=f"cuda:{index}")
        torch.cuda.synchronize(index)
        with torch.cuda.stream(stream := torch.cuda.Stream(index)), torch.cuda.device(0):
            for _ in range(200):  # work that another stream would not wait for
                x += 1
            y = onn.fwht(x)
        stream.synchronize()
        assert (y[:, 0] == 200 * 32).all()
