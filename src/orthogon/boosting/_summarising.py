"""Learn the summaries of texts and many-valued categories, without showing a row its own target.

Each member sees the summaries of its own training rows. One of those has the summaries of the
other folds, and a held-out row has those of them all, as a new row will.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, draw_frames
from orthogon.boosting._budget import Budget
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._grams import Words, are_worded, distinct_texts, hash_grams, padded
from orthogon.boosting._knots import FEW_CATEGORIES
from orthogon.boosting._rows import Examples, Float32s
from orthogon.boosting._sparse_ridge import Block, Grams, Levels, solve
from orthogon.boosting._splits import Split
from orthogon.boosting._summaries import Effects, Summaries, codes_of_keys
from orthogon.boosting._tallying import N_FOLDS, Counter, choose_counters, standard_errors
from orthogon.boosting._variables import Variables
from orthogon.data._batch import Batch

# With more classes, the linear term has an orthogonal code of them, and there are no tallies.
_MOST_TERMS = 48
_MOST_TALLIED = 4

_ALPHAS = (0.3, 1.5, 8.0)

# A column's part of the linear term must explain something by so many standard errors.
_LEAST_EVIDENCE = 2.5

# The most columns that are summarised, and the most axes of one text and of them all.
_MOST_COLUMNS = 32
_MOST_AXES = 8
_ALL_AXES = 24


class Views(NamedTuple):
    """The rows of a sample, as each split's member is to see them."""

    encoder: Encoder  # for new rows
    examples: Sequence[Examples]
    first: Variables  # which has learnt only the first split's training rows


def summarise(
    encoder: Encoder,
    sample: Batch,
    examples: Examples,
    splits: Sequence[Split],
    labels: NDArray[np.intp] | None,
    stream: Stream,
    budget: Budget,
) -> Views:
    """Rows with one label share a fold. If all the splits are one, new rows see what it sees."""
    plain = Views(encoder, [examples] * len(splits), encoder.variables)
    if len(splits[0].train) < FEW_CATEGORIES:
        return plain
    learner = _Learner(encoder, sample, examples, labels, stream)
    if not learner.choose(splits[0].train, budget.part(0.4, 0, 0.4)):
        return plain
    shared = all(np.array_equal(split.train, splits[0].train) for split in splits)
    trains = [split.train for split in (splits[:1] if shared else splits)]
    values = []
    for index, train in enumerate(trains):
        values.append(learner.seen_from(train, budget.part(1 / (len(trains) + 1 - index), 0.4, 1)))
    first = encoder.variables.with_summaries(values[0][1], values[0][0], encoder.redundancy)
    views = [first.joined(examples, numbers) for numbers, _ in values]
    if shared:
        return Views(replace(encoder, variables=first), views * len(splits), first)
    final = first.with_same_knots(learner.of_all(budget.part(1, 1, 1)))
    return Views(replace(encoder, variables=final), views, first)


def _as_numbers(examples: Examples, n_classes: int, stream: Stream) -> Float32s:
    """The targets, or indicators of the classes."""
    if n_classes <= 2:
        return examples.targets[:, None]
    code = np.eye(n_classes)
    if n_classes > _MOST_TERMS:
        code = draw_frames(stream, 1, n_classes, _MOST_TERMS)[0]
    return np.asarray(code.astype(np.float32)[examples.targets.astype(int)])


