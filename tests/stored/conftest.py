import numpy as np
import pytest

import orthogon

ROWS = np.sin(np.arange(18.0) ** 2).reshape(3, 6) / 4


@pytest.fixture(scope="session")
def use():
    """Gives what any object that `load` returns does to some fixed rows."""

    def call(obj):
        if isinstance(obj, orthogon.Transform):
            return obj.apply(ROWS)
        if hasattr(obj, "columns"):
            table = {"size": ROWS[:, 0], "city": ["Oslo", "Zürich", "Lima"]}
            return obj.predict(table) if obj.target else obj.transform(table)
        names = ("project", "decision_function", "predict", "transform", "__call__")
        return next(getattr(obj, name) for name in names if hasattr(obj, name))(ROWS)

    return call
