"""Warnings that point at the user's own line."""

import sys
import warnings
from types import FrameType

# How many of these frames lie between a user's call and ours depends on the route: scikit-learn
# adds some in `fit_transform`, in `set_output`'s wrapper and in a pipeline.
_LIBRARIES = ("orthogon", "sklearn", "joblib", "numpy", "contextlib")


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
