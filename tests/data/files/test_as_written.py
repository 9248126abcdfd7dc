"""Files as spreadsheets, Spark and pandas write them."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from matplotlib import font_manager
from numpy.testing import assert_array_equal

import orthogon
from orthogon.data import _options

pytestmark = pytest.mark.any_isa

FRAME = pd.DataFrame({"site": np.repeat(list("ABC"), 10), "x": np.arange(30) % 7 + 0.5})


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seconds(*dates):
    return (np.array(dates, "M8[s]") - np.datetime64(0, "s")).astype(float).tolist()


def assert_is_frame(found):
    assert found.texts == [FRAME.site.tolist()]
    assert found.numbers[:, 0].tolist() == FRAME.x.tolist()


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return Path("t.xlsx")


def rewritten(path, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(pattern, data) for data in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, re.sub(pattern, replacement, data))
    return path


def test_every_row_of_a_merged_range_has_its_value(read):
    rows = [["Survey"], [], FRAME.columns, [], *FRAME.to_numpy()]
    merged = "A1:B2", "A3:A4", "B3:B4", "A5:A14", "A15:A24", "A25:A1000"
    assert_is_frame(read(workbook(rows, *merged)))


def test_formulas_that_were_never_calculated_are_refused(read):
    rows = [["site", "x", "twice"], *([*row, "=B2*2"] for row in FRAME.to_numpy())]
    path = workbook(rows)
    message = "cell C2 has a formula that was never calculated. Open the workbook"
    with pytest.raises(ValueError, match=message):
        read(path)
    assert_is_frame(read(path, exclude=["twice"]))
    with pytest.raises(ValueError, match=message):
        read(rewritten(path, rb"</f><v ?/>|</f><v></v>", b"</f><v>0</v>"))  # as XlsxWriter has it
    assert read(rewritten(path, rb' fullCalcOnLoad="1"', b"")).numbers[:, 1].tolist() == [0] * 30
    assert_is_frame(read(workbook([FRAME.columns, *FRAME.to_numpy(), ["Total", "=SUM(B2:B31)"]])))


def test_escapes_in_a_sheet_are_decoded(read):
    path = workbook([["note", "x"], ["one_x000D_\ntwo", 1], ["a_x0009_b_x0020_c", 2]])
    assert read(path).texts == [["one\ntwo", "a\tb_x0020_c"]]


def test_a_strict_workbook_is_named_as_such(read):
    path = workbook([FRAME.columns, *FRAME.to_numpy()])
    usual = rb"schemas.openxmlformats.org/spreadsheetml/2006"
    with pytest.raises(ValueError, match="Strict Open XML"):
        read(rewritten(path, usual, b"purl.oclc.org/ooxml/spreadsheetml"))


def test_int96_dates_reach_the_year_9999(read):
    dates = "1500-01-01", "2024-02-29T10:30", "9999-12-31"
    table = pa.table({"end": np.array(dates, "M8[us]")})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(Path("t.parquet")).numbers[:, 0].tolist() == seconds(*dates)


def test_a_flipped_bit_fails_its_checksum(read):
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"x": [1.0, 3.0, 5.0]}), "t.parquet", write_page_checksum=True, **plain)
    path = Path("t.parquet")
    path.write_bytes(
        path.read_bytes().replace(np.float64(3).tobytes(), np.float64(196608).tobytes())
    )
    with pytest.raises(ValueError, match="checksum"):
        read(path)


@pytest.mark.parametrize("frequency", ["M", "Q", "W", "D", "h"])
def test_a_period_is_its_first_moment_in_every_form(read, frequency):
    periods = pd.period_range("2023-11-01", periods=5, freq=frequency).insert(2, pd.NaT)
    frame = pd.DataFrame({"when": periods, "x": 1.5})
    frame.to_parquet("t.parquet")
    frame.to_feather("t.feather")
    frame.to_csv("t.csv", index=False)
    expected = (periods.start_time - pd.Timestamp(0)).total_seconds()
    for name in ("t.parquet", "t.feather", "t.csv"):
        assert_array_equal(read(Path(name)).numbers[:, 0], expected)


def test_a_period_is_known_before_pandas_has_met_one(run_python):
    pd.DataFrame({"when": pd.period_range("1970-02", periods=2, freq="M")}).to_parquet("t.parquet")
    code = f"""
import orthogon
from orthogon.data._choice import choose_columns
with orthogon.open_table({str(Path("t.parquet").resolve())!r}).open() as table:
    print(next(choose_columns(table).loader().batches()).numbers[0, 0])
