import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

import orthogon

DIGITS = load_digits().data
X = (DIGITS + np.random.default_rng(0).uniform(0, 0.1, DIGITS.shape)).astype(np.float32)
IDS = np.random.default_rng(0).permutation(len(X))


def hits(column, path="hits.csv"):
    return pd.read_csv(path).pivot(index="query", columns="rank", values=column).to_numpy()


def write(name, ids=IDS):
    if name.endswith(".npz"):
        np.savez(name, vectors=X, doc=ids)
    elif name.endswith(".csv"):
        pd.DataFrame(X).add_prefix("x").assign(doc=ids, title="a b").to_csv(name, index=False)
    else:
        pd.DataFrame({"doc": ids, "year": IDS % 9, "title": "=a", "v": list(X)}).to_parquet(name)


@pytest.mark.parametrize("metric", ["cosine", "ip", "l2"])
def test_the_commands_give_what_python_gives(metric, command):
    np.save("x.npy", X)
    np.save("q.npy", Q := X[:30] + 1)
    printed = command("index", "x.npy", "--bits", 1.5, "--metric", metric)
    assert "1,797 vectors of 64 coordinates, in codes of 12 bytes" in printed
    index = orthogon.load("index.npz")
    for flags, rerank in ([], None), (["--rerank", "x.npy"], X):
        command("search", "index.npz", "q.npy", "-k", 4, *flags)
        scores, ids = index.search(Q, 4, rerank=rerank)
        assert_array_equal(hits("id"), ids)
        assert_allclose(hits("score"), scores, rtol=1e-6)


@pytest.mark.parametrize(("metric", "name"), [("cosine", "cosine"), ("l2", "euclidean")])
def test_the_recall_that_it_reports_is_that_of_the_index(metric, name, command):
    np.save("x.npy", X)
    printed = command("index", "x.npy", "--metric", metric)
    recall, margin = map(float, re.search(r"fit: (\S+) ± (\S+),", printed).groups())
    truth = NearestNeighbors(n_neighbors=10, metric=name).fit(X).kneighbors()[1]
    found = orthogon.load("index.npz").search(X, 11)[1]
    assert recall == pytest.approx(
        (truth[:, :, None] == found[:, None]).any(2).mean(), abs=2 * margin
    )
    assert 0.7 < recall < 0.95


@pytest.mark.parametrize("name", ["x.npz", "x.parquet", "x.csv"])
@pytest.mark.parametrize("offset", [0, 2**62])
def test_ids_are_kept_and_reranking_finds_their_rows(name, offset, command):
    write(name, IDS + offset)
    command("index", name, "--id", "doc", "--bits", 1, "--metric", "l2")
    command("search", "index.npz", name, "-k", 2, "--rerank", name)
    assert_array_equal(hits("id")[:, 0], IDS + offset)
    assert_array_equal(hits("score")[:, 0], 0)


def test_a_sorted_file_is_sampled_throughout(command):
    rows = np.random.default_rng(0).standard_normal((30_000, 32))
    rows[:15_000, 4:] = rows[15_000:, :-4] = 0
    np.save("x.npy", rows)
    assert float(re.search(r"fit: ([\d.]+)", command("index", "x.npy", "--metric", "l2"))[1]) > 0.6


def test_one_query_a_kept_column_and_a_large_k(command):
    np.save("x.npy", X[:5])
    np.save("q.npy", X[3])
    assert "too few rows" in command("index", "x.npy", "--bits", 8)
    assert "5 neighbours for each of 1 " in command("search", "index.npz", "q.npy", "-k", 10**9)
    assert hits("id")[0, 0] == 3
    write("q.parquet")
    command("search", "index.npz", "q.parquet", "--keep", "title")
    assert set(pd.read_csv("hits.csv").title) == {"'=a"}


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "a missing value"), (0, "a vector of zeros")]
)
def test_a_bad_row_is_named_or_skipped(value, cause, command, tmp_path):
    rows = X.copy()
    rows[1500] = value
    np.save("x.npy", rows)
    assert f"row 1500 has {cause}" in command("index", "x.npy", fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]
    assert "Skipped 1 row" in command("index", "x.npy", "--skip-bad-rows", "--bits", 4)
    assert orthogon.load("index.npz").search(X[1501:1502], 1)[1] == 1501


