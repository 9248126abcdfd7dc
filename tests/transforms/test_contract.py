"""Every transform acts as its dense matrix does. The oracle is built by NumPy from the stages."""

import copy
import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import orthogon
from orthogon import Butterfly, Givens, Haar, HadamardChain, Kac, MultiRademacher, Transform


def givens(dim, random_state):
    rng = np.random.default_rng(random_state)
    pairs = [rng.choice(dim, 2, replace=False) for _ in range(3 * (dim - 1))]
    return Givens(dim, pairs, rng.normal(size=len(pairs)), signs=rng.choice([-1, 1], dim))


def inverse(dim, random_state):
    return HadamardChain(dim, random_state=random_state).T


def product(dim, random_state):
    kinds = (Haar, Butterfly, HadamardChain, Kac)
    a, b, c, d = (kind(dim, random_state=random_state) for kind in kinds)
    return a @ b.T @ c @ d


KINDS = [HadamardChain, Kac, Haar, MultiRademacher, Butterfly, givens, inverse, product]


def dense(transform):
    M = np.eye(transform.dim)

    def rotate(i, j, angle):
        cos, sin = np.cos(angle), np.sin(angle)
        M[i], M[j] = cos * M[i] - sin * M[j], sin * M[i] + cos * M[j]

    for stage in transform._stages:
        rest = M[getattr(stage, "offset", 0) :]
        match type(stage).__name__:
            case "Signs":
                rest[: len(stage.signs)] *= stage.signs[:, None]
            case "Hadamard":
                rest[: stage.size] = scipy.linalg.hadamard(stage.size) @ rest[: stage.size]
                rest[: stage.size] /= np.sqrt(stage.size)
            case "Layer":
                for block, angle in enumerate(stage.angles):
                    first = stage.offset + 2 * stage.stride * block + np.arange(stage.stride)
                    rotate(first, first + stage.stride, angle)
            case "Rotations":
                for (i, j), angle in zip(stage.pairs, stage.angles, strict=True):
                    rotate(i, j, angle)
            case "Permutation":
                M[:] = M[stage.sources]
            case "Dense":
                M[:] = stage.matrix @ M
            case name:
                pytest.fail(f"no oracle for {name}")
    return M


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module", params=[1, 2, 3, 8, 23, 64, 100, 256])
def dim(request):
    return request.param


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: kind.__name__)
def case(request, dim):
    transform = request.param(dim, random_state=dim)
    return transform, dense(transform)


def test_every_public_transform_is_held_to_the_contract():
    public = [getattr(orthogon, name) for name in orthogon.__all__]
    classes = {c for c in public if isinstance(c, type) and issubclass(c, Transform)}
    assert classes - {Transform, Givens} <= set(KINDS)


def test_matrix_is_the_orthogonal_oracle(case):
    t, M = case
    assert_allclose(M @ M.T, np.eye(t.dim), atol=1e-13)
    assert_allclose(t.matrix(), M, atol=1e-13)
    assert_allclose(t.T.matrix(), M.T, atol=1e-13)
    assert_allclose(t.T.T.matrix(), M, atol=1e-13)


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1.5e-6), (np.float64, 4e-15)])
def test_apply_matches_at_every_batch_size_and_layout(case, dtype, bound):
    t, M = case
    for rows in (1, 2, 7, 16, 53):
        x = np.random.default_rng(rows).normal(size=(rows, t.dim)).astype(dtype)
        expected = x @ M.T
        for layout in (x, np.asfortranarray(x), x.repeat(2, axis=1)[:, ::2]):
            result = t.apply(layout)
            assert result.dtype == dtype
            assert relative_error(result, expected) < bound
            assert_array_equal(layout, x)
        assert relative_error(t.apply(x.T, axis=0), expected.T) < bound
        assert t.apply(x, out=x) is x
        assert relative_error(x, expected) < bound


def test_matmul_acts_as_the_matrix_would(case):
    t, M = case
    rng = np.random.default_rng(0)
    for shape in [(t.dim,), (t.dim, 3), (2, t.dim, 5)]:
        x = rng.normal(size=shape)
        assert_allclose(t @ x, M @ x, atol=1e-13)
        x = x.swapaxes(-1, -min(2, x.ndim))
        assert_allclose(x @ t, x @ M, atol=1e-13)
    other = Kac(t.dim, random_state=1)
    assert_allclose((t @ other).matrix(), M @ dense(other), atol=1e-13)


def test_to_givens_is_the_same_matrix(case):
    t, M = case
    g = t.to_givens()
    assert_allclose(Givens(t.dim, g.pairs, g.angles, signs=g.signs).matrix(), M, atol=1e-12)


def test_linear_operator_serves_a_solver(case):
    t, M = case
    operator, b = t.as_linear_operator(), np.arange(1.0, t.dim + 1)
    assert_allclose(scipy.sparse.linalg.lsqr(operator, b)[0], M.T @ b, atol=1e-9)
    assert_allclose(operator.H @ np.eye(t.dim), M.T, atol=1e-13)


