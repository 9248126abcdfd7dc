"""Run a model over a file of labelled rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon.boosting._checked import Checked
from orthogon.data._applying import Outputs, Reader, Results
from orthogon.data._batch import Batch
from orthogon.data._columns import Kind
from orthogon.data._levels import Levels
from orthogon.data._loader import Flaw, weight_flaw
from orthogon.data._table import Table


def judge(
    table: Table,
    reader: Reader,
    outputs: Outputs,
    classes: NDArray[Any] | None,
    target: str,
    weight: str | None,
) -> Checked:
    """The constant guess is the best for these very rows. `outputs` give intervals, or not."""
    kind = Kind.NUMBER if classes is None else Kind.CATEGORY
    roles = {"target": table.find(target)._replace(kind=kind, aside="the target")}
    labels = [] if classes is None else classes.astype(str).tolist()
    levels = Levels(labels)
    flaws = []
    if labels:
        unknown = f"has a class in {target!r} that is not among the model's {abbreviate(labels)}"
        flaws.append(Flaw(lambda batch: levels.find(batch.target) < 0, unknown))
    if weight is not None:
        roles["weight"] = table.find(weight)._replace(kind=Kind.NUMBER, aside="the weights")
        flaws.append(weight_flaw(roles["weight"]))

    def checked(batch: Batch, results: Results) -> Checked:
        weights = np.ones(batch.n_rows) if weight is None else batch.weight.astype(float)
        targets = levels.find(batch.target) if labels else batch.target.astype(float)
        values = results.values
        if values is None:
            assert results.labels is not None
            predictions = levels.find(results.labels.astype(str).astype(object))
            return Checked(targets, weights, predictions, len(labels))
        if labels or values.ndim == 1:
            return Checked.of(targets, weights, values)
        return Checked(targets, weights, values[:, 0], ends=values[:, 1:])

    loader = reader.file_loader(table, (), flaws, **roles)
    pairs = reader.encoded(loader, len(outputs.names))
    whole = _joined([checked(batch, outputs.function(encoded)) for batch, encoded in pairs])
    if whole is None:
        raise ValueError(
            f"{table.name} has no row with a target in {target!r} and a weight above zero. "
            "Give it labelled rows."
        )
    if not labels:
        return whole.beside(whole.mean_target)
    shares = np.bincount(whole.targets, whole.weights / whole.weights.max(), len(labels))
    return whole.beside(shares / shares.sum())


def _joined(parts: list[Checked]) -> Checked | None:
    """The rows that have a weight, if any do."""
    if not any(part.weights.any() for part in parts):
        return None
    kept = np.concatenate([part.weights for part in parts]) > 0
    fields = zip(*parts, strict=True)
    return Checked(
        *(np.concatenate(own)[kept] if isinstance(own[0], np.ndarray) else own[0] for own in fields)  # type: ignore[arg-type]
    )
