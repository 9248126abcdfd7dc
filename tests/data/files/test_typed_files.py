"""Parquet, Feather, JSON Lines and workbooks."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from orthogon.data._frames import FrameTable
from orthogon.data.files._arrow import ArrowCells

FRAME = pd.DataFrame({"city": ["Oslo", "Lima", "Kyiv"] * 10, "size": np.arange(30) / 4})
NOON = datetime.datetime(1970, 1, 2, 12)
WRITERS = {"t.parquet": pyarrow.parquet.write_table, "t.feather": pyarrow.feather.write_feather}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(30) ** 2),
        pd.MultiIndex.from_arrays([np.arange(30) // 7, np.arange(30) % 7]),
        pd.MultiIndex.from_arrays([np.arange(30) // 7, list("ab" * 15)], names=["lot", "side"]),
    ],
)
def test_a_stored_index_is_not_data(tmp_path, read, name, index):
    WRITERS[name](pa.Table.from_pandas(FRAME.set_axis(index)), tmp_path / name)
    found = read(tmp_path / name)
    assert found.kinds == {"city": "category", "size": "number"}
    assert {own.reason for own in found.choice.left_out} == {"an index"}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("cell", "dtype", "kind", "value"),
    [
        (3, pa.uint8(), "number", [3]),
        (np.float16(1.5), pa.float16(), "number", [1.5]),
        (Decimal("1.25"), pa.decimal128(9, 2), "number", [1.25]),
        (datetime.timedelta(minutes=2), pa.duration("ms"), "number", [120]),
        ("1.5", pa.large_string(), "number", [1.5]),
        (NOON, pa.timestamp("ns"), "date", [129_600]),
        (NOON.replace(tzinfo=datetime.UTC), pa.timestamp("ms", "Asia/Tokyo"), "date", [162_000]),
        (NOON.date(), pa.date32(), "date", [86_400]),
        (NOON.date(), pa.date64(), "date", [86_400]),
        (NOON.time(), pa.time64("ns"), "time", [43_200]),
        ([1, 2], pa.list_(pa.int32()), "vector", [1, 2]),
        ([1, None], pa.large_list(pa.float32()), "vector", [1, np.nan]),
        ([1, 2], pa.list_(pa.float64(), 2), "vector", [1, 2]),
    ],
)
def test_each_stored_type_has_its_value_and_may_be_missing(
    tmp_path, read, name, cell, dtype, kind, value
):
    if name == "t.parquet" and pa.types.is_fixed_size_list(dtype):
        pytest.importorskip("pyarrow", "26")  # earlier releases cannot write a missing one
    WRITERS[name](pa.table({"x": pa.array([cell, None, cell] * 5, dtype)}), tmp_path / name)
    found = read(tmp_path / name)
    assert found.kinds == {"x": kind}
    assert_array_equal(found.numbers, [value, [np.nan] * len(value), value] * 5)


def test_the_text_and_categories_of_polars(tmp_path, read):
    cells = ["7", None, "8"]
    frame = pl.DataFrame({"a": ["x", None, "y"], "b": pl.Series(cells, dtype=pl.Categorical)})
    frame.write_ipc(tmp_path / "t.feather")
    assert read(tmp_path / "t.feather").texts == [["x", "", "y"], ["7", "", "8"]]


def test_json_keys_may_come_late_or_in_any_order(tmp_path, read):
    (path := tmp_path / "t.jsonl").write_text(
        '{"a": 1}\n\n{"b": true, "a": 2.5}\r\n{"b": null, "a": NaN}\n{"a": "4"}'
    )
    found = read(path)
    assert_array_equal(found.numbers[:, 0], [1, 2.5, np.nan, 4])
    assert found.texts == [["", "True", "", ""]]


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_as_people_lay_it_out(tmp_path, read):
    rows = [[None, *row] for row in FRAME.to_numpy().tolist()]
    titles = [[None, "Towns"], [], [None, "city", "size"]]
    rows = [*titles, *rows[:9], [], *rows[9:], [None, "Total", FRAME["size"].sum()], [], [None] * 9]
    path = write_book(tmp_path / "t.xlsx", Notes=[["a"], [1]], Data=rows)
    for options in ({"sheet": "data"}, {"sheet": "2", "decimal": ","}):
        found = read(path, **options)
        assert_array_equal(found.numbers[:, 0], FRAME["size"])
        assert found.texts == [FRAME.city.tolist()]
    assert "(sheet 'Notes'; --sheet can choose 'Data')" in read(path).choice.table.name
    with pytest.raises(ValueError, match=r"no sheet 'Third'\. It has 'Notes', 'Data'"):
        read(path, sheet="Third")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["a", "b"], [1, 2], [], [3, 4], ["#DIV/0!", 5]], "row 5, column 'a' holds '#DIV/0!'"),
        ([["a", "b"], [1, 2], [3, 4], [], ["c", "d", "e"], *[[5, 6, 7]] * 9], "two tables"),
        ([], "no rows"),
        ([["a", "b"]], "no rows"),
    ],
)
def test_the_fault_in_a_sheet_is_named(tmp_path, read, rows, message):
    with pytest.raises(ValueError, match=message):
        read(write_book(tmp_path / "t.xlsx", Data=rows))


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("stem", ["t[1]", "t*", "~/t"])
def test_a_name_is_no_pattern_and_letter_case_tells_columns_apart(
    tmp_path, monkeypatch, read, form, stem
):
    monkeypatch.chdir(tmp_path)
    Path("~").mkdir()
    name = Path(stem + form[1:])
    WRITERS[form](pa.table({"x": [1.5], "X": [2.5]}), tmp_path / name)
    WRITERS[form](pa.table({"decoy": [0.5]}), tmp_path / f"t1{form[1:]}")
    found = read(name)
    assert (list(found.kinds), found.numbers.tolist()) == (["x", "X"], [[1.5, 2.5]])


@pytest.mark.parametrize("name", [*WRITERS, "t.csv"])
def test_arrow_keeps_to_our_threads(tmp_path, read, set_threads, name):
    WRITERS.get(name, pyarrow.csv.write_csv)(pa.Table.from_pandas(FRAME), tmp_path / name)
    for count in (3, 1):
        set_threads(count)
        read(tmp_path / name)
        assert pa.cpu_count() == count


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_each_encoding_of_text_in_parquet(tmp_path, read, encoding):
    table = pa.table({"city": FRAME.city.tolist(), "tags": [["a"], ["b"]] * 15})
    options = {"use_dictionary": ["tags.list.element"], "column_encoding": {"city": encoding}}
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet", row_group_size=7, **options)
    assert read(tmp_path / "t.parquet").texts[0] == FRAME.city.tolist()


def test_categories_that_are_unused_or_null_and_maps(tmp_path, read):
    coded = pa.DictionaryArray.from_arrays([3, None, 1, 2], ["unused", None, " b", "c"])
    pairs = pa.array([[("k", 1)], None] * 2, pa.map_(pa.string(), pa.int8()))
    pyarrow.feather.write_feather(pa.table({"a": coded, "b": pairs}), tmp_path / "t.feather")
    found = read(tmp_path / "t.feather")
    assert found.texts[0] == ["c", "", "", "b"]
    assert found.kinds["b"] == "category"


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("column", "metadata", "message"),
    [
        (pa.array([0, 2**31 - 1], pa.date32()), None, "row 2, column 'a' holds '5881580-07-11'"),
        (pa.array([[2**60]], pa.list_(pa.timestamp("ms"))), None, "column 'a' of type list"),
        ([1.5], {"pandas": "[]x"}, "damaged metadata"),
        ([1.5], {"pandas": '{"index_columns": 3}'}, "damaged metadata"),
    ],
)
def test_what_python_cannot_hold_is_named(tmp_path, read, name, column, metadata, message):
    WRITERS[name](pa.table({"a": column}, metadata=metadata), tmp_path / name)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name)


def test_half_of_a_character_in_json_is_replaced(tmp_path, read):
    (tmp_path / "t.jsonl").write_text(r'{"a": "\ud83d"}' + "\n" + r'{"a": "x\ud83d\ude00"}')
    assert read(tmp_path / "t.jsonl", categorical=["a"]).texts == [["?", "x\U0001f600"]]


def test_a_long_category_is_not_copied_for_each_row():
    pytest.importorskip("pyarrow", "20")  # earlier releases keep no total of allocations
    coded = pa.DictionaryArray.from_arrays(np.zeros(1000, "i4"), ["x" * 20_000])
    batch, pool = ArrowCells({0: coded}, 1000, FrameTable([[0]], "t")), pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    assert batch.plain([0], None)[1] == [0]
    assert batch.cells(0).spelled().tolist() == ["x" * 20_000] * 1000
    assert pool.total_bytes_allocated() - before < 2**20