class _Learner:
    def __init__(
        self,
        encoder: Encoder,
        sample: Batch,
        examples: Examples,
        labels: NDArray[np.intp] | None,
        stream: Stream,
    ) -> None:
        self._encoder = encoder
        self._sample = sample
        self._examples = examples
        self._labels = labels
        self._stream = stream
        self._weights = examples.weights * np.float32(encoder.redundancy)
        self._codes: dict[int, NDArray[Any]] = {}
        self._prose: list[int] = []
        self._grams: dict[int, Grams] = {}
        self._levels: dict[int, Levels] = {}
        self._axes: dict[int, Float32s] = {}
        self._counters: list[Counter] = []
        self._alpha = _ALPHAS[0]

    def choose(self, rows: NDArray[np.intp], budget: Budget) -> bool:
        """Settle what is summarised, and α. Return whether anything is."""
        many_valued = self._read_texts(budget)
        if not many_valued:
            return False
        n_rows = self._sample.n_rows
        labels = np.arange(n_rows) if self._labels is None else self._labels + 1
        self._folds = self._stream.permutation(int(labels.max()) + 1)[labels] % N_FOLDS
        self._targets = _as_numbers(self._examples, self._encoder.loss.n_classes, self._stream)
        linear = self._choose_linear(rows, budget.part(0.7, 0, 0.7))
        if self._targets.shape[1] <= _MOST_TALLIED:
            known = self._targets, self._weights, rows, self._folds, linear
            self._counters = choose_counters(self._codes, many_valued, *known, budget)
        count = min(_MOST_AXES, _ALL_AXES // max(len(self._grams), 1))
        for place, grams in self._grams.items():
            self._axes[place] = grams.principal_axes(count, self._stream)
        return bool(self._blocks or self._counters)

    def _read_texts(self, budget: Budget) -> list[int]:
        """Return the places of those that have many values."""
        variables = self._encoder.variables
        for place, variable in variables.of_texts.items():
            self._codes[place] = self._examples.encoded.codes[:, variable]
        many_valued: list[int] = []
        for place, cells in enumerate(self._sample.texts):
            n_codes = int(self._codes[place].max()) + 1 if place in self._codes else 0
            if 0 < n_codes <= FEW_CATEGORIES or len(many_valued) == _MOST_COLUMNS:
                continue
            budget.advance(0)
            texts, rows = distinct_texts(cells)
            if n_codes:
                self._levels[place] = Levels(self._codes[place], n_codes)
            if len(texts) > FEW_CATEGORIES and are_worded(texts):
                hashed, keys = hash_grams(texts)
                if len((grams := Grams(hashed, rows)).grams):
                    self._grams[place] = grams
                if not n_codes:
                    self._codes[place] = codes_of_keys(keys)[rows]
                    self._prose.append(place)
            if place in self._codes:
                many_valued.append(place)
        return many_valued

    @property
    def _blocks(self) -> list[Block]:
        return [*self._grams.values(), *self._levels.values()]

    def _fold_weights(self, rows: NDArray[np.intp]) -> Float32s:
        """A column for these rows without each fold, and a last one for them all."""
        weights = np.zeros((len(self._weights), N_FOLDS + 1), np.float32)
        weights[rows] = self._weights[rows, None]
        weights[rows, self._folds[rows]] = 0
        return weights

    def _solve(self, targets: Any, weights: Any, alphas: Any, budget: Budget) -> Float32s:
        return solve(self._blocks, padded(targets), padded(weights), alphas, budget)

    def _choose_linear(self, rows: NDArray[np.intp], budget: Budget) -> Float32s:
        """Choose α, and drop what tells nothing. Return a single output's term, out of fold."""
        n_rows, n_terms = self._targets.shape
        # With several classes, each fold has a mixture of them as its target.
        mixtures = self._stream.standard_normal((n_terms, N_FOLDS)) if n_terms > 1 else 1
        targets = np.broadcast_to(np.dot(self._targets, mixtures), (n_rows, N_FOLDS))
        weights = self._fold_weights(rows)[:, :N_FOLDS]
        tiled = np.tile(targets, len(_ALPHAS)), np.tile(weights, len(_ALPHAS))
        duals = self._solve(*tiled, [*np.repeat(_ALPHAS, N_FOLDS), 1], budget)
        folds = self._folds[rows]
        lanes = folds[:, None] + N_FOLDS * np.arange(len(_ALPHAS))

        def out_of_fold(block: Block) -> Float32s:
            return np.asarray(block.apply(block.coef(duals))[rows[:, None], lanes])

        parts = {block: out_of_fold(block) for block in self._blocks}
        means = (weights * targets).sum(axis=0) / weights.sum(axis=0).clip(1e-30)
        errors = (targets[rows, folds] - means[folds])[:, None] - sum(parts.values())
        errors = np.broadcast_to(errors, lanes.shape)
        best = int(np.argmin(self._weights[rows] @ errors**2))
        self._alpha = _ALPHAS[best]

        def tells(block: Block) -> bool:
            part = parts[block][:, best]
            terms = self._weights[rows] * (part - part.mean()) * (errors[:, best] + part)
            return standard_errors(terms) > _LEAST_EVIDENCE

        self._grams = {place: own for place, own in self._grams.items() if tells(own)}
        self._levels = {place: own for place, own in self._levels.items() if tells(own)}
        linear = np.zeros((n_rows, int(n_terms == 1 and bool(self._blocks))), np.float32)
        linear[rows] = np.reshape(sum(parts[block][:, best] for block in self._blocks), (-1, 1))
        return linear

    def seen_from(self, rows: NDArray[np.intp], budget: Budget) -> tuple[Float32s, Summaries]:
        """The summaries of these rows; and every row's numbers, out of fold for one of these."""
        n_rows, n_terms = self._targets.shape
        linear = np.empty((n_rows, 0), np.float32)
        duals = linear
        if self._blocks:
            weights = np.repeat(self._fold_weights(rows), n_terms, axis=1)
            duals = self._solve(np.tile(self._targets, N_FOLDS + 1), weights, self._alpha, budget)
            terms: Any = sum(block.apply(block.coef(duals)) for block in self._blocks)
            folds = np.full(n_rows, N_FOLDS)
            folds[rows] = self._folds[rows]
            linear = np.take_along_axis(terms, n_terms * folds[:, None] + np.arange(n_terms), 1)
            duals = duals[:, N_FOLDS * n_terms :][:, :n_terms]
        axes = [
            self._grams[place].apply(padded(own))[:, : own.shape[1]]
            for place, own in self._axes.items()
        ]
        tallies = [counter.seen_from(rows, self._folds) for counter in self._counters]
        return np.hstack([linear, *axes, *tallies]), self._summaries(rows, duals)

    def of_all(self, budget: Budget) -> Summaries:
        n_rows, n_terms = self._targets.shape
        duals = np.empty((n_rows, 0), np.float32)
        if self._blocks:
            weights = np.tile(self._weights[:, None], n_terms)
            duals = self._solve(self._targets, weights, self._alpha, budget)[:, :n_terms]
        return self._summaries(np.arange(n_rows), duals)

    def _summaries(self, rows: NDArray[np.intp], duals: Float32s) -> Summaries:
        n_terms = duals.shape[1]

        def coef(block: Block) -> Float32s:
            return block.coef(padded(duals))[:, :n_terms].copy()

        words = []
        for place, grams in self._grams.items():
            table = np.hstack([grams.squares, self._axes[place], coef(grams)])
            words.append(Words(place, grams.grams, table, self._axes[place].shape[1]))
        tallied = {place for counter in self._counters for place in counter.places}
        for place in sorted(tallied.intersection(self._prose).difference(self._grams)):
            nothing = np.empty(0, np.int32), np.empty((0, 1 + n_terms), np.float32)
            words.append(Words(place, *nothing, 0))  # for its keys alone
        effects = [Effects(place, coef(levels)) for place, levels in self._levels.items()]
        return Summaries(n_terms, words, effects, [own.tally(rows) for own in self._counters])
