"""A damaged or oversized table is read, or refused by name, and never fills the memory."""

import csv
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from orthogon.data import _options
from orthogon.data.files import _workbook

NUMBERS = np.arange(60.0).reshape(30, 2) / 8
FRAME = pd.DataFrame(NUMBERS, columns=["a", "b"]).assign(city=["Oslo", 'the "Hague", NL'] * 15)
TYPED = pyarrow.table(
    {
        "vector": NUMBERS.tolist(),
        "city": pyarrow.array(FRAME.city.tolist()).dictionary_encode(),
        "tags": [["a", "b"], None] * 15,
        "when": pyarrow.array(range(30), pyarrow.timestamp("ms")),
        "flag": [True, False, None] * 10,
    }
)
WRITERS = {
    "t.csv": lambda file: FRAME.to_csv(file, index=False),
    "t.parquet": FRAME.to_parquet,
    "t.feather": FRAME.to_feather,
    "typed.parquet": lambda file: pyarrow.parquet.write_table(TYPED, file, compression="none"),
    "typed.feather": lambda file: pyarrow.feather.write_feather(TYPED, file, "uncompressed"),
    "t.jsonl": lambda file: FRAME.to_json(file, orient="records", lines=True),
    "t.xlsx": lambda file: FRAME.to_excel(file, index=False),
    "t.npy": lambda file: np.save(file, NUMBERS),
    "t.npz": lambda file: np.savez(file, x=NUMBERS, city=list(FRAME.city)),
    "packed.npz": lambda file: np.savez_compressed(file, x=np.asfortranarray(NUMBERS)),
}
JUNK = st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"\r", b";", b"-", b"9" * 9])


@pytest.mark.filterwarnings("ignore:Reading `.npy`", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", WRITERS)
@given(data=st.data())
def test_altered_bytes_are_read_or_refused_by_name(tmp_path_factory, read, name, data):
    WRITERS[name](file := io.BytesIO())
    content, path = bytearray(file.getvalue()), tmp_path_factory.getbasetemp() / name
    for _ in range(data.draw(st.integers(1, 3))):
        start = int(data.draw(st.randoms(use_true_random=True)).random() * (1 + len(content)))
        replaced = data.draw(st.sampled_from([0, 1, 1, 1, 4, 10**6]))
        content[start : start + replaced] = data.draw(JUNK)
    path.write_bytes(content)
    try:
        values = read(path).numbers
    except ValueError as error:
        assert str(path) in str(error)  # noqa: PT017 - either outcome is right
        return
    assert not np.isinf(values).any()
    if name.endswith("npz"):  # which has checksums
        assert_array_equal(values, NUMBERS)


def write_parquet(path, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), path)


def repeated(value):
    """2 MB of cells, which are stored in a few kB."""
    return pyarrow.DictionaryArray.from_arrays(np.zeros(1000, "i4"), [value * 2000])


def in_lists(array):
    return pyarrow.ListArray.from_arrays(np.arange(len(array) + 1, dtype="i4"), array)


def write_feather(path, column):
    pyarrow.feather.write_feather(pyarrow.table({"a": column}), path, chunksize=len(column))


def write_deltas(path):
    table, encoding = pyarrow.table({"a": ["x" * 2000] * 1000}), "DELTA_BYTE_ARRAY"
    pyarrow.parquet.write_table(table, path, use_dictionary=False, column_encoding=encoding)


def write_sheet(path, rows):
    """With one long shared string."""
    openpyxl.Workbook().save(blank := io.BytesIO())
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(blank) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    )
    parts["xl/sharedStrings.xml"] = f"<sst {space}><si><t>{'x' * 20_000}</t></si></sst>"
    sheet = f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, text in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            book.writestr(name, text)


