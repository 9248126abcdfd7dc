"""Released files keep opening, and give what they gave. Add to `format_*/`, and change nothing."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import orthogon
from orthogon.storage._storable import CLASSES, find_class

FOLDER = Path(__file__).parent
OUTPUTS = {
    path.with_name(f"{name}.npz"): output
    for path in sorted(FOLDER.glob("format_*/outputs*.json"))
    for name, output in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("path", OUTPUTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_gives_what_it_gave_and_can_be_saved_again(path, use, tmp_path):
    orthogon.save(loaded := orthogon.load(path), tmp_path / "again")
    for obj in (loaded, orthogon.load(tmp_path / "again")):
        assert_allclose(use(obj), OUTPUTS[path], atol=2e-6)


def test_every_class_that_can_be_stored_is_in_a_file():
    stored = set()
    for path in OUTPUTS:
        with np.load(path) as archive:
            stored |= set(re.findall(r'"object": "(\w+)"', archive["manifest"].tobytes().decode()))
    assert find_class("NoSuchTag") is None  # the search imports every stored class
    assert set(CLASSES) == stored
