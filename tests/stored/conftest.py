import numpy as np
import pytest

import orthogon

ROWS = np.sin(np.arange(18.0) ** 2).reshape(3, 6) / 4
WIDE_ROWS = np.sin(np.arange(108.0) ** 2).reshape(3, 36) / 4


@pytest.fixture(scope="session")
def use():
    """Gives what any object that `load` returns does to some fixed rows."""

    def call(obj):
        if isinstance(obj, orthogon.Transform):
            return obj.apply(ROWS)
        if hasattr(obj, "columns") or hasattr(obj, "validation_score_"):
            table = {"size": ROWS[:, 0], "city": ["Oslo", "Zürich", "Lima"]}
            table |= {"when": ["2024-03-01 10:30", None, "2031-01-01"], "pair": ROWS[:, 1:3]}
            table |= {"flag": [True, None, False], "clock": ["9:15", "23:00", None]}
            if hasattr(obj, "validation_score_"):
                classifies = hasattr(obj, "classes_")
                return obj.predict_proba(table) if classifies else obj.predict_interval(table, 0.5)
            return obj.predict(table) if obj.target else obj.transform(table)
        if isinstance(obj, orthogon.VectorIndex):
            return np.hstack(obj.search(ROWS, 4)).astype(float)  # string ids are of digits
        names = ("project", "decision_function", "predict", "transform", "__call__")
        rows = WIDE_ROWS if getattr(obj, "n_features_in_", 0) == 36 else ROWS
        return next(getattr(obj, name) for name in names if hasattr(obj, name))(rows)

    return call
