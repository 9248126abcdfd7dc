import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import VectorIndex, VectorQuantizer

pytestmark = pytest.mark.any_isa

X = np.random.default_rng(0).standard_normal((700, 40), np.float32)


def test_codes_and_vectors_are_lazy_and_the_same():
    quantizer, seen = VectorQuantizer(random_state=0).fit(X), []
    watched = da.from_array(X, chunks=(90, 25)).map_blocks(
        lambda x: seen.append(x) or x, meta=X[:0]
    )
    codes = quantizer.transform(watched)
    rebuilt = quantizer.inverse_transform(codes)
    assert not seen
    assert_array_equal(codes.compute(), expected := quantizer.transform(X))
    assert_allclose(rebuilt.compute(), quantizer.inverse_transform(expected), atol=1e-5)


def test_an_index_takes_a_dask_array_as_it_takes_its_values():
    lazy, plain, ids = VectorIndex(), VectorIndex(), np.arange(700)[::-1]
    lazy.add(da.from_array(X, chunks=(10, 40)), ids)
    plain.add(X, ids)
    assert_array_equal(lazy.search(da.from_array(X[:9])), plain.search(X[:9]))
