"""Tags, migrations and the table of moved names, which let the code change under stored data."""

import importlib
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import orthogon
from orthogon.storage import _migrations
from orthogon.storage._moved import MOVED
from orthogon.storage._storable import CLASSES, Storable

pytestmark = pytest.mark.any_isa


def test_a_file_names_the_tag_and_not_the_class(tmp_path, monkeypatch):
    monkeypatch.setitem(CLASSES, "Kac", orthogon.Kac)  # so that it is put back
    renamed = type(
        "Renamed", (orthogon.Kac,), {"_tag": "Kac", "__module__": orthogon.Kac.__module__}
    )
    orthogon.save(renamed(4, random_state=0), tmp_path / "t.npz")
    with np.load(tmp_path / "t.npz") as archive:
        assert json.loads(archive["manifest"].tobytes())["object"] == "Kac"


def test_a_tag_names_one_class():
    with pytest.raises(TypeError, match="'Kac' already names"):
        type("Other", (Storable,), {"_tag": orthogon.Kac._tag, "__module__": "orthogon.other"})


def test_a_file_passes_through_the_migrations_after_its_version(tmp_path, monkeypatch):
    kac = orthogon.Kac(4, random_state=0)
    monkeypatch.setattr(_migrations, "MIGRATIONS", steps := [])
    orthogon.save(kac, tmp_path / "1.npz")
    steps.append(lambda old: old | {"object": "Haar"})
    orthogon.save(kac, tmp_path / "2.npz")
    steps.append(lambda old: old | {"object": {"Haar": "Butterfly", "Kac": "Haar"}[old["object"]]})
    first = orthogon.load(tmp_path / "1.npz")
    assert type(first) is orthogon.Butterfly
    assert type(orthogon.load(tmp_path / "2.npz")) is orthogon.Haar
    assert_array_equal(first.matrix(), kac.matrix())


@pytest.mark.parametrize("module", MOVED)
def test_every_moved_name_is_found(module):
    stand_in = importlib.import_module(f"orthogon.{module}")
    for name, place in MOVED[module].items():
        assert getattr(stand_in, name).__name__ == place.partition(":")[2]
