"""The whole of a table model, which gives each row to the part that was validated on its like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon.boosting._background import Background
from orthogon.boosting._ensemble import Ensemble, by_pieces
from orthogon.boosting._forecast import Forecast
from orthogon.boosting._ranges import Ranges
from orthogon.boosting._rows import Encoded, Float32s
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Column
from orthogon.data._keys import Key
from orthogon.data._levels import Levels
from orthogon.data._unseen import Unseen
from orthogon.storage._storable import Storable


@dataclass(frozen=True, eq=False)
class Entities(Storable):
    """The sorted hashes of the key of each entity that was learnt, and the ensemble for others."""

    key: Key
    known: NDArray[np.uint64]
    ensemble: Ensemble

    _tag = "TableEntities"
    _fields = ("key", "known", "ensemble")

    def are_new(self, batch: Batch) -> NDArray[np.bool_]:
        hashes = self.key.hashes(batch)
        return np.asarray(self.known.take(self.known.searchsorted(hashes), mode="clip") != hashes)

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        known = state["known"]
        if known.dtype != np.uint64 or known.ndim != 1 or not len(known):
            raise ValueError("its entities are not hashes")
        if (known[1:] <= known[:-1]).any() or state["ensemble"] is None:
            raise ValueError("its entities are not in order, or have no ensemble")
        return cls(Key(*(list(map(int, own)) for own in state["key"])), known, state["ensemble"])


class Rows(NamedTuple):
    """A batch, and what a predictor needs to know of it."""

    batch: Batch
    encoded: Encoded
    is_new: NDArray[np.bool_]  # whether its entity is
    elapsed: NDArray[np.float64]  # since the last time

    def take(self, which: Any) -> "Rows":
        batch, encoded, is_new, elapsed = self
        return Rows(batch.take(which), encoded.take(which), is_new[which], elapsed[which])


@dataclass(frozen=True, eq=False)
class Predictor(Storable):
    ensemble: Ensemble
    entities: Entities | None = None
    forecast: Forecast | None = None
    complete: Sequence[str] = ()  # the columns that had no missing cell
    background: Background | None = None  # which a model of format 1 to 4 lacks

    _tag = "TablePredictor"
    _fields = ("ensemble", "entities", "forecast", "complete", "background")

    def __post_init__(self) -> None:
        kinds = (
            isinstance(self.entities, Entities | None),
            isinstance(self.forecast, Forecast | None),
            isinstance(self.background, Background | None),
        )
        if not isinstance(self.ensemble, Ensemble) or not all(kinds):
            raise ValueError("it has no ensemble, or parts of other kinds")
        numbers = range(sum(c.length for c in self.columns if c.kind not in LEVELS))
        texts = range(sum(c.kind in LEVELS for c in self.columns))
        for other in self._others:
            is_alike = isinstance(other, Ensemble) and other.n_classes == self.ensemble.n_classes
            if not is_alike or other.variables.columns != self.columns:
                raise ValueError("its ensembles do not match")
        if self.entities:
            key = self.entities.key
            if not (any(key) and {*key.numbers} <= {*numbers} and {*key.texts} <= {*texts}):
                raise ValueError("the entities do not match the columns")
        if self.background:
            widths = self.background.numbers.shape[1], len(self.background.texts)
            if widths != (len(numbers), len(texts)):
                raise ValueError("the background does not match the columns")
        if not all(isinstance(name, str) for name in self.complete):
            raise ValueError("a column's name is not text")
        if self.forecast:
            n_outputs = self.ensemble.loss.n_outputs
            if self.forecast.place not in numbers or len(self.forecast.slopes) != n_outputs:
                raise ValueError("the forecast does not match the model")

    @property
    def _others(self) -> list[Ensemble]:
        return [part.ensemble for part in (self.entities, self.forecast) if part and part.ensemble]

    @property
    def read_columns(self) -> list[int]:
        """The places among `columns` of those that have a variable."""
        parts = [ensemble.variables.by_column() for ensemble in (self.ensemble, *self._others)]
        return [place for place, own in enumerate(zip(*parts, strict=True)) if any(own)]

    @cached_property
    def _ranges(self) -> Ranges:
        time = self.forecast.place if self.forecast else None
        return Ranges(self.ensemble.variables, time, set(self.complete))

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    @property
    def columns(self) -> list[Column]:
        return self.ensemble.variables.columns

    @property
    def levels(self) -> list[Levels]:
        return self.ensemble.variables.levels

    @property
    def width(self) -> int:
        return self.ensemble.variables.width

    def encode(self, batch: Batch, unseen: Unseen | None = None) -> Rows:
        variables = self.ensemble.variables
        is_new = self.entities.are_new(batch) if self.entities else np.zeros(batch.n_rows, bool)
        elapsed = self.forecast.elapsed(batch) if self.forecast else np.zeros(batch.n_rows)
        if unseen:
            unseen.n_rows += batch.n_rows
            unseen.n_new_entities += int(is_new.sum())
            unseen.n_later += int(np.count_nonzero(elapsed))
            self._ranges.count(batch, unseen)
        return Rows(batch, variables.encode(batch, unseen), is_new, elapsed)

    def predict(self, rows: Rows) -> NDArray[np.float64]:
        """A quantity for each row, or a probability for each row and class."""
        return self._by_pieces(self._predict_piece, rows)

    def likeliest(self, rows: Rows) -> NDArray[np.intp]:
        """The index of each row's most probable class."""
        return self._by_pieces(lambda piece: self._predict_piece(piece).argmax(axis=1), rows)

    def interval(self, rows: Rows, coverage: float) -> NDArray[np.float64]:
        """The prediction, and the lower and upper ends of an interval that holds it."""

        def of_part(ensemble: Ensemble, part: Rows) -> NDArray[np.float64]:
            variables = ensemble.variables
            strange = variables.absent(part.encoded) | self._ranges.are_far(part.batch, variables)
            scores, centres, widths = ensemble.interval(part.batch, part.encoded, strange, coverage)
            scores = self._with_trend(scores, part)
            if self.forecast:
                widths = np.hypot(
                    widths, self.forecast.extra_widths(scores, part.elapsed, coverage)
                )
                centres = np.where(part.elapsed[:, None] > 0, scores, centres)
            predictions = ensemble.finish(scores)
            middles = ensemble.finish(centres)
            lower = np.minimum(middles - ensemble.scale * widths, predictions)
            lower = lower.clip(0 if ensemble.floor else -np.inf)
            upper = np.maximum(middles + ensemble.scale * widths, predictions)
            return np.column_stack([predictions, lower, upper])

        return self._routed(of_part, rows)

    def _by_pieces(self, function: Callable[[Rows], NDArray[Any]], rows: Rows) -> NDArray[Any]:
        return by_pieces(function, rows, rows.batch.n_rows, self.ensemble.loss.n_outputs)

    def _predict_piece(self, rows: Rows) -> NDArray[np.float64]:
        def of_part(ensemble: Ensemble, part: Rows) -> NDArray[np.float64]:
            return ensemble.finish(self._with_trend(ensemble.scores(part.encoded), part))

        return self._routed(of_part, rows)

    def _with_trend(self, scores: Float32s, rows: Rows) -> Float32s:
        if self.forecast is None or not rows.elapsed.any():
            return scores
        return scores + self.forecast.change(scores, rows.elapsed)

    def _routed(
        self, function: Callable[[Ensemble, Rows], NDArray[Any]], rows: Rows
    ) -> NDArray[Any]:
        """`function` of each ensemble and its rows, in the order of the rows."""
        parts = []
        if self.entities and rows.is_new.any():
            parts.append((self.entities.ensemble, rows.is_new))
        if self.forecast and self.forecast.ensemble and rows.elapsed.any():
            parts.append((self.forecast.ensemble, ~rows.is_new & (rows.elapsed > 0)))
        if not parts:
            return function(self.ensemble, rows)
        parts.append((self.ensemble, ~np.any([chosen for _, chosen in parts], axis=0)))
        results = []
        for ensemble, chosen in parts:
            if chosen.any():
                own = rows.take(chosen)
                if ensemble is not self.ensemble:
                    own = own._replace(encoded=ensemble.variables.encode(own.batch))
                results.append(function(ensemble, own))
        places = np.hstack([np.flatnonzero(chosen) for _, chosen in parts])
        return np.asarray(np.concatenate(results)[places.argsort()])
