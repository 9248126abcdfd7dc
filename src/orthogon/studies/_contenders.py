"""The methods that are compared, and the plot style of each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sklearn.kernel_approximation

from orthogon import RBFSampler

METHODS = ("hadamard", "kac", "multi_rademacher", "butterfly", "haar", "simplex", "kerdock", "iid")
BASELINE, NYSTROEM = "sklearn RBFSampler", "sklearn Nystroem"
# In float32, many landmarks on few columns make Nystroem's matrix too ill-conditioned to invert.
NYSTROEM_64 = "the same in float64"

STYLES: dict[str, dict[str, Any]] = {
    BASELINE: {"color": "black", "linewidth": 2.5, "marker": "s"},
    NYSTROEM: {"color": "grey", "linewidth": 2.5, "marker": "^", "linestyle": "--"},
    NYSTROEM_64: {"color": "grey", "linewidth": 1.5, "marker": "v", "linestyle": ":"},
    **{name: {"color": f"C{i}", "linewidth": 1, "marker": "."} for i, name in enumerate(METHODS)},
    "auto": {"color": "gold", "linewidth": 6, "marker": "", "zorder": 1.9},
}
STYLES["iid"]["color"] = "C9"  # C7 is Nystroem's grey

_WIDEST_KERDOCK = 64


def methods_for(n_columns: int) -> list[str]:
    return [name for name in METHODS if name != "kerdock" or n_columns <= _WIDEST_KERDOCK]


def sampler(name: str) -> Callable[..., Any]:
    """Return the constructor of Gaussian-kernel features for a peer, or for one of our methods."""
    peers: dict[str, Callable[..., Any]] = {
        BASELINE: sklearn.kernel_approximation.RBFSampler,
        NYSTROEM: sklearn.kernel_approximation.Nystroem,
        NYSTROEM_64: sklearn.kernel_approximation.Nystroem,
    }
    return peers.get(name, partial(RBFSampler, method=name))