def write_bzip2(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", bytes(1000))


def write_far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD900"] = 1, 2
    book.save(path)


def write_long_header(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff" + bytes(2**15))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.npz", lambda p: np.savez_compressed(p, np.zeros(2**18)), "would unpack from"),
        ("t.parquet", lambda p: write_parquet(p, a=np.zeros(2**21, "i4")), "would unpack from"),
        ("t.parquet", lambda p: write_parquet(p, a=["x" * 2000] * 1000), "would unpack from"),
        (
            "t.feather",
            lambda p: pd.DataFrame({"a": np.zeros(2**18)}).to_feather(p, compression="zstd"),
            "would unpack",
        ),
        ("t.parquet", lambda p: write_parquet(p, a=[b"x" * 2000] * 1000), "would unpack"),
        ("t.parquet", lambda p: write_parquet(p, a=in_lists(repeated("x"))), "would unpack"),
        ("t.parquet", lambda p: write_parquet(p, a=[{"b": "x" * 2000}] * 1000), "would unpack"),
        ("t.parquet", write_deltas, "would unpack"),
        ("t.feather", lambda p: write_feather(p, repeated(b"x")), "would unpack"),
        ("t.feather", lambda p: write_feather(p, in_lists(repeated("x"))), "would unpack"),
        ("t.feather", lambda p: write_feather(p, pyarrow.nulls(2**21)), "would unpack"),
        ("t.xlsx", write_far_cell, "would unpack from"),
        ("t.xlsx", lambda p: write_sheet(p, '<row><c t="s"><v>0</v></c></row>' * 99), "unpack"),
        ("t.xlsx", lambda p: write_sheet(p, '<row r="1001"><c><v>1</v></c></row>'), "past row"),
        ("t.npz", write_bzip2, "in a way that NumPy does not use"),
        ("t.npz", write_long_header, "not an array saved by NumPy"),
        ("t.npy", lambda p: np.save(p, np.empty((0, 2**40))), "1,099,511,627,776 columns"),
        ("t.csv", lambda p: p.write_text("1," * 10**5), "line 1 has 100,001 columns"),
        ("t.csv", lambda p: p.write_text("a\n" + "x" * 2**22), "line 2 is past the limit"),
        ("t.csv", lambda p: p.write_text("a\n" * 300 + "x" * 2**22), "line 301 is past the limit"),
        ("t.jsonl", lambda p: p.write_text("{}\n" + " " * 2**22), "line 2 is past the limit"),
        ("t.jsonl", lambda p: p.write_text(json.dumps(dict.fromkeys(range(40_000)))), "40,000 col"),
        ("t.jsonl", lambda p: p.write_text('{"a": ' + "[" * 600 + "]" * 600 + "}"), "too deeply"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, read, name, write, message):
    monkeypatch.setattr(_options, "_FREELY_UNPACKED", 2**20)
    monkeypatch.setattr(_workbook, "_EXCEL_ROWS", 1000)
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name)


def test_a_table_of_pixels_is_read_whole(tmp_path, read):
    pixels = np.random.default_rng(0).integers(256, size=(5, 1500))
    pd.DataFrame(pixels).add_prefix("pixel").to_csv(tmp_path / "t.csv", index=False)
    assert_array_equal(read(tmp_path / "t.csv").numbers, pixels)


@pytest.mark.parametrize("rows_above", [0, 300])
@pytest.mark.parametrize("cell", ["x" * (2**21 - 9), "x\n" * 2**17 + "x"], ids=["line", "lines"])
def test_a_cell_within_the_limit_is_read_wherever_it_is(tmp_path, read, rows_above, cell):
    csv.field_size_limit(2**17)  # as in a new process
    text = "a,b\n" + "1,u\n" * rows_above + f'2,"{cell}"\n3,u\n'
    (path := tmp_path / "t.csv").write_text(text)
    assert read(path, quotes=True).texts[0][rows_above] == cell
    path.write_text(text + "4\n")
    with pytest.raises(ValueError, match="has 1 field"):  # which the csv module finds
        read(path, quotes=True)
