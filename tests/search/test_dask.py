import pickle

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.core import flatten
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


def test_the_workers_encode_and_name_a_bad_row(topics):
    rows, _ = topics(34_000, 16)
    plain, lazy = VectorIndex(), VectorIndex()
    plain.add(rows)
    sent = []

    def on_workers(graph, keys, **options):
        """Each graph crosses a pickle, as on its way to a cluster."""
        sent.extend(map(str, flatten(keys)))
        return dask.get(pickle.loads(cloudpickle.dumps(graph)), keys)

    with dask.config.set(scheduler=on_workers):
        lazy.add(da.from_array(rows, chunks=(5000, 16)))
    assert sum(key.startswith("encode") for key in sent) == 7
    assert_array_equal(lazy.search(rows[:50]), plain.search(rows[:50]))
    rows[12_345] = np.nan
    with pytest.raises(ValueError, match="Row 12345 of X contains NaN"):
        lazy.add(da.from_array(rows, chunks=(5000, 16)))


def test_lazy_string_ids_and_an_upsert_that_repeats_one():
    frame = pd.DataFrame(X).add_prefix("x").assign(doc=[f"d{i}" for i in range(700)])
    index = VectorIndex()
    assert index.add(dd.from_pandas(frame, 3), "doc").tolist() == frame.doc.tolist()
    assert index.search(X[5], 1)[1] == "d5"
    frame.loc[699, "doc"] = "d0"
    with pytest.raises(ValueError, match="'d0' is given twice, in rows 0 and 699"):
        index.upsert(dd.from_pandas(frame, 3), "doc")
