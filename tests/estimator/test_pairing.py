"""A row keeps its own target, weight and id, in whatever order Dask gives the rows."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import orthogon as og
from orthogon.data import _examples

pytestmark = pytest.mark.any_isa

N, COLUMNS = 1200, ["a", "b", "c"]
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)), columns=COLUMNS).assign(k=np.arange(N))
FRAME["w"] = RNG.integers(3, size=N)
# A row of no weight has a wrong target, so that a weight on another row would show too.
FRAME["y"] = np.where(FRAME.w, FRAME.a - FRAME.b, 50)
FRAME["label"] = np.where(FRAME.y > 0, "high", "low")
FEATURES = og.RBFSampler(gamma="scale", n_components=128)
MODELS = {
    og.TableRegressor(random_state=0): "y",
    og.TableClassifier(random_state=0): "label",
    og.RandomFeatureRidge(features=FEATURES, random_state=0): "y",
    og.RandomFeatureClassifier(features=FEATURES, random_state=0): "label",
}


def merged():
    left = dd.from_pandas(FRAME[["k", *COLUMNS]], 4)
    right = dd.from_pandas(
        FRAME.drop(columns=COLUMNS).sample(frac=1, random_state=0), 4, sort=False
    )
    return left.merge(right)


def anew(part):
    return part.take(np.random.default_rng().permutation(len(part)), axis=0)


def restless(frame=FRAME):
    """Its order changes on every computation, where a merge's only may. One partition is empty."""
    lazy = dd.from_pandas(frame, 4)
    lazy = dd.concat([lazy, lazy.partitions[0].map_partitions(lambda part: part[:0])])
    return lazy.map_partitions(anew, meta=lazy._meta)


@pytest.fixture(autouse=True)
def threaded():
    with dask.config.set(scheduler="threads", num_workers=4):
        yield


@pytest.mark.parametrize("make", [merged, restless])
@pytest.mark.parametrize(("model", "target"), MODELS.items(), ids=repr)
def test_a_fit_and_a_score_are_those_of_the_rows_in_memory(make, model, target):
    df = make()
    model = clone(model).fit(df[COLUMNS], df[target], df.w)
    local = model.score(FRAME[COLUMNS], FRAME[target], FRAME.w)
    assert local > 0.97
    assert model.score(df[COLUMNS], df[target], df.w) == pytest.approx(local)


def test_a_bandwidth_and_a_later_batch_get_their_own_weights():
    df = restless(frame := FRAME.assign(c=np.where(FRAME.w, FRAME.c, 100)))
    model = og.RandomFeatureRidge(features=FEATURES, random_state=0)
    local = clone(model)
    for _ in range(2):
        model.partial_fit(df[COLUMNS], df[["y", "a"]], df.w)
        local.partial_fit(frame[COLUMNS], frame[["y", "a"]], frame.w)
    assert model.features_.gamma_ == pytest.approx(local.features_.gamma_)
    assert_allclose(model.predict(frame[COLUMNS]), local.predict(frame[COLUMNS]), atol=1e-6)


def test_arrays_that_are_cut_from_one_stay_together():
    whole = da.from_array(FRAME[[*COLUMNS, "y", "w"]].to_numpy(), (300, -1)).map_blocks(anew)
    model = og.RandomFeatureRidge(features=FEATURES, random_state=0)
    parts = whole[:, :3], whole[:, 3], whole[:, 4]
    assert model.fit(*parts).score(*parts) > 0.97


def test_every_row_is_in_the_sample_or_beyond_it_once(monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 300)
    frame = pd.DataFrame({"x": RNG.integers(20, size=N), "word": RNG.choice(["p", "q", None], N)})
    frame = frame.assign(y=RNG.integers(4, size=N), w=FRAME.w)  # with many rows alike
    df = restless(frame)
    seen = []
    with _examples.training_rows(df[["x", "word"]], _examples.Request(df.y, df.w)) as rows:
        assert rows.sample.n_rows == 300
        for batch in (rows.sample, *dask.compute(*rows.rest._parts)):
            fields = batch.numbers[:, 0], batch.target, batch.weight, batch.texts[0]
            seen.extend(zip(*fields, strict=True))
    usable = frame[frame.w > 0].fillna("")
    assert sorted(seen) == sorted(
        usable[["x", "y", "w", "word"]].itertuples(index=False, name=None)
    )


@pytest.mark.parametrize("make", [merged, restless])
def test_a_vector_keeps_its_id(make):
    df, index = make(), og.VectorIndex(og.VectorQuantizer(bits=8, metric="l2", random_state=0))
    index.add(df[COLUMNS], ids=df.k)
    found = index.search(FRAME[COLUMNS], 1, rerank=FRAME[COLUMNS])[1]
    assert_array_equal(found[:, 0], FRAME.k)
    for ids, message in [(df.k, "already in the index"), (N + df.k // 2, "given twice")]:
        with pytest.raises(ValueError, match=message):
            index.add(df[COLUMNS], ids=ids)
    assert len(index) == N


def test_collections_from_different_sources_are_paired_by_position():
    X, y = dd.from_pandas(FRAME[COLUMNS], 3), dd.from_pandas(FRAME.a.set_axis(range(9, N + 9)), 5)
    model = og.RandomFeatureRidge(features=FEATURES, random_state=0)
    expected = clone(model).fit(FRAME[COLUMNS], FRAME.a).coef_
    for own in (y, y.values, FRAME.a.tolist()):
        assert_allclose(model.fit(X, own).coef_, expected, atol=1e-5)


UNPAIRABLE = {
    "arrays": lambda df: (df[COLUMNS].to_dask_array(True), df.k.to_dask_array(True)),
    "computed values": lambda df: (df[COLUMNS], df.k.compute()),
    "computed rows": lambda df: (df[COLUMNS].compute(), df.k),
    "persisted rows": lambda df: (df[COLUMNS].persist(), df.k),
    "a dict": lambda df: ({name: df[name] for name in COLUMNS}, np.arange(N)),
}


@pytest.mark.parametrize("form", UNPAIRABLE)
def test_what_was_shuffled_apart_is_refused(form):
    calls = [og.TableRegressor().fit]
    if form != "a dict":
        calls += [og.RandomFeatureRidge().fit, og.VectorIndex().add]
        calls += [lambda X, weights: og.sliced_wasserstein(X, np.eye(3), weights)]
    for call in calls:
        with pytest.raises(ValueError, match=r"cannot be paired.* persist\(\) it first"):
            call(*UNPAIRABLE[form](merged()))


def test_persisting_first_is_a_remedy():
    pipeline = make_pipeline(
        og.OrthogonalRandomProjection(3, random_state=0),
        og.RandomFeatureRidge(features=FEATURES, random_state=0),
    )
    df = merged()
    with pytest.raises(ValueError, match="cannot be paired"):
        pipeline.fit(df[COLUMNS], df.a)
    df = df.persist()
    assert pipeline.fit(df[COLUMNS], df.a).score(df[COLUMNS], df.a) > 0.97


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_sparse_blocks_fit_as_dense_ones_do(form):
    X, y = FRAME[COLUMNS].clip(0).to_numpy(), FRAME.a.to_numpy()
    lazy = da.from_array(X, (300, -1)).map_blocks(form)
    model = og.RandomFeatureRidge(features=FEATURES, random_state=0)
    expected = clone(model).fit(X, y).score(X, y)
    assert model.fit(lazy, y).score(lazy, y) == pytest.approx(expected)
