"""Labels as the targets of a ridge fit, its scores as labels, and labels in a file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.linear._moments import Floats


def count_targets(classes: NDArray[Any]) -> int:
    return 1 if len(classes) == 2 else len(classes)


def sign_targets(classes: NDArray[Any], y: NDArray[Any]) -> Floats:
    """1 for each row's own class among the sorted `classes`, and −1 for the others."""
    if not (known := np.isin(y, classes)).all():
        raise ValueError(f"y holds {y[~known][0]!r}, which is not among the classes {classes}.")
    members = np.searchsorted(classes, y)[:, None] == np.arange(len(classes))
    return np.where(members[:, -count_targets(classes) :], 1.0, -1.0)


def best_labels(classes: NDArray[Any], scores: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(
        classes[(scores[:, 0] > 0).astype(int) if len(classes) == 2 else scores.argmax(1)]
    )


def classes_to_store(classes: NDArray[Any]) -> Any:
    """Labels held as Python objects become a list, since an array of them would need pickle."""
    return classes.tolist() if classes.dtype == object else classes


def restored_classes(stored: Any) -> NDArray[Any]:
    classes = np.array(stored, object if isinstance(stored, list) else None)
    if classes.ndim != 1 or len(classes) < 2 or not np.array_equal(classes, np.unique(classes)):
        raise ValueError("the classes are not two or more labels in order")
    return classes