"""
    assert float(run_python(code)) == 31 * 86400


def test_seasons_are_no_months(read):
    Path("t.csv").write_text("season,x\n" + "".join(f"20{n:02}-{n + 1:02},1\n" for n in range(15)))
    assert read(Path("t.csv")).kinds["season"] == "category"


def test_an_interval_is_its_seconds(read):
    cells = [np.array(own, "<u4").tobytes() for own in ([0, 1, 1500], [12, 0, 0])]
    table = pa.table({"wait": pa.array([*cells, None], pa.binary(12))})
    pq.write_table(table, "t.parquet", store_schema=False)
    # Arrow cannot write the type, so the footer gains it: field 6 of the column, with the value 21.
    data = Path("t.parquet").read_bytes()
    size = int.from_bytes(data[-8:-4], "little") + 2
    data = data[:-8].replace(b"\x18\x04wait\x00", b"\x18\x04wait\x25\x2a\x00", 1)
    Path("t.parquet").write_bytes(data + size.to_bytes(4, "little") + b"PAR1")
    spans = pa.array([(0, 1, 1_500_000_000), (12, 0, 0), None], pa.month_day_nano_interval())
    with pa.ipc.new_file("t.feather", pa.schema({"wait": spans.type})) as file:
        file.write(pa.table({"wait": spans}))
    for name in ("t.parquet", "t.feather"):
        assert_array_equal(read(Path(name)).numbers[:, 0], [86401.5, 31_556_952, np.nan])


def test_categories_of_numbers_are_categories_in_both_formats(read):
    frame = pd.DataFrame({"zone": pd.Categorical([3, 1, None, 3])})
    frame.to_parquet("t.parquet")
    frame.to_feather("t.feather")
    assert read(Path("t.parquet")).texts == read(Path("t.feather")).texts == [["3", "1", "", "3"]]


def test_durations_are_their_seconds_as_the_recipe_for_json_writes_them(read):
    waits = [90, 0.25, -60, 2 * 86400 + 5, np.nan]
    frame = pd.DataFrame({"wait": pd.to_timedelta(waits, "s"), "x": 1})
    Path("t.json").write_text("[1]")
    with pytest.raises(ValueError, match="lines=True, date_format='iso'"):
        read(Path("t.json"))
    frame.to_json("t.json", orient="records", lines=True, date_format="iso")
    frame.to_csv("t.csv", index=False)
    Path("u.csv").write_text('w,x\nPT90S,1\nPT0.25S,1\n-PT1M,1\n"2 days, 0:00:05",1\n,1\n')
    for name in ("t.json", "t.csv", "u.csv"):
        assert_array_equal(read(Path(name)).numbers[:, 0], waits)


@pytest.mark.parametrize("units", ["-,-", ",$", ",kg", "(name),[m/s]", "----,---"])
def test_a_row_of_units_is_no_record(read, units):
    Path("t.csv").write_text(FRAME.to_csv(index=False).replace("\n", f"\n{units}\n", 1))
    assert_is_frame(found := read(Path("t.csv")))
    assert "line 2, which holds units" in found.remarks[0]
    assert_is_frame(read(workbook([FRAME.columns, units.split(","), *FRAME.to_numpy()])))


@pytest.mark.parametrize("first", ["A,-", "D,-", ",NA"])
def test_a_first_record_with_gaps_stays(read, first):
    Path("t.csv").write_text(FRAME.to_csv(index=False).replace("\n", f"\n{first}\n", 1))
    assert len(read(Path("t.csv")).numbers) == 31


def test_vectors_that_were_cut_short_are_refused(command):
    vectors = np.random.default_rng(0).normal(size=(30, 1536))
    for cells in (list(vectors), [f"tensor({own[:4].tolist()})" for own in vectors]):
        FRAME.assign(y=2 * FRAME.x, embedding=cells).to_csv("t.csv", index=False)
        assert re.search(
            "'embedding' holds vectors.*cut short", command("index", "t.csv", fails=True)
        )


def test_a_folder_of_parts_is_one_table(read, command):
    Path("parts/_temporary").mkdir(parents=True)
    for number in range(15):
        FRAME[2 * number : 2 * number + 2].iloc[:, :: (-1) ** number].to_parquet(
            f"parts/part.{number}.parquet"
        )
    for name in ("_SUCCESS", ".part.0.parquet.crc", "_temporary/part.0.parquet", "README"):
        Path("parts", name).write_text("no table")
    assert_is_frame(read(Path("parts")))
    model = orthogon.TableRegressor(random_state=0)
    predictions = model.fit(FRAME, "x").predict(FRAME)
    assert_array_equal(model.fit(orthogon.open_table("parts"), "x").predict(FRAME), predictions)
    assert "become a part" in command("features", "parts", "-o", "parts/new.parquet", fails=True)
    FRAME[:2].assign(x=[1, np.inf]).to_parquet("parts/part.15.parquet")
    with pytest.raises(ValueError, match=r"row 2 of part\.15\.parquet"):
        read(Path("parts"))
    FRAME[["x"]].to_parquet("parts/part.15.parquet")
    with pytest.raises(ValueError, match="differ in the columns 'site'"):
        read(Path("parts"))
    Path("parts/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        read(Path("parts"))


def test_the_names_of_subfolders_are_cells(read):
    frame = FRAME.assign(site=FRAME.site.map({"A": "a/b c", "B": "b", "C": None}), year=2024)
    layout = {"partitioning": ["year", "site"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(pa.table(frame), "parts", format="parquet", **layout)
    found = read(Path("parts"))
    assert found.texts == [[""] * 10 + ["a/b c"] * 10 + ["b"] * 10]
    assert_array_equal(found.numbers, np.column_stack([np.roll(FRAME.x, 10), frame.year]))


def test_an_arrow_stream_is_read(read):
    table = pa.table(FRAME)
    with pa.ipc.new_stream("t.arrow", table.schema) as stream:
        stream.write_table(table, 7)
    assert_is_frame(read(Path("t.arrow")))


@pytest.mark.parametrize(("suffix", "codec"), _options.CODECS.items())
def test_compressed_text_is_read_up_to_the_limit(read, suffix, codec, monkeypatch):
    def packed(name, text):
        with pa.CompressedOutputStream(f"{name}{suffix}", codec) as file:
            file.write(text.encode())
        return Path(f"{name}{suffix}")

    assert_is_frame(read(packed("t.jsonl", FRAME.to_json(orient="records", lines=True))))
    assert_is_frame(read(path := packed("t.csv", FRAME.to_csv(index=False))))
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match=f"Cannot read .* as {codec}"):
        read(path)
    monkeypatch.setattr(_options, "_FREELY_UNPACKED", 10**5)
    with pytest.raises(ValueError, match="past the limit of 100 times"):
        read(packed("t.csv", "a,b\n" + "1,2\n" * 10**6))


@pytest.mark.parametrize(
    "columns", [["note", "team"], ["team", "note"], ["n", "note", "team"], ["note", "n"], ["note"]]
)
def test_quoted_text_may_have_line_breaks(read, columns):
    notes = ["Hi Ann,\nit broke", "Hello, team\nthanks", "Dear Bo,\n\nwell, no\nRegards, Al", "ok"]
    frame = pd.DataFrame({"n": 1.5, "note": notes * 3, "team": ["sales", "help"] * 6})
    frame[columns].to_csv("t.csv", index=False)
    assert notes * 3 in read(Path("t.csv")).texts


def test_quotes_that_pair_by_chance_among_labels_are_still_refused(read):
    Path("t.csv").write_text('item,team\nnail,sales\nbolt,help\n"big pipe,sales\nrod 3",help\n')
    with pytest.raises(ValueError, match="would swallow"):
        read(Path("t.csv"))


def test_messages_name_the_cause(command):
    pd.DataFrame({"id": [f"k{n}" for n in range(30)], "y": FRAME.x}).to_parquet("t.parquet")
    assert "delimiter" not in command("train", "t.parquet", "--target", "y", fails=True)
    FRAME.assign(y=np.sin(FRAME.x), name=[f"k{n}" for n in range(30)]).to_csv("t.csv", index=False)
    command("index", "t.csv", "--id", "name")
    assert "k29" in orthogon.load("index.npz")
    assert "saved model or index" in command("test", "index.npz", "t.csv", fails=True)


def test_a_picture_finds_a_font_or_says_once_that_none_has_the_glyphs(command, monkeypatch):
    # Of matplotlib's own fonts, only STIX has the first name's letter.
    FRAME.assign(**{"\U0001d4b3\x1b[2J": np.sin(FRAME.x)}).to_csv("t.csv", index=False)
    said = command("train", "t.csv", "--target", "x")
    assert "font" not in said
    assert "\x1b" not in said
    FRAME.assign(**{"\u4fa1\u683c\U00016b00": np.sin(FRAME.x)}).to_csv("t.csv", index=False)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    own = [f for f in font_manager.fontManager.ttflist if "mpl-data" in f.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    assert command("train", "t.csv", "--target", "x").count("No installed font") == 1


def test_a_no_break_space_is_a_space():
    towns = ["San Jos\u00e9", "Oslo"] * 15
    model = orthogon.TableClassifier(random_state=0).fit({"town": towns}, towns)
    rows = {"town": ["San Jos\u00e9", "San\u00a0Jos\u00e9"]}
    assert_array_equal(*model.predict_proba(rows))


def test_dates_that_lost_their_format_are_remarked_on(read):
    FRAME.assign(date=45_000 + np.arange(30) % 9).to_csv("t.csv", index=False)
    assert "format them as dates" in read(Path("t.csv")).remarks[0]
