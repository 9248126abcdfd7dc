"""The recall that `orthogon index` measured."""

import numpy as np
from numpy.typing import NDArray

from orthogon.cli.display._console import console
from orthogon.search._index import VectorIndex, default_candidates
from orthogon.search._recall import NEIGHBOURS, RecallProbe


def show_recall(index: VectorIndex, probe: RecallProbe | None) -> None:
    if probe is None:
        console.print("There are too few rows to hold any out, so recall was not measured.")
        return
    plain = probe.recalls(index.search, NEIGHBOURS)
    reranked = probe.recalls(index.search, default_candidates(NEIGHBOURS))
    console.print(
        f"Recall@{NEIGHBOURS} of {len(plain)} rows that were held out of the fit: {_mean(plain)}, "
        f"and {_mean(reranked)} with --rerank."
    )


def _mean(values: NDArray[np.float64]) -> str:
    """With about a 95% interval, if the values vary."""
    margin = 2 * values.std() / np.sqrt(max(len(values) - 1, 1))
    return f"{values.mean():.3f} ± {margin:.3f}" if margin else f"{values.mean():.3f}"
