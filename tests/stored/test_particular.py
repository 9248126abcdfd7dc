"""Files and pickles of format 1 with rare categories, numbers for names, or an empty array."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import orthogon

# These were fitted to the columns 2022, 2023 and "region", some of whose categories were rare.
PARTICULAR = Path(__file__).parent / "format_1" / "particular"
ANSWERS = json.loads((PARTICULAR / "answers.json").read_text())
ROWS = ANSWERS["rows"]
NUMBERS = np.column_stack([ROWS["2022"], ROWS["2023"]])
USES = {
    "numbered_names": lambda model: model.predict_interval(ROWS, 0.5),
    "rare_ridge": lambda model: model.predict(ROWS),
    "ridge_of_frame": lambda model: model.predict(NUMBERS),
    "many_classes": lambda model: model.predict_proba({"x": [1]})[0, :8],
    "index_of_columns": lambda index: index.search(NUMBERS, 3)[1],
}


@pytest.mark.parametrize("name", USES)
def test_a_file_gives_what_it_gave_and_can_be_saved_again(name, tmp_path):
    orthogon.save(loaded := orthogon.load(PARTICULAR / f"{name}.npz"), tmp_path / "again")
    for obj in (loaded, orthogon.load(tmp_path / "again")):
        assert_allclose(USES[name](obj), ANSWERS[name], atol=1e-5)


def test_so_does_a_pickle_that_was_made_after_predicting():
    for name, obj in pickle.loads((PARTICULAR / "after_predicting.pkl").read_bytes()).items():
        for one in (obj, pickle.loads(pickle.dumps(obj))):
            assert_allclose(USES[name](one), ANSWERS[name], atol=1e-5)


def test_an_old_model_matches_by_name_and_an_old_ridge_learns_more():
    model = orthogon.load(PARTICULAR / "numbered_names.npz")
    assert_array_equal(model.predict(dict(reversed(ROWS.items()))), model.predict(ROWS))
    ridge = orthogon.load(PARTICULAR / "ridge_of_frame.npz")
    assert ridge.partial_fit(NUMBERS, np.full(4, 100)).predict(NUMBERS).mean() > 5


def test_an_empty_index_a_quantiser_with_names_and_a_drift_result():
    stored = pickle.loads((PARTICULAR / "others.pkl").read_bytes())
    X = pd.DataFrame(np.sin(np.arange(240.0) ** 2).reshape(30, 8), columns=list("abcdefgh"))
    for quantizer in (stored["quantizer"], orthogon.load(PARTICULAR / "named_quantizer.npz")):
        assert quantizer.feature_names_in_.tolist() == list(X)
        # Another instruction set may round a coordinate the other way.
        assert np.mean(quantizer.transform(X).to_numpy() == stored["codes"]) > 0.9
    for index in (stored["index"], orthogon.load(PARTICULAR / "empty_index.npz")):
        index.add(X)
        assert index.quantizer.get_params() == {"bits": 4, "metric": "l2", "random_state": 1}
        assert index.search(X[:3], 1)[1].ravel().tolist() == [0, 1, 2]
    assert (stored["drift"].pvalue, stored["function"]) == (stored["pvalue"], orthogon.drift_test)
