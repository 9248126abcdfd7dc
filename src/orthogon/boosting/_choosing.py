"""Choose the loss of a target that is never negative, by a small trial of each."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, make_stream
from orthogon.boosting._basis import BasisFunctions
from orthogon.boosting._budget import Budget
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._ensemble import mean_scores
from orthogon.boosting._member import fit_member
from orthogon.boosting._splits import Split, split_rows
from orthogon.boosting._tallying import standard_errors
from orthogon.boosting._threads import side_by_side
from orthogon.data._batch import Batch
from orthogon.directions._methods import Method

# With this share of zeros, a target is a count or an amount, and has a log link unless that loses.
_MANY_ZEROS = 0.2

# Fewer rows cannot tell the losses apart. Nor can any, of a target that varies less than that
# share of its mean.
_FEWEST_ROWS = 100
_LEAST_VARIATION = 0.1

# Rows over the squared variation are as many as the events that a target holds, in effect. With
# fewer, a log link learns only their accidents.
_FEWEST_EVENTS = 40

# A trial learns so many targets that are not zero. With fewer rows than that, there are two.
_TRIAL_ROWS = 4000

# Another loss must beat the usual one by so many standard errors.
_LEAST_EVIDENCE = 1.5

# For its deviance, a prediction counts as at least this share of the mean.
_LEAST_SHARE = 1e-3


def choose_loss(
    encoder: Encoder,
    sample: Batch,
    labels: NDArray[np.intp] | None,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> str:
    """Rows with one label stay together."""
    zeros = float(np.mean(sample.target == 0))
    names = ["squared", "poisson"]
    if zeros >= _MANY_ZEROS:
        are_counts = (sample.target % 1 == 0).all()
        names = ["poisson", "tweedie", "squared"] if are_counts else ["tweedie", *names]
    encoders = [encoder.with_loss(name, sample) for name in names]
    linked = encoders[names.index("poisson")].loss
    if not linked.has_log_link or linked.variation < _LEAST_VARIATION:
        return "squared"
    if zeros >= _MANY_ZEROS and sample.n_rows < _FEWEST_EVENTS * linked.variation**2:
        return "squared"
    if sample.n_rows < _FEWEST_ROWS or not encoder.variables.width:
        return names[0]
    examples = encoder(sample)
    basis = BasisFunctions(encoder.variables, examples.encoded.positions, 1)
    most = int(_TRIAL_ROWS / (1 - zeros))
    folds = split_rows(examples, encoder.loss, labels, stream, checks="each")
    folds = folds[: 2 if sample.n_rows < _TRIAL_ROWS else 1]
    folds = [Split(*(own[:most] for own in fold)) for fold in folds]

    def trial(own: Encoder, fold: Split, seed: int, budget: Budget) -> NDArray[Any]:
        """The predictions of the checked rows, over the mean target."""
        rows = examples._replace(targets=own.targets(sample))
        parts = rows.take(fold.train), rows.take(fold.held[: most // 4])
        member = fit_member(
            own.variables, basis, own.loss, parts, method, make_stream(seed), budget
        )
        scores = mean_scores(own.variables, [member], rows.encoded.take(fold.checked))
        unlinked = own.loss.unlinked(scores[:, 0].astype(float))
        return np.asarray((own.shift / mean + own.scale / mean * unlinked).clip(_LEAST_SHARE))

    mean = encoders[names.index("poisson")].shift
    seed = int(stream.randint(2**31 - 1))
    jobs = [partial(trial, own, fold, seed) for fold in folds for own in encoders]
    found = side_by_side(jobs, budget, len(jobs))
    n_folds = len(found) // len(names)
    if not n_folds:
        return names[0]
    checked = np.hstack([fold.checked for fold in folds[:n_folds]])
    predictions = np.array([np.hstack(found[i :: len(names)][:n_folds]) for i in range(len(names))])
    targets = sample.target[checked] / mean
    errors = _relative((predictions - targets) ** 2)
    # Squared error alone is ruled by a few rows, unless very many have a target above zero.
    if zeros >= _MANY_ZEROS or sample.n_rows < 2 * _TRIAL_ROWS:
        deviances = targets * (np.log(targets.clip(1e-300) / predictions) - 1) + predictions
        errors += _relative(deviances)
    gains = examples.weights[checked] * (errors[0] - errors)
    proven = [own.sum() * (standard_errors(own) > _LEAST_EVIDENCE) for own in gains]
    return names[int(np.argmax(proven))]


def _relative(errors: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(errors / max(errors.mean(), 1e-300))
