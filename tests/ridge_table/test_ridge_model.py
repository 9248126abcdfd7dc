"""The model that `orthogon fit` saves, used from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import orthogon
from orthogon.data._encoding import NumbersAndText
from orthogon.ridge_table._model import TableModel

pytestmark = pytest.mark.any_isa

RELEASED = Path(__file__).parents[1] / "stored" / "format_1" / "table_model.npz"


def test_mostly_unseen_categories_raise_a_warning_that_names_the_column():
    model = orthogon.load(RELEASED)
    model.predict({"size": [1, 2], "city": ["Oslo", "Rome"]})
    with pytest.warns(UserWarning, match="'city' has 2 of 3 .* such as 'OSLO'") as caught:
        model.predict({"size": [1, 2, 3, 4], "city": ["OSLO", "Rome", "Oslo", None]})
    assert caught[0].filename == __file__


def test_a_released_model_fills_a_gap_with_the_mean():
    model = orthogon.load(RELEASED)
    predicted = model.predict({"size": [None, model._encoding.shifts[0]], "city": ["Oslo"] * 2})
    assert predicted[0] == predicted[1]


def test_a_released_encoding_finds_what_it_stored_as_text():
    categories = {"flag": ["false", "true"], "code": ["1.0", "2.0"]}
    categories["day"] = ["2024-03-01 00:00:00", "2024-03-01 09:00:00+01"]
    state = {"numbers": [], "shifts": [], "scales": [], "categories": categories}
    sampler = orthogon.RBFSampler(random_state=0).fit(np.eye(6))
    model = TableModel(NumbersAndText._restore(state), sampler)
    days = pd.to_datetime(["2024-03-01 00:00", "2024-03-01 08:00"], utc=True)
    frame = pd.DataFrame({"flag": [False, True], "code": [1, 2], "day": days})
    assert_array_equal(model.transform(frame), sampler.transform(np.tile(np.eye(2, dtype="f"), 3)))
