import math
import pickle

import numpy as np
import pytest
import scipy.sparse
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import VectorIndex, VectorQuantizer

METRICS = ["cosine", "ip", "l2"]


def quantizer(metric="l2", bits=2):
    return VectorQuantizer(bits=bits, metric=metric, random_state=0)


def error_of(fitted, X):
    """As a share of the variance."""
    rebuilt = fitted.inverse_transform(fitted.transform(X))
    return np.mean((rebuilt - X) ** 2) / X.var(axis=0, dtype=np.float64).mean()


@given(st.integers(1, 130), st.integers(1, 60), st.integers(1, 32), st.sampled_from(METRICS))
def test_a_code_has_the_size_asked_for(d, n, quarters, metric):
    X = np.random.default_rng(d).standard_normal((n, d))
    codes = (fitted := quantizer(metric, quarters / 4)).fit_transform(X)
    size = max(math.ceil(quarters * d / 32), 2 if metric == "ip" else 4)
    assert (codes.dtype, codes.shape, fitted.code_size_) == (np.uint8, (n, size), size)
    assert np.isfinite(rebuilt := fitted.inverse_transform(codes)).all()
    assert rebuilt.shape == X.shape


@pytest.mark.parametrize(("bits", "scalar"), [(1, 0.363), (2, 0.1175), (3, 0.0345), (4, 0.0095)])
def test_it_beats_the_best_scalar_code_with_its_scale_counted(bits, scalar):
    X = np.random.default_rng(0).standard_normal((210, 1024))
    assert 4.0**-bits < error_of(quantizer(bits=bits).fit(X[:10] - X[:10].mean(0)), X[10:]) < scalar


@pytest.mark.parametrize("bits", [0.25, 1, 2, 4])
def test_it_nears_the_bound_of_reverse_water_filling(bits, cloud):
    variances = 1 / np.arange(1, 257)
    water = np.geomspace(1e-7, 1, 2000)[:, None]
    rates = np.log2(np.maximum(variances / water, 1)).mean(axis=1) / 2
    bound = np.minimum(variances, water[(rates <= bits).argmax()]).sum() / variances.sum()
    assert (
        bound
        < error_of(quantizer(bits=bits).fit(cloud(4000, 256)), cloud(300, 256, seed=1))
        < 2.5 * bound
    )


def test_a_row_whose_length_lies_along_the_first_axes_is_not_clipped(cloud):
    X = cloud(4000, 128, decay=2)
    first = np.linalg.svd(X, full_matrices=False)[2][:2]
    assert error_of(quantizer(bits=4).fit(X), X[:200] @ first.T @ first) < 2e-4


@pytest.mark.parametrize("n", [2, 5, 20, 50, 200])
def test_a_small_sample_is_no_worse_than_a_plain_rotation(n, cloud):
    X = cloud(500, 256, decay=0.3, seed=1)
    plain, fitted = (quantizer().fit(cloud(count, 256, decay=0.3)) for count in (1, n))
    assert error_of(fitted, X) < 1.03 * error_of(plain, X) < 0.12


def test_above_the_widest_axes_a_rotation_serves():
    X = np.random.default_rng(0).standard_normal((40, 5001), np.float32) + 1
    assert error_of(quantizer().fit(X), X) < 0.09
    assert len(pickle.dumps(quantizer(bits=0.25).fit(X))) < 200_000


def test_cosine_keeps_the_direction_alone(cloud):
    X = cloud(500, 96) + 0.1
    fitted = quantizer("cosine").fit(X)
    codes = fitted.transform(X)
    assert_array_equal(
        fitted.transform(X * 2.0 ** np.arange(-25, 25, dtype="f").repeat(10)[:, None])[200:300],
        codes[200:300],
    )
    assert_allclose(np.linalg.norm(fitted.inverse_transform(codes), axis=1), 1, atol=2e-4)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "scale", [np.float32(1e-30), np.float32(1e30), np.float64(1e-200), np.float64(1e200)]
)
def test_the_scale_of_the_data_does_not_matter(metric, scale, cloud):
    X = cloud(400, 48)
    fitted = quantizer(metric, 4).fit(X * scale)
    rebuilt = fitted.inverse_transform(fitted.transform(X * scale))
    expected = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    rebuilt = rebuilt if metric == "cosine" else rebuilt / np.float64(scale)
    assert np.mean((rebuilt - expected) ** 2) < 0.01 * np.mean(expected**2)


