"""Table models on a real cluster of processes."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from orthogon import TableClassifier, TableRegressor
from orthogon.data import _examples

pytestmark = pytest.mark.any_isa

Z, Y = make_friedman1(9000, 5, noise=0.5, random_state=0)
FRAME = pd.DataFrame(Z).add_prefix("x").assign(side=np.where(Z[:, 3] > 0.5, "left", None))


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with (
        LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 2000)


def test_a_frame_trains_on_the_workers_as_it_does_locally():
    lazy, weights = dd.from_pandas(FRAME.assign(y=Y), npartitions=3), np.arange(9000) % 5
    with get_task_stream() as tasks:
        model = TableRegressor(random_state=0).fit(lazy.drop(columns="y"), lazy.y, weights)
    assert len({task["worker"] for task in tasks.data if "stepped" in str(task["key"])}) == 2
    local = TableRegressor(random_state=0).fit(FRAME, Y, weights)
    assert_allclose(model.predict(FRAME), local.predict(FRAME), atol=0.05)
    some = lazy.map_partitions(
        lambda part: part[part.index >= 4000]
    )  # whose first partition is empty
    assert_allclose(model.predict(some).compute(), model.predict(FRAME[4000:]))
    assert_allclose(model.predict_interval(some).compute(), model.predict_interval(FRAME[4000:]))


def test_an_array_is_classified_lazily():
    lazy, labels = da.from_array(Z, chunks=(4000, 2)), np.digitize(Y, [12, 17])
    model = TableClassifier(random_state=0).fit(lazy, labels)
    assert np.mean(model.predict(lazy).compute() == labels) > 0.9
    assert_allclose(model.predict_proba(lazy).compute(), model.predict_proba(Z))
