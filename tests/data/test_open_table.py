"""A file in Python gives what it gives to the commands."""

import pickle
import sys
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import orthogon as og
from orthogon.data import _examples, _table

pytestmark = pytest.mark.any_isa

RNG = np.random.default_rng(0)
N = 400
RIDES = pd.DataFrame(
    {
        "ride_id": RNG.permutation(N) + 1000,
        "km": np.where(RNG.random(N) < 0.1, np.nan, RNG.gamma(2, 3, N).round(2)),
        "city": RNG.choice(["Oslo", "São Paulo", "a; b", None], N),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, N), "D"),
        "zone": RNG.choice([10, 20, 30], N),
        "driver": RNG.choice(list("abc"), N),
        "w": RNG.integers(0, 4, N),
    }
)
RIDES["price"] = (3 + 2 * RIDES.km.fillna(5) + RIDES.zone / 10 + RNG.normal(size=N)).round(2)
RIDES["band"] = np.where(RIDES.price > 15, "07", "high")
INPUTS = ["km", "city", "zone"]

OPTIONS = {"decimal": ",", "encoding": "windows-1252", "skip_bad_rows": True}
OPTIONS |= {"categorical": "zone", "exclude": ["driver"]}
FLAGS = "--decimal , --encoding windows-1252 --skip-bad-rows --categorical zone --exclude driver"


