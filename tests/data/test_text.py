"""What one cell of text means."""

import datetime
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from orthogon.data._cells import from_objects, read_numbers
from orthogon.data._columns import Column, Kind, Notation
from orthogon.data._dates import parse_date, parse_time
from orthogon.data._frames import FrameTable
from orthogon.data._text import kind_of, value_of
from orthogon.data.files._arrow import ArrowCells

pytestmark = pytest.mark.any_isa

KINDS = {
    Kind.EMPTY: ["", "NA", "n/a", "NaN", "None", "?", "-"],
    Kind.NUMBER: [
        "1",
        "-.5",
        "+2.",
        "1e-3",
        "1,5",
        "1.234,5",
        "$5",
        "12%",
        "(3)",
        "inf",
        "20240131",
    ],
    Kind.BOOLEAN: ["true", "FALSE"],
    Kind.DATE: ["2024-01-31", "31.01.2024", "1/31/24", "31-Jan-2024", "Sept. 3, 2024 4:05 pm"],
    Kind.TIME: ["0:00", "23:59:59.5", "4:05 PM"],
    Kind.VECTOR: ["[1, 2]", "[ 1.  -2.5e-3]", "[1,null]"],
    Kind.CATEGORY: [
        "1_12",
        "0x1F",
        "yes",
        "1050 kg",
        "25:30",
        "2024-13-01",
        "3 Foo 2024",
        "[a]",
        "[]",
    ],
}


@pytest.mark.parametrize(("kind", "texts"), KINDS.items())
def test_kinds(kind, texts):
    assert {text: kind_of(text) for text in texts} == dict.fromkeys(texts, kind)


@pytest.mark.parametrize(
    "spellings",
    [
        ["true", "True", "TRUE", "1"],
        ["7", "007", "7.0", "7,0", "+7", "7e0"],
        ["", "NA", "nan", "None"],
        ["Zürich", "Zu\N{COMBINING DIAERESIS}rich"],
        ["2024-03-01", "2024-03-01 00:00:00", "2024-03-01T01:00:00+01", "01.03.2024"],
        ["[1, 2]", "[1.0 2.0]"],
    ],
)
def test_one_value_has_many_spellings(spellings):
    assert len(set(map(value_of, spellings))) == 1


def test_other_values_stay_apart():
    texts = ["Tea", "tea", "-", "", "9007199254740993", "9007199254740992", "1e" + "9" * 30]
    assert len(set(map(value_of, texts))) == len(texts)


@given(
    st.datetimes(datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1)),
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(
        ["%Y-%m-%dT", "%Y/%m/%d ", "%d.%m.%Y ", "%d/%m/%Y ", "%d %B %Y, ", "%b %d, %Y "]
    ),
    st.sampled_from(["%H:%M:%S.%f", "%I:%M:%S.%f %p"]),
)
def test_dates_agree_with_pandas(moment, quarters, calendar, clock):
    moment = moment.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=15 * quarters)))
    seconds = parse_date(moment.strftime(f"{calendar}{clock}%z"), day_first=True)
    assert seconds == pytest.approx(pd.Timestamp(moment).timestamp(), rel=0, abs=1e-5)
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    assert parse_time(moment.strftime(clock)) == pytest.approx((moment - midnight).total_seconds())


@given(
    st.text("0123456789.,-+eE_ xinfaN", max_size=7) | st.floats().map(str),
    st.sampled_from([None, ".", ","]),
)
@example("nan(1)", None)
@example("-nan", None)
@example("1d3", None)
def test_the_fast_path_reads_what_the_rules_do(text, decimal):
    batch = ArrowCells({0: pa.array([text])}, 1, FrameTable([[text]], "t"))
    matrix, rest = batch.plain([0], decimal)
    values, unreadable = read_numbers(
        from_objects([text]), Column(0, "", Kind.NUMBER), Notation(decimal)
    )
    if rest:
        assert not math.isfinite(values[0, 0]) or decimal
    elif np.isinf(matrix[0, 0]):
        assert unreadable[0]
    else:
        assert not unreadable[0]
        np.testing.assert_array_equal(matrix, values)
