"""Tables in NumPy's files."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

NUMBERS = np.array([[i - 2.25, 3 * i] for i in range(30)])
CITIES = ["Zürich", "#1", "L'Aquila"] * 10
CLEAN = "a,b\n1,2\n"


@pytest.mark.parametrize(
    "array", [NUMBERS, np.asfortranarray(NUMBERS), NUMBERS.astype(">f4"), NUMBERS.reshape(30, 1, 2)]
)
def test_arrays(tmp_path, read, array):
    np.save(tmp_path / "t.npy", array)
    np.savez_compressed(
        tmp_path / "t.npz", names=np.array(CITIES, object), small=array[:3], x=array
    )
    assert_array_equal(read(tmp_path / "t.npy").numbers, NUMBERS)
    assert_array_equal(read(tmp_path / "t.npz").numbers, NUMBERS)
    assert_array_equal(read(tmp_path / "t.npz", key="small").numbers, NUMBERS[:3])


def cut_short(path):
    np.save(path, NUMBERS)
    path.write_bytes(path.read_bytes()[:-8])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.npy", lambda p: np.save(p, np.where(NUMBERS == 60, np.inf, 0)), "row 20, column '1'"),
        ("t.npy", lambda p: np.save(p, NUMBERS * 1j), "dtype complex128"),
        ("t.npy", lambda p: np.save(p, np.array([{}])), "dtype object"),
        ("t.npy", lambda p: p.write_text(CLEAN), "not an array saved by NumPy"),
        ("t.npy", cut_short, "cut short"),
        ("t.npz", lambda p: p.write_text(CLEAN), r"not a sound \.npz"),
        ("t.npz", lambda p: np.savez(p, words=CITIES), "no array of numbers. It has 'words'"),
        ("t.npz", lambda p: scipy.sparse.save_npz(p, scipy.sparse.eye_array(3)), "sparse matrix"),
        ("t.parquet", lambda p: p.write_text(CLEAN), "Cannot read"),
        ("t.feather", lambda p: p.write_text(CLEAN), "as Feather"),
        ("t.jsonl", lambda p: p.write_text('{"a": 1}\n{"a": x}'), "line 2 is not one JSON object"),
        (
            "t.json",
            lambda p: p.write_text('[{"a": 1}]'),
            "line 1 is not one JSON object .it is a list",
        ),
        ("t.xlsx", lambda p: p.write_bytes(b"PK"), "as a workbook"),
        ("t.xls", lambda p: p.write_bytes(b"PK"), "as .csv, .xlsx or .parquet first"),
        *[
            (f"t.csv.{s}", lambda p: p.write_bytes(b"\xff"), "compressed")
            for s in ("gz", "bz2", "xz")
        ],
    ],
)
def test_other_bad_files_are_named(tmp_path, read, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name)
