"""Released files keep opening, and give what they gave. Add to `format_1/`, and change nothing."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import orthogon
from orthogon.storage._storable import CLASSES, find_class

FOLDER = Path(__file__).parent / "format_1"
OUTPUTS = {
    name: output
    for path in sorted(FOLDER.glob("outputs*.json"))
    for name, output in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_file_gives_what_it_gave_and_can_be_saved_again(name, use, tmp_path):
    orthogon.save(loaded := orthogon.load(FOLDER / f"{name}.npz"), tmp_path / "again")
    for obj in (loaded, orthogon.load(tmp_path / "again")):
        assert_allclose(use(obj), OUTPUTS[name], atol=2e-6)


def test_every_class_that_can_be_stored_is_in_a_file():
    stored = set()
    for name in OUTPUTS:
        with np.load(FOLDER / f"{name}.npz") as archive:
            stored |= set(re.findall(r'"object": "(\w+)"', archive["manifest"].tobytes().decode()))
    assert find_class("NoSuchTag") is None  # the search imports every stored class
    assert set(CLASSES) == stored