def test_copies_give_the_same_bytes(case, tmp_path):
    t, _ = case
    orthogon.save(t, tmp_path / "t.npz")
    for twin in (
        orthogon.load(tmp_path / "t.npz"),
        pickle.loads(pickle.dumps(t)),
        copy.deepcopy(t),
    ):
        assert type(twin) is type(t)
        assert_array_equal(twin.matrix(), t.matrix())


def test_takes_no_rows_and_keeps_nan_in_its_row(case):
    t, M = case
    assert t.apply(np.empty((0, t.dim), np.float32)).shape == (0, t.dim)
    x = np.ones((20, t.dim))
    x[3, 0] = np.nan
    y = t.apply(x)
    assert np.isnan(y[3]).any()
    assert_allclose(np.delete(y, 3, axis=0), np.ones((19, t.dim)) @ M.T, atol=1e-12)


@given(
    kind=st.sampled_from(KINDS),
    shape=st.lists(st.integers(1, 20), min_size=1, max_size=4),
    dtype=st.sampled_from(["f2", "f4", "f8", ">f4", "c8", "c16", "i2", "u1", "?"]),
    into=st.sampled_from([None, "C", "F"]),
    data=st.data(),
)
def test_any_shape_axis_strides_and_dtype(kind, shape, dtype, into, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    steps = [data.draw(st.sampled_from([1, 2, -1])) for _ in shape]
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    full = [n * abs(step) for n, step in zip(shape, steps, strict=True)]
    values = rng.integers(4, size=full) + (
        1j * rng.integers(4, size=full) if dtype.kind == "c" else 0
    )
    x = values.astype(dtype)[tuple(slice(None, None, step) for step in steps)]
    x.flags.writeable = False
    t = kind(shape[axis], random_state=0)
    returned = dtype.newbyteorder("=") if dtype.kind in "fc" else np.dtype("f8")

    result = t.apply(x, axis=axis, out=into and np.empty(shape, returned, order=into))

    assert result.dtype == returned
    expected = np.moveaxis(np.moveaxis(x, axis, -1) @ dense(t).T, -1, axis)
    assert_allclose(result, expected, atol=100 * np.finfo(returned).eps)


@given(
    kind=st.sampled_from(KINDS),
    rows=st.integers(1, 40),
    dim=st.sampled_from([1, 2, 7, 16, 33, 64]),
    dtype=st.sampled_from(["f2", "f4", "f8", "c8", "c16"]),
    data=st.data(),
)
def test_any_alignment_and_overlap_of_out(kind, rows, dim, dtype, data):
    size = np.dtype(dtype).itemsize
    memory = np.full((4 * (rows + 2) * (dim + 2) + 64) * size, 7, np.uint8)

    def lay_out():
        step = data.draw(st.sampled_from([size, size, size + 1, 2 * size]))
        gap = data.draw(st.sampled_from([0, 1, size]))
        strides = data.draw(st.sampled_from([(dim * step + gap, step), (step, rows * step + gap)]))
        offset = data.draw(st.sampled_from([0, 1, size, 3 * size, dim * size, rows * dim * size]))
        flips = [slice(None, None, data.draw(st.sampled_from([1, 1, -1]))) for _ in strides]
        return np.ndarray((rows, dim), dtype, memory, offset, strides)[tuple(flips)]

    x = lay_out()
    out = x[...] if data.draw(st.integers(0, 4)) == 0 else lay_out()
    values = np.random.default_rng(0).normal(size=(2, rows, dim))
    x[...] = values[0] + (1j * values[1] if x.dtype.kind == "c" else 0)
    t, before, old = kind(dim, random_state=0), memory.copy(), out.copy()
    expected = x @ dense(t).T

    assert t.apply(x, out=out) is out

    assert_allclose(out, expected, atol=100 * np.finfo(dtype).eps)
    np.copyto(out.view(f"V{size}"), old.view(f"V{size}"))
    assert_array_equal(memory, before)  # nothing beside `out` was written


@pytest.mark.parametrize("kind", KINDS[:5])
def test_bad_arguments_are_named(kind):
    with pytest.raises(ValueError, match=r"dim must be from 1 .* got 0"):
        kind(0)
    with pytest.raises(TypeError, match=r"dim must be an integer, got 2\.5"):
        kind(2.5)
    with pytest.raises(ValueError, match="got 1099511627776"):
        kind(2**40)
    with pytest.raises(ValueError, match=r"dim=4, but the input has length 5"):
        kind(4).apply(np.ones((4, 5)))
    with pytest.raises(ValueError, match="4 and 8"):
        kind(4) @ kind(8)


@pytest.mark.parametrize(
    "too_large",
    [
        lambda: Haar(10**6),
        lambda: Kac(10**7),
        lambda: HadamardChain(2**20).matrix(),
        lambda: HadamardChain(2**23).to_givens(),
    ],
)
def test_sizes_past_a_limit_are_refused(too_large):
    with pytest.raises(ValueError, match="past the limit"):
        too_large()
