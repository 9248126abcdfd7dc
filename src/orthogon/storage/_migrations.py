"""The steps that bring the manifest of an older format up to the present one."""

from collections.abc import Callable
from functools import partial
from typing import Any

from orthogon._utils._names import naming_of
from orthogon.storage._manifest import NewerFormatError


def _to_format_2(tag: str, state: dict[str, Any]) -> None:
    """A fitted estimator gains `labels`, and a ridge model's sums gain a count of distinct rows."""
    if tag == "Moments":
        state["distinct"] = None
    elif "fitted" in state:
        state["labels"] = None


def _to_format_3(tag: str, state: dict[str, Any]) -> None:
    """A table model or a quantiser is stored as its fitted value, in place of an estimator."""
    if tag == "TableEnsemble":
        state["widening"] = []
    if tag not in ("TableRegressor", "TableClassifier", "VectorQuantizer"):
        return
    n_features = state.pop("n_features_in", None)
    strings = state.pop("feature_names_in", None)
    labels = state.pop("labels", None)
    output = state.pop("output", None)
    if tag == "VectorQuantizer":
        state.update(codec=None, names=strings or labels, output=output)
    state.update(state.pop("fitted", {"dict": {}})["dict"])
    if tag != "VectorQuantizer":
        parts: dict[str, Any] = {
            "ensemble": state.pop("ensemble"),
            "entities": None,
            "forecast": None,
            "complete": [],
        }
        state["predictor"] = {"object": "TablePredictor", "state": {"dict": parts}}
        state["scores"] = {"dict": {"rows": state.pop("score")}}
    names = state["names"]
    if names is not None and (len(names) != n_features or strings not in (None, names)):
        raise ValueError("the columns do not match the model")
    state["naming"] = naming_of(strings, labels, names).value


def _to_format_4(tag: str, state: dict[str, Any]) -> None:
    """An index's codes become one segment. A codec gains a correction, which is none."""
    if tag == "TrellisCodec":
        state.update(distortion=0, reach=2, error_bits=0)
    elif tag == "VectorIndex":
        is_fitted = state["quantizer"]["state"]["dict"]["codec"] is not None
        changed = index_in_segments(state, is_fitted, lambda fields: {"dict": fields})
        state.clear()
        state.update(changed)


def _to_format_5(tag: str, state: dict[str, Any]) -> None:
    """A table model gains summaries, trees, a link, a floor and a background, and has none."""
    if tag == "TableVariables":
        state["summaries"] = None
    elif tag == "TableMember":
        state.update(splits=None, leaves=None)
    elif tag == "TableEnsemble":
        state.update(loss_name="squared", floor=False, ceiling=0, checked_summaries=None)
    elif tag == "TablePredictor":
        state["background"] = None


def index_in_segments(
    state: dict[str, Any], is_fitted: bool, as_node: Callable[[dict[str, Any]], Any]
) -> dict[str, Any]:
    """From the state in a file or a pickle of format 3. Its quantiser counts as the user's."""
    segment = {"codec": None, "terms": None, "codes": state["codes"], "ids": state["ids"]}
    return {
        "quantizer": state["quantizer"],
        "given": is_fitted,
        "segments": [as_node(segment)] if is_fitted else [],
        "held": [],
        "names": None,
        "next_id": state["next_id"],
        "source": state["source"],
        "shares": [],
        "slack": 0,
        "margin": 3,
        "n_changes": 0,
        "n_waiting": 0,
    }


def _of_each_object(change: Callable[[str, dict[str, Any]], None], node: Any) -> Any:
    """A copy of a manifest, in which each object's state has been changed in place."""
    if isinstance(node, list):
        return [_of_each_object(change, item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _of_each_object(change, item) for key, item in node.items()}
    match node:
        case {"object": str(tag), "state": {"dict": dict(state)}}:
            change(tag, state)
    return node


# Entry i rewrites a manifest of version i + 1 as one of version i + 2. It sees JSON alone, so it
# keeps working whatever happens to the classes. A new tag needs no entry; a changed field does.
MIGRATIONS: list[Callable[[Any], Any]] = [
    partial(_of_each_object, change)
    for change in (_to_format_2, _to_format_3, _to_format_4, _to_format_5)
]


def format_version() -> int:
    """The version that `save` writes."""
    return 1 + len(MIGRATIONS)


def migrations_from(version: Any) -> list[Callable[[Any], Any]]:
    """The steps, in order, for a file that claims this version."""
    if version > format_version():
        raise NewerFormatError(
            f"has format version {version}, and this orthogon reads up to {format_version()}. "
            "Upgrade orthogon."
        )
    if version not in range(1, format_version() + 1):
        raise ValueError(f"there is no format version {version}")
    return MIGRATIONS[int(version) - 1 :]
