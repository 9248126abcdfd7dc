"""The steps that bring the manifest of an older format up to the present one."""

from collections.abc import Callable
from typing import Any

from orthogon.storage._manifest import NewerFormatError


def _to_format_2(node: Any) -> Any:
    """A fitted estimator gains `labels`, and a ridge model's sums gain a count of distinct rows."""
    if isinstance(node, list):
        return [_to_format_2(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _to_format_2(item) for key, item in node.items()}
    match node:
        case {"object": "Moments", "state": {"dict": dict(state)}}:
            state["distinct"] = None
        case {"object": str(), "state": {"dict": {"fitted": _} as state}}:
            state["labels"] = None
    return node


# Entry i rewrites a manifest of version i + 1 as one of version i + 2. It sees JSON alone, so it
# keeps working whatever happens to the classes. A new tag needs no entry; a changed field does.
MIGRATIONS: list[Callable[[Any], Any]] = [_to_format_2]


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