def test_mistakes_are_explained_and_leave_no_output(command, tmp_path):
    write("x.parquet")
    write("twice.parquet", IDS // 2)
    write("other.parquet", IDS + 5000)
    np.save("narrow.npy", X[:, 1:])
    np.save("empty.npy", X[:0])
    pd.DataFrame({"a": list(X), "b": list(X)}).to_parquet("two.parquet")
    orthogon.save(orthogon.Kac(4), "kac.npz")
    command("index", "x.parquet", "--id", "doc", "-o", "good.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:-999])
    before = set(tmp_path.iterdir())
    for line, message in {
        "index twice.parquet --id doc": "is given twice",
        "index x.parquet --id title": "The id '=a' is given twice",
        "index other.parquet --id title --append -o good.npz": "has the id '=a'",
        "index x.parquet --append -o good.npz": "is already in the index",
        "index other.parquet --append -o good.npz --bits 4": "made with --bits 2",
        "index x.parquet --append -o none.npz": "none.npz",
        "search good.npz x.parquet --probes some": "--probes must be",
        "index x.parquet --id name": "no column 'name'",
        "index x.parquet --bits 9": "from 0.25 to 8",
        "index two.parquet": "all but one to --exclude",
        "index empty.npy": "no rows",
        "index x.parquet -o x.parquet": "would overwrite",
        "search good.npz narrow.npy": "63 coordinates, but the index has 64",
        "search good.npz x.parquet -k 0": "-k",
        "search good.npz x.parquet -o hits.npy": "must end in .csv",
        "search good.npz x.parquet --rerank other.parquet": "no vector for the id",
        "search good.npz x.parquet --rerank narrow.npy": "no column 'doc'",
        "search cut.npz x.parquet": "is damaged",
        "search kac.npz x.parquet": "holds a Kac",
    }.items():
        assert message in command(*line.split(), fails=True)
    assert set(tmp_path.iterdir()) == before


def test_columns_of_numbers_are_matched_by_name(command):
    frame = pd.DataFrame(X[:200, 2:6], columns=["a", "b", 2022, 2023])
    frame.to_csv("x.csv", index=False)
    frame.iloc[:, ::-1].assign(extra=0.5).to_csv("swapped.csv", index=False)
    frame.to_csv("bare.csv", index=False, header=False)
    frame.rename(columns={"a": "z"}).to_csv("other.csv", index=False)
    command("index", "x.csv", "--metric", "l2", "--bits", 8)
    for queries in ("swapped.csv", "bare.csv"):
        command("search", "index.npz", queries, "-k", 1, "--rerank", "swapped.csv")
        assert_array_equal(hits("id")[:, 0], np.arange(200))
        assert not hits("score").any()
    assert "other.csv has no column 'a'" in command("search", "index.npz", "other.csv", fails=True)
    index = orthogon.load("index.npz")
    assert_array_equal(index.search(frame.iloc[:, ::-1]), index.search(frame.to_numpy()))


@pytest.mark.parametrize("name", ["x.npz", "x.parquet", "x.csv"])
@pytest.mark.parametrize("form", ["doc-{}", "{:05}"])
def test_string_ids_are_kept_and_reranking_finds_their_rows(name, form, command):
    ids = np.array([form.format(own) for own in IDS])
    write(name, ids)
    assert "with string ids" in command("index", name, "--id", "doc", "--bits", 1, "--metric", "l2")
    command("search", "index.npz", name, "-k", 1, "--rerank", name, "-o", "hits.parquet")
    assert pd.read_parquet("hits.parquet").id.tolist() == ids.tolist()


def test_one_late_string_makes_all_ids_strings_and_a_blank_is_named(command):
    write("x.csv", [*map(str, range(len(X) - 1)), "last"])
    command("index", "x.csv", "--id", "doc")
    assert {"0", "last"} <= set(orthogon.load("index.npz").ids)
    write("x.csv", ["", *map(str, range(len(X) - 1))])
    assert "has no id" in command("index", "x.csv", "--id", "doc", fails=True)


def test_appending_reads_the_file_as_the_first_was_read(command, tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").assign(doc=[f"d{own}" for own in IDS], year=IDS % 9)
    frame[:100].to_csv("first.csv", index=False)
    frame[100:].iloc[:, ::-1].to_csv("second.csv", index=False)
    printed = command("index", "first.csv", "--id", "doc", "--exclude", "year", "--bits", 4)
    assert "100 vector(s) are kept exactly" in printed
    assert "Added 1,697 vectors" in command("index", "second.csv", "--append")
    assert orthogon.load("index.npz").search(X, 1)[1][:, 0].tolist() == frame.doc.tolist()
    assert len(list(tmp_path.iterdir())) == 3


def test_probes_reach_the_search(command):
    rng = np.random.default_rng(0)
    np.save("x.npy", rng.standard_normal((34_000, 8), np.float32))
    np.save("q.npy", Q := rng.standard_normal((50, 8), np.float32))
    assert "lists by default" in command("index", "x.npy", "--bits", 8)
    index = orthogon.load("index.npz")
    for n_probes in 1, "all":
        command("search", "index.npz", "q.npy", "--probes", n_probes)
        assert_array_equal(hits("id"), index.search(Q, n_probes=n_probes)[1])


def test_originals_in_the_wrong_rows_are_refused(command):
    np.save("x.npy", X)
    np.save("shifted.npy", np.roll(X, 1, axis=0))
    command("index", "x.npy")
    line = "search index.npz x.npy --rerank shifted.npy"
    assert "is not the one added" in command(*line.split(), fails=True)
