"""A file as people save it reads like the clean one, or the message names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from orthogon.data.files import _csv

NUMBERS = np.array([[i - 2.25, 3 * i] for i in range(30)])
CITIES = ["Zürich", "#1", "L'Aquila"] * 10
FRAME = pd.DataFrame({"city": CITIES, "size": NUMBERS[:, 0], "count": NUMBERS[:, 1].astype(int)})
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines()
DECIMAL_COMMAS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["by column", "by row"])
def read_text(request, monkeypatch, tmp_path, read):
    """Narrow and wide files are split by different code."""
    monkeypatch.setattr(_csv, "_WIDE", 1 if request.param == "by row" else 100)

    def write_and_read(content, **options):
        path = tmp_path / "it's [1].csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return write_and_read


def with_line(index, line):
    return "\n".join([HEADER, *LINES[:index], line, *LINES[index:]])


FORMS = {
    "clean": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "decimal commas": (DECIMAL_COMMAS, {"decimal": ","}),
    "quoted decimal commas": (FRAME.to_csv(index=False, decimal=","), {"decimal": ","}),
    "all quoted": (FRAME.to_csv(index=False, quoting=1), {}),
    "byte order mark": (CLEAN.encode("utf-8-sig"), {}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "Windows-1252": (CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
    "CRLF": (CLEAN.replace("\n", "\r\n"), {}),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 9), {}),
    "blank rows": ("\n\n" + with_line(4, "\n,,\n  ") + "\n\n", {}),
    "title": ("Survey of towns\n\n" + CLEAN, {}),
    "padded title": ("Survey of towns,,\n,,\n" + CLEAN, {}),
    "title to skip": ("Survey,of,towns\n\n" + CLEAN, {"skip_lines": 1}),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "spaces and case": (CLEAN.replace(",", " , ").replace("size", "SIZE"), {}),
    "unnamed index": (FRAME.to_csv(), {}),
    "two unnamed levels of index": (FRAME.set_axis([np.arange(30)] * 2).to_csv(), {}),
    "comment": ("# by a logger, version 2\n" + CLEAN, {}),
    "comment as wide as the table": ("# by a logger, version 2, in 2024\n" + CLEAN, {}),
    "many comments": ("# a, b\n" * 400 + CLEAN, {}),
    "names and values above": ("Station,Oslo\nHeight,94\nBy,hand\n\n" + CLEAN, {}),
    "padded names and values": ("Exported,2024-01-31,\nSource,Survey,\n" + CLEAN, {}),
    "a margin": (",,,\n," + CLEAN.replace("\n", "\n,")[:-1], {}),
    "a row of totals": (CLEAN + "Total,367.5,1305\n", {}),
    "totals in another language": (CLEAN + "Gesamt,367.5,1305\n", {}),
    "totals and a mean": (CLEAN + "TOTAL:,367.5,1305\nAverage,12.25,43.5\n", {}),
    "no last line end": (CLEAN.rstrip(), {}),
    "old Mac line ends": (CLEAN.replace("\n", "\r"), {}),
    "minus signs": (CLEAN.replace("-", "\N{MINUS SIGN}"), {}),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), {}),
}


@pytest.mark.parametrize(("content", "options"), FORMS.values(), ids=FORMS)
def test_reads_like_the_clean_file(read_text, content, options):
    found = read_text(content, **options)
    assert_array_equal(found.numbers, NUMBERS)
    assert found.texts == [CITIES]
    kinds = {name.lower(): kind for name, kind in found.kinds.items()}
    assert kinds == {"city": "category", "size": "number", "count": "number"}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\n".join(LINES), {}),
        (
            pd.DataFrame(NUMBERS).to_csv(index=False, header=False, sep=";", decimal=","),
            {"decimal": ","},
        ),
        (pd.DataFrame(NUMBERS).to_csv(), {}),
        ("7,8\n" + pd.DataFrame(NUMBERS).to_csv(index=False, header=False), {"header": True}),
    ],
)
def test_no_row_is_lost_or_gained_without_names(read_text, content, options):
    assert_array_equal(read_text(content, **options).numbers, NUMBERS)


FAULTS = {
    "decimal commas": (DECIMAL_COMMAS, "'size' holds numbers such as '-2,25'.* --decimal ','"),
    "decimal commas, no header": ("1,5;2,5\n3,5;4,5\n", "--decimal ','"),
    "decimal commas, one column": ("size\n1,5\n2,5\n3,5\n", "--delimiter ';' and --decimal ','"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
    "Windows-1252": (CLEAN.encode("cp1252"), "--encoding windows-1252"),
    "short row": (with_line(20, "Oslo,1"), "line 22 has 2 field"),
    "short first row": (with_line(0, "Oslo,1"), "line 2 has 2 field"),
    "long row": (with_line(20, "Oslo,1,2,3"), "line 22 has 4 field"),
    "short row under a title": ("Towns\n" + with_line(20, "Oslo,1"), "line 23 has 2 field"),
    "word": (with_line(20, '\n"Os\nlo",1,2\nOslo,1,few'), "line 25, column 'count' holds 'few'"),
    "infinity": (with_line(3, "Oslo,1e999,1"), "line 5, column 'size' holds '1e999'"),
    "currency": ("a,b\n$1.5,1\n$2,2\n", r"line 2, column 'a' holds '\$1.5'"),
    "underscore": (with_line(3, "Oslo,1_12,1"), "line 5, column 'size' holds '1_12'"),
    "other digits": (with_line(3, "Oslo,١٢,1"), "line 5, column 'size' holds"),
    "hexadecimal": (with_line(3, "Oslo,0x1F,1"), "line 5, column 'size' holds '0x1F'"),
    "units": (CLEAN.replace("\n", " kg\n"), "with a unit, such as '0 kg'.* --categorical"),
    "grouped digits": ('a,b\n"1,234.5",1\n"2,000",2\n', "1234.5, pass --decimal '.'"),
    "thousands": ("a;b\n1.756;1\n950;2\n", r"'1\.756'.* thousands.* --decimal ','.* --decimal '.'"),
    "round thousands": ("a;b\n45.000;1\n52.000;2\n", "may group thousands"),
    "repeated header": (CLEAN + CLEAN, "line 32, column 'size' repeats the header"),
    "a narrow table above": ("a,b\n1,2\n3,4\n\n" + CLEAN, "two tables.* --skip-lines 4"),
    "a wide table above": ("a,b,c,d\n1,2,3,4\n5,6,7,8\n" + CLEAN, "two tables.* --skip-lines 3"),
    "a table as wide below": (CLEAN + "\na,b,c\nx,1,2\n", "line 33.* starts a second table"),
    "a table below": (CLEAN + "\na,b\n1,2\n", "line 33 has 2 field.* second table"),
    "a quote that is never closed": (with_line(5, '"Oslo,1,2'), "line 7 .* quote.* --no-quotes"),
    "a quote in the last column": ("a,b\n" + "1,x\n" * 5 + '2,"y\n3,z\n', "line 7 .* quote"),
    "a quote in the header": ('"' + CLEAN, "line 1 .* quote"),
    "two opening quotes": (with_line(5, '"A,1,2\nB,3,4\n"C,5,6'), "line 7 .* to line 9"),
    "quotes that happen to pair": (with_line(5, '"A,1,2\nB,3,4\nC",5,6'), "line 7 .* to line 9"),
    "dates in either order": ("a,b\n01/02/2024,1\n03/04/2024,2\n", "--day-first or --month-first"),
    "dates in both orders": ("a,b\n13/02/2024,1\n03/14/2024,2\n", "written in two ways"),
    "no such date": ("a,b\n2024-02-28,1\n2024-02-29,1\n2024-02-30,2\n", "line 4.* not a date"),
    "lists of two lengths": ("a,b\n[1 2],1\n[3],2\n", "lists of 1 to 2 numbers"),
    "UTF-16 with no mark": (CLEAN.replace("ü", "u").encode("utf-16-le"), "--encoding utf-16"),
    "empty": ("", "no rows"),
    "only a header": (HEADER, "no rows"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_the_cause_is_named(read_text, content, message):
    with pytest.raises(ValueError, match=message):
        read_text(content)


@pytest.mark.parametrize(
    ("content", "options", "numbers"),
    [
        ("1.5,2\n3,4\n5,6\n", {}, [[1.5, 2], [3, 4], [5, 6]]),
        ("1,NA\n3,4\n5,6\n", {}, [[1, np.nan], [3, 4], [5, 6]]),
        ("# x,y\n1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("# made by hand\n1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("a;b\n1.756;1\n950;2\n", {"decimal": ","}, [[1756, 1], [950, 2]]),
        ("a;b\n1.756;1\n950;2\n", {"decimal": "."}, [[1.756, 1], [950, 2]]),
        ("a;b\n1.756;1\n0.950;2\n", {}, [[1.756, 1], [0.95, 2]]),
        ("a;b\n1.234.567,5;1\n2 000;2\n", {"decimal": ","}, [[1234567.5, 1], [2000, 2]]),
        ('a,b\n"1,234.5",1\n7,2\n', {"decimal": "."}, [[1234.5, 1], [7, 2]]),
        ("a,b\n?,1\n n/a ,\n3,NULL\n", {}, [[np.nan, 1], [np.nan, np.nan], [3, np.nan]]),
        ('a\n1\n\n""\n4\n\n', {}, [[1], [np.nan], [np.nan], [4]]),
        ("a,b\n1,2\n3,4\n\n" + CLEAN, {"skip_lines": 4}, NUMBERS),
        ("a,b\n02/01/1970,1\n", {"day_first": True}, [[86400, 1]]),
        ("a,b\n01/02/1970,1\n01/13/1970,1\n", {}, [[86400, 1], [12 * 86400, 1]]),
    ],
)
def test_every_row_is_read_with_its_right_value(read_text, content, options, numbers):
    assert_array_equal(read_text(content, **options).numbers, numbers)


def test_the_remedies_for_quotes_work(read_text):
    content = with_line(0, '"A,1,2\nB,3,4\nC",5,6')
    assert read_text(content, quotes=False).texts == [['"A', "B", 'C"', *CITIES]]
    assert read_text(content, quotes=True).texts == [["A,1,2\nB,3,4\nC", *CITIES]]


def test_a_cell_may_span_lines(read_text):
    assert read_text('n,note\n1,a\n2,"Hello\nthanks, Bo"\n').texts == [["a", "Hello\nthanks, Bo"]]


def test_text_alone_keeps_its_first_row_or_its_header(read_text):
    rows = "a,x\nb,y\na,y\nb,x\n"
    assert read_text(rows).texts == read_text("p,q\n" + rows).texts == [list("abab"), list("xyyx")]


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        (CLEAN + "Total,367.5,1305\n", "Left out line 32, which is labelled 'Total'"),
        (with_line(4, ",,"), "Skipped 1 row(s) in which every cell is empty"),
        ("Towns\n" + CLEAN, "1 line(s) above the table, from 'Towns'"),
        ("a;b\n1.756;0.5\n950;2\n", "may group thousands"),
        ("a,b\n1 kg,1\n2 kg,2\n", "since '1 kg' is not a plain number"),
        ("a,b\n1,1\nfew,2\nmany,3\n", "only 1 of its cells are numbers"),
        (with_line(2, "zürich,1,2"), "kept apart: 'Zürich', 'zürich'"),
        (with_line(2, "NA,1,2"), "'NA' counts as a category"),
        (with_line(2, "Subtotal,1,2"), "If such rows sum others"),
        (FRAME.assign(n=range(1, 31)).to_csv(index=False), "'n' could number the rows"),
        (FRAME.assign(n=np.arange(30) * 7 % 30).to_csv(index=False), "'n' could number the rows"),
        (FRAME.to_csv() + "Total,,9,9\n", "Left out line 32"),
    ],
)
def test_what_is_doubtful_is_remarked_on(read_text, content, remark):
    assert remark in " ".join(read_text(content).remarks)


def test_a_clean_file_gets_no_remark(read_text):
    assert read_text(FRAME[::-1].to_csv(index=False)).remarks == []


def test_a_category_named_total_is_data(read_text):
    assert read_text("brand,n\nTotal,1\nShell,5\nEsso,2\nTotal,3\n").numbers.shape == (4, 1)


def test_a_row_of_empty_cells_is_a_record_only_beside_other_gaps(read_text):
    assert len(read_text("a,b\n1,2\n,\n3,4\n", every_row=True).numbers) == 2
    assert len(read_text("a,b\n1,\n,\n3,4\n", every_row=True).numbers) == 3
    with pytest.raises(ValueError, match="line 6, column 'a' holds 'x'"):
        read_text("a,b\n1,\n,\n\n3,4\nx,5\n", every_row=True)


def test_unreadable_rows_are_skipped_and_counted_on_request_and_gaps_are_kept(read_text):
    gaps = "Oslo,?,1\n,1,1"
    found = read_text(with_line(9, f"{gaps}\nOslo,few,1\nOslo,inf,1"), skip_bad_rows=True)
    expected = read_text(with_line(9, gaps))
    assert len(found.numbers) == len(NUMBERS) + 2
    assert_array_equal(found.numbers, expected.numbers)
    assert (found.texts, found.n_skipped) == (expected.texts, 2)


def test_skipping_bad_rows_does_not_hide_decimal_commas(read_text):
    with pytest.raises(ValueError, match="--decimal"):
        read_text(DECIMAL_COMMAS + "Oslo;1;2\n", skip_bad_rows=True)


def test_years_are_a_header_only_above_other_numbers(read_text):
    assert len(read_text("2022,2023\n1.5,2\n3,4\n").numbers) == 2
    assert len(read_text("2022,2023\n1999,2004\n3,4\n").numbers) == 3
