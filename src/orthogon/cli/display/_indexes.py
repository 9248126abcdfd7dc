"""What `orthogon index` wrote, and the recall that it measured."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orthogon.cli.display._console import console
from orthogon.search._index import VectorIndex
from orthogon.search._querying import default_candidates
from orthogon.search._recall import NEIGHBOURS, RecallProbe
from orthogon.search._store import HELD_LISTS, count_in


def show_index(index: VectorIndex, path: Path) -> None:
    contents = index._contents
    quantizer = contents.quantizer
    kind = "integer" if contents.names is None else "string"
    console.print(
        f"Wrote {path}: {len(index):,} vectors of {quantizer.width:,} coordinates, in codes of "
        f"{quantizer.codec.n_outputs:,} bytes, with {kind} ids. The file has "
        f"{path.stat().st_size:,} bytes; the vectors take "
        f"{4 * quantizer.width * len(index):,} as float32."
    )
    n_held = count_in(contents.store, HELD_LISTS)
    if n_held:
        console.print(f"{n_held:,} vector(s) are kept exactly, until there are enough like them.")
    n_probes = contents.default_probes(NEIGHBOURS)
    if n_probes:
        console.print(f"A search reads {n_probes:,} of its {index.n_lists:,} lists by default.")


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