@pytest.mark.parametrize(("offset", "dtype"), [(1e3, "f4"), (1e5, "f4"), (1e12, "f8")])
def test_rows_far_from_the_origin_lose_nothing(offset, dtype, cloud):
    X = cloud(600, 64).astype(dtype)
    far = X + np.array(offset, dtype)
    assert error_of(quantizer().fit(far), far) < 1.1 * error_of(quantizer().fit(X), X)


@pytest.mark.parametrize("metric", METRICS)
def test_constant_columns_and_equal_rows_work(metric, cloud):
    X = np.hstack([cloud(600, 24), np.full((600, 40), 0.1, "f")])
    X = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    assert error_of(quantizer(metric).fit(X), X) < 0.02
    same = np.repeat(X[:1], 50, axis=0)
    fitted = quantizer(metric, 8).fit(same)
    assert error_of(fitted, X) < 3e-4


def test_every_form_of_the_same_values_gives_the_same_codes(tmp_path):
    X = np.random.default_rng(0).integers(-128, 128, (300, 40)).astype(np.int8)
    codes = (fitted := quantizer()).fit_transform(X)
    np.save(tmp_path / "x.npy", X)
    forms = [X.astype("f2"), X.astype(">f4"), np.asfortranarray(X), scipy.sparse.csr_array(X)]
    for form in [*forms, np.load(tmp_path / "x.npy", mmap_mode="r")]:
        assert_array_equal(fitted.transform(form), codes)
    assert_array_equal(fitted.transform(X[7:8]), codes[7:8])
    assert_array_equal(fitted.inverse_transform(codes.tolist()), fitted.inverse_transform(codes))


def test_threads_change_no_byte(cloud):
    fitted = quantizer().fit(X := cloud(3000, 128))
    with threadpoolctl.threadpool_limits(1, "orthogon"):
        alone = fitted.transform(X)
    with threadpoolctl.threadpool_limits(5, "orthogon"):
        assert_array_equal(fitted.transform(X), alone)


@pytest.mark.parametrize("metric", METRICS)
def test_any_bytes_decode_to_finite_vectors(metric, cloud):
    fitted = quantizer(metric).fit(cloud(200, 40))
    codes = np.random.default_rng(0).integers(256, size=(500, 10))
    assert np.isfinite(fitted.inverse_transform(codes)).all()


@pytest.mark.parametrize(
    "settings", [{"bits": 0.2}, {"bits": 9}, {"bits": np.nan}, {"bits": "2"}, {"metric": "dot"}]
)
def test_bad_settings_are_named(settings):
    ((name, value),) = settings.items()
    with pytest.raises(ValueError, match=f"{name} must .* got {value!r}"):
        VectorQuantizer(**settings).fit([[1.0, 2.0]])
    with pytest.raises(ValueError, match=f"{name} must"):
        VectorIndex(VectorQuantizer(**settings))


def test_bad_rows_and_codes_are_refused(cloud):
    fitted = quantizer().fit(X := cloud(100, 16))
    with pytest.raises(ValueError, match="as far from the centre"):
        fitted.transform(X * 1e30)
    with pytest.raises(ValueError, match="A vector is zero"):
        quantizer("cosine").fit(X).transform(0 * X)
    with pytest.raises(ValueError, match="rows of 4 bytes"):
        fitted.inverse_transform(X)
    with pytest.raises(ValueError, match="got 256"):
        fitted.inverse_transform([[0, 1, 2, 256]])
    with pytest.raises(ValueError, match="columns must be from 1 to 1,048,576"):
        quantizer().fit(scipy.sparse.csr_array((3, 2**20 + 1)))