@pytest.fixture
def messy(tmp_path, monkeypatch):
    """With a title, decimal commas, a blank row, a typing error and a row of totals."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_table, "BATCH_CELLS", 16 * 70)
    lines = RIDES.to_csv(sep=";", decimal=",", index=False, date_format="%d/%m/%Y").splitlines()
    lines.insert(50, ";" * 8)
    lines.insert(90, "7;few;Oslo;13/01/2024;10;a;1;9,5;high")
    lines = ["Rides in 2024", "", *lines, f"Total;;;;;;;{RIDES.price.sum():.0f};"]
    Path("rides.csv").write_text("\r\n".join(lines), encoding="windows-1252")
    return og.open_table("rides.csv", **OPTIONS)


def arrays_in(path):
    with np.load(path) as archive:
        return {name: archive[name] for name in archive if name != "manifest"}


def assert_same_arrays(path, other):
    np.testing.assert_equal(arrays_in(path), arrays_in(other))


@pytest.mark.parametrize("sample_rows", [1000, 150])
@pytest.mark.parametrize(("kind", "target"), [("Regressor", "price"), ("Classifier", "band")])
def test_python_and_the_command_give_one_model(
    kind, target, sample_rows, messy, command, monkeypatch
):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", sample_rows)
    command("train", "rides.csv", "--target", target, "--weight", "w", "--seed", 3, *FLAGS.split())
    with pytest.warns(UserWarning, match="rides.csv|Skipped 1 row") as caught:
        model = getattr(og, f"Table{kind}")(random_state=3).fit(messy, target, "w")
    assert {warning.filename for warning in caught} == {__file__}
    for found in (
        "above the table",
        "every cell is empty",
        "'Total'",
        "'ride_id'",
        "Skipped 1 row",
    ):
        assert any(found in str(warning.message) for warning in caught), found
    og.save(model, "python.npz")
    assert_same_arrays("python.npz", "model.npz")
    loaded = og.load("model.npz")
    assert (repr(loaded), loaded.validation_score_) == (repr(model), model.validation_score_)
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_)

    RIDES.to_parquet("new.parquet")
    command("predict", "python.npz", "new.parquet", "-o", "out.parquet")
    new = og.open_table("new.parquet")
    assert_array_equal(pd.read_parquet("out.parquet")[target], model.predict(new))
    assert_array_equal(model.predict(new), model.predict(RIDES))
    assert model.score(new, target, "w") == model.score(RIDES, RIDES[target], RIDES.w) > 0.9


@pytest.fixture(scope="module")
def model():
    return og.TableRegressor(random_state=0).fit(RIDES[INPUTS], RIDES.price, RIDES.w)


FORMS = {
    "pandas": lambda frame, _: frame,
    "index": lambda frame, _: frame.set_index("price"),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "dict": lambda frame, _: frame.to_dict("list"),
    "records": lambda frame, _: frame.to_dict("records"),
    "dask": lambda frame, _: dask.dataframe.from_pandas(frame, npartitions=3),
    "file": lambda frame, path: frame.to_parquet(path) or og.open_table(path),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_target_and_the_weight_may_be_names(form, model, tmp_path):
    X = FORMS[form](RIDES[["price", *INPUTS, "w"]], tmp_path / "t.parquet")
    named = og.TableRegressor(random_state=0).fit(X, "Price", "w")
    assert named.feature_names_in_.tolist() == INPUTS
    assert_array_equal(named.predict(RIDES), model.predict(RIDES))
    assert named.score(X, "price") == pytest.approx(model.score(RIDES, RIDES.price))
    with pytest.raises(ValueError, match="has no column 'cost'"):
        named.fit(X, "cost")


def test_a_file_takes_targets_from_outside(model, tmp_path):
    RIDES[INPUTS].to_parquet(tmp_path / "t.parquet")
    table = pickle.loads(pickle.dumps(og.open_table(tmp_path / "t.parquet")))
    fitted = og.TableRegressor(random_state=0).fit(table, RIDES.price, RIDES.w)
    assert_array_equal(fitted.predict_interval(table), model.predict_interval(RIDES))
    with pytest.raises(ValueError, match="a row for each of 400"):
        fitted.fit(table, RIDES.price[1:])


def test_a_record_may_omit_a_null_but_not_misspell_a_key(model):
    expected = model.predict({"km": [None, 3.0], "city": ["Oslo", None], "zone": [10, 20]})
    records = [{"city": "Oslo", "zone": 10}, {"zone": 20, "km": "3.0"}]
    assert_array_equal(model.predict(records), expected)
    assert_allclose([model.predict([record])[0] for record in records], expected, rtol=1e-6)
    with pytest.raises(ValueError, match="has no column 'km'"):
        model.predict([{"kms": 3.0, "city": "Oslo", "zone": 10}])


@pytest.mark.filterwarnings("ignore:rides.csv")
def test_predict_skips_no_row(model, messy):
    with pytest.raises(ValueError, match=r"line 93, column 'km' holds 'few'.* Correct it\.$"):
        model.predict(messy)


def test_advice_is_in_the_terms_of_python(messy):
    def fit(target="price", **options):
        og.TableRegressor().fit(og.open_table("rides.csv", **options), target)

    with pytest.raises(ValueError, match="as in encoding='windows-1252'"):
        fit()
    with pytest.raises(ValueError, match="pass decimal=','"):
        fit(encoding="windows-1252")
    with pytest.raises(ValueError, match="use TableClassifier"), pytest.warns(match="rides.csv"):
        fit("band", **OPTIONS)
    with pytest.raises(TypeError, match=r"no option 'sep'\. It has .*delimiter"):
        fit(sep=";")
    with pytest.raises(ValueError, match=r"Use open_table\(path\)"):
        og.TableRegressor().fit("rides.csv", "price")
    with pytest.raises(FileNotFoundError, match=r"no file other\.csv"):
        og.open_table("other.csv")


def test_a_missing_reader_names_its_extra(messy, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(
        ModuleNotFoundError, match=r'needs pyarrow: pip install "orthogon\[files\]"'
    ):
        og.open_table("rides.csv")


def test_json_lines_and_arrays_need_no_extra(run_python):
    code = """
