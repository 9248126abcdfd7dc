"""Made-up rows that stand for the training rows when a prediction is explained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count
from orthogon._utils._random import Stream
from orthogon.boosting._variables import NEW_TEXT, Variables
from orthogon.data._batch import Batch
from orthogon.data._keys import codes_of
from orthogon.data._landmarks import COMMON_ROWS
from orthogon.storage._storable import Storable

_N_ROWS = 32
_MOST_EXAMINED = 4096


@dataclass(frozen=True, eq=False)
class Background(Storable):
    """The cells of a batch. Its numbers are knots, and its texts are common or stand for none."""

    numbers: NDArray[np.float64]
    texts: Sequence[Sequence[str]]

    _tag = "TableBackground"
    _fields = ("numbers", "texts")

    @classmethod
    def learn(cls, variables: Variables, sample: Batch, stream: Stream) -> Self:
        """Each column has its own quantiles. They go together only as they go with the target."""
        weights = (sample.weight / sample.weight.max()).cumsum()
        evenly = (np.arange(_MOST_EXAMINED) + 0.5) / _MOST_EXAMINED
        rows = stream.permutation(weights.searchsorted(weights[-1] * evenly))
        rows = rows[sample.target[rows].argsort(kind="stable")]
        stratum = _MOST_EXAMINED // _N_ROWS
        firsts = stratum * np.arange(_N_ROWS)

        def representatives(values: NDArray[Any]) -> NDArray[np.intp]:
            """Rows at the quantiles, ranked as a random row of each stratum of the target is."""
            quantiles = rows[values[rows].argsort(kind="stable")[firsts + stratum // 2]]
            shuffled = stream.permutation(_N_ROWS)  # which breaks ties
            drawn = values[rows[firsts + stream.randint(stratum, size=_N_ROWS)]][shuffled]
            return np.asarray(quantiles[shuffled[drawn.argsort(kind="stable")].argsort()])

        numbers = np.full((_N_ROWS, sample.numbers.shape[1]), np.nan)
        for variable, place in enumerate(variables.kept[variables.kept < numbers.shape[1]]):
            values = sample.numbers[:, place]
            numbers[:, place] = variables.nearest_knots(variable, values[representatives(values)])
        texts = []
        read = {*variables.of_texts, *variables.summarised.values()}
        for place, cells in enumerate(sample.texts):
            codes = codes_of(cells)
            chosen = representatives(codes)
            is_shown = (np.bincount(codes)[codes[chosen]] >= COMMON_ROWS) & (place in read)
            pairs = zip(cells[chosen], is_shown, strict=True)
            texts.append([text if shown or not text else NEW_TEXT for text, shown in pairs])
        return cls(numbers, texts)

    @property
    def batch(self) -> Batch:
        texts = [np.array(own, object) for own in self.texts]
        return Batch(np.arange(len(self.numbers)), self.numbers, texts)

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        numbers = state["numbers"]
        if numbers.dtype != np.float64 or numbers.ndim != 2 or np.isinf(numbers).any():
            raise ValueError("its background is not a table")
        check_count("The number of rows in its background", len(numbers), 1024)
        if any(len(own) != len(numbers) for own in state["texts"]):
            raise ValueError("the columns of its background differ in length")
        return cls(numbers, [[str(text) for text in own] for own in state["texts"]])
