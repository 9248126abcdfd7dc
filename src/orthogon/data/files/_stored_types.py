"""Types that Arrow reads as something else: categories of numbers, periods and intervals."""

import base64
import json
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa

from orthogon.data._dates import DAY, YEAR
from orthogon.data.files._arrow import to_arrow

Converter = Callable[[Any], Any]

_PERIOD = "pandas.period"


def categorical_names(schema: Any, metadata: Any = None) -> set[str]:
    """Parquet gives back only categories of text, but its `metadata` has the writer's schema."""
    if stored := (metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def converters(schema: Any, parquet_schema: Any = ()) -> dict[int, Converter]:
    """By the column's position. Each gives text, as a CSV file of the table would have it."""
    intervals = {leaf.path for leaf in parquet_schema if leaf.converted_type == "INTERVAL"}
    found: dict[int, Converter] = {}
    for position, field in enumerate(schema):
        if field.name in intervals or pa.types.is_interval(field.type):
            found[position] = _as_seconds
        elif getattr(field.type, "extension_name", "") == _PERIOD:  # once pandas has met one
            found[position] = partial(_as_periods, field.name, field.type.freq)
        elif (field.metadata or {}).get(b"ARROW:extension:name") == _PERIOD.encode():
            frequency = json.loads(field.metadata.get(b"ARROW:extension:metadata", "")).get("freq")
            found[position] = partial(_as_periods, field.name, frequency)
    return found


def _as_seconds(array: Any) -> Any:
    """A month is a twelfth of the mean year."""

    def seconds(cell: Any) -> str:
        if cell is None:
            return ""
        if isinstance(cell, bytes):
            months, days, milliseconds = np.frombuffer(cell, "<u4").tolist()
            cell = months, days, milliseconds * 10**6
        return f"PT{cell[0] * YEAR / 12 + cell[1] * DAY + cell[2] / 1e9:.6f}S"

    return to_arrow(list(map(seconds, array.to_pylist())))


def _as_periods(name: str, frequency: Any, array: Any) -> Any:
    if find_spec("pandas") is None:
        raise ValueError(f"Column {name!r} holds pandas periods. Install pandas, or exclude it.")
    import pandas

    cells = getattr(array, "storage", array).to_pylist()
    ordinals = set(cells) - {None}
    texts = {own: str(pandas.Period(ordinal=own, freq=frequency)) for own in ordinals}
    return to_arrow([texts.get(cell, "") for cell in cells])