import sys
sys.modules.update(dict.fromkeys(["pyarrow", "openpyxl", "pandas", "typer"]))
import numpy as np, orthogon as og
np.savez("t.npz", X=np.sin(np.arange(60.0))[:, None], y=np.arange(60) / 7)
open("t.jsonl", "w").write('{"0": 0.5}\\n{"0": null}\\n')
model = og.TableRegressor(random_state=0).fit(og.open_table("t.npz"), "y")
print(len(model.predict(og.open_table("t.jsonl"))))
"""
    assert run_python(code).split() == ["2"]


def test_the_drift_test_of_files_is_that_of_their_frames(tmp_path):
    old = RIDES[INPUTS][:200]
    new = RIDES[INPUTS][200:].assign(km=lambda frame: 2 * frame.km)
    old.assign(note="x").to_csv(tmp_path / "a.csv", index=False)
    new.to_parquet(tmp_path / "b.parquet", index=False)
    files = og.open_table(tmp_path / "a.csv", exclude="note"), og.open_table(tmp_path / "b.parquet")
    found = og.drift_test(*files, random_state=0)
    assert vars(found) == vars(og.drift_test(old, new, random_state=0))
    assert next(iter(found.columns)) == "km"


def test_python_and_the_commands_give_one_index_and_its_hits(command):
    V = np.random.default_rng(1).normal(size=(600, 24)).astype(np.float32)
    pd.DataFrame({"key": 5 + 3 * np.arange(600), "v": list(V)}).to_parquet("v.parquet")
    np.save("q.npy", V[:20])
    command("index", "v.parquet", "--id", "key")
    command("search", "index.npz", "q.npy", "--rerank", "v.parquet", "-o", "hits.parquet")
    index = og.VectorIndex()
    index.add(vectors := og.open_table("v.parquet"), ids="key")
    og.save(index, "python.npz")
    assert_same_arrays("python.npz", "index.npz")
    hits = pd.read_parquet("hits.parquet")
    for Q in (V[:20], og.open_table("q.npy")):
        scores, ids = index.search(Q, rerank=vectors)
        assert_array_equal(ids.ravel(), hits.id)
        assert_array_equal(scores.ravel(), hits.score)
    assert index.search(V[:1], 3, allowed=[8], rerank=vectors)[1].tolist() == [[8, -1, -1]]
    with pytest.raises(ValueError, match="id 5 is already in the index"):
        index.add(vectors, ids="key")
    index.add(og.open_table("q.npy"))
    index.add(og.open_table("q.npy"), ids=-2 - np.arange(20))
    assert len(index) == 640
    assert set(index.search(V[:1], 3)[1][0]) == {5, 1803, -2}


@pytest.mark.parametrize("form", ["pandas", "polars", "dask"])
def test_the_ids_of_a_frame_may_be_a_name(form):
    frame = pd.DataFrame(np.random.default_rng(2).normal(size=(90, 4)), columns=list("abcd"))
    named, given = og.VectorIndex(), og.VectorIndex()
    named.add(FORMS[form](frame.assign(key=2 * frame.index), None), ids="key")
    given.add(frame, ids=2 * frame.index)
    assert_array_equal(named.search(frame)[1], given.search(frame)[1])


def test_a_frame_reranks_by_its_column_of_ids_and_a_file_without_them_is_refused(tmp_path):
    rng = np.random.default_rng(3)
    V = pd.DataFrame(rng.normal(size=(200, 24))).add_prefix("x")
    ids = rng.permutation(200)
    index = og.VectorIndex()
    index.add(V.assign(key=ids), ids="key")
    assert_array_equal(index.search(V, 1, rerank=V.assign(key=ids))[1][:, 0], ids)
    V.to_parquet(tmp_path / "v.parquet")
    index = og.VectorIndex()
    index.add(file := og.open_table(tmp_path / "v.parquet"), ids=ids)
    with pytest.raises(ValueError, match="is not the one added"):
        index.search(V, rerank=file)
    with pytest.raises(TypeError, match="Only a frame or a file"):
        index.add(dict(V.assign(key=ids)), ids="key")


def test_an_empty_row_of_queries_or_targets_is_named(model, tmp_path):
    frame = RIDES[[*INPUTS, "price"]].copy()
    frame.loc[10] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match="line 12 has nothing in 'price'"):
        model.score(og.open_table(tmp_path / "t.csv"), "price")
    (tmp_path / "q.csv").write_text("a,b\n1,2\n,\n3,\n")
    index = og.VectorIndex()
    index.add(np.eye(2))
    with pytest.raises(ValueError, match=r"line 3 has a missing value\. Correct it\.$"):
        index.search(og.open_table(tmp_path / "q.csv", skip_bad_rows=True))


@pytest.mark.parametrize("option", [{"skip_bad_rows": "False"}, {"header": 1}, {"delimiter": 1}])
def test_an_option_of_the_wrong_type_is_refused(option, messy):
    with pytest.raises(TypeError, match=f"`{next(iter(option))}` must be a"):
        og.open_table("rides.csv", **option)


@pytest.mark.parametrize("labels", [np.array(["nö", "日本"], object), np.array([1, 2], ">i4")])
def test_labels_of_any_dtype_are_written_as_they_are(labels, command):
    X = RIDES[["km", "zone"]]
    model = og.TableClassifier(random_state=0).fit(X, X.zone > 10)
    model.classes_ = labels
    og.save(model, "model.npz")
    X.to_csv("t.csv", index=False)
    expected = labels[(X.zone > 10).astype(int)].tolist()
    for name, read in {"p.npy": np.load, "p.csv": lambda p: pd.read_csv(p).prediction}.items():
        command("predict", "model.npz", "t.csv", "-o", name)
        assert read(name).tolist() == expected
