import json
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from orthogon import (
    Butterfly,
    GaussianEnsemble,
    Haar,
    Kac,
    RandomFeatureRidge,
    RBFSampler,
    load,
    save,
)

X = np.random.default_rng(0).normal(size=(5, 70))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


def rewrite(path, change):
    with np.load(path) as archive:
        members = dict(archive)
    change(members)
    np.savez(path, **members)


def test_samplers_and_ensembles_come_back_whole(method, path):
    frame = pd.DataFrame(X).add_prefix("größe ")
    sampler = RBFSampler(gamma="median", n_components=np.int64(151), method=method, random_state=3)
    sampler.set_output(transform="pandas").fit(frame)
    save(sampler, path)
    loaded = load(path)
    assert loaded.get_params() == sampler.get_params()
    assert (loaded.gamma_, loaded.method_) == (sampler.gamma_, sampler.method_)
    assert_array_equal(loaded.feature_names_in_, frame.columns)
    pd.testing.assert_frame_equal(
        loaded.transform(frame), sampler.transform(frame), check_exact=True
    )

    ensemble = GaussianEnsemble(70, 200, method=method)
    save(ensemble, str(path))
    assert_array_equal(load(str(path)).project(X), ensemble.project(X))


@pytest.mark.parametrize("factory", [Butterfly, partial(Kac, n_steps=500)])
def test_a_method_made_of_our_own_classes_is_kept(factory, path):
    sampler = RBFSampler(method=factory, random_state=0).fit(X)
    save(sampler, path)
    assert_array_equal(clone(load(path)).fit_transform(X), sampler.transform(X))


def test_what_a_generator_drew_is_kept(path):
    sampler = RBFSampler(random_state=np.random.default_rng()).fit(X)
    save(sampler, path)
    assert_array_equal(load(path).transform(X), sampler.transform(X))


def test_loads_in_a_new_process(path, run_python):
    save(RBFSampler(gamma=0.25).fit(X), path)
    assert run_python(f"import orthogon; print(orthogon.load({str(path)!r}).gamma_)") == "0.25"


def test_the_name_is_used_as_given(tmp_path):
    save(Kac(4), tmp_path / "rotation")
    assert [file.name for file in tmp_path.iterdir()] == ["rotation"]


def test_what_cannot_be_stored_is_refused(path):
    class Mine(Kac):
        pass

    with_code = RBFSampler(method=lambda dim, random_state: Kac(dim)).fit(X)
    for obj in (X, Mine(4), with_code):
        with pytest.raises(TypeError, match="pickle or joblib"):
            save(obj, path)
    with pytest.raises(NotFittedError):
        save(RBFSampler(), path)
    with pytest.raises(FileNotFoundError, match="create the folder"):
        save(Kac(4), path / "t.npz")
    assert not path.exists()


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    save(Kac(4), path)
    before = path.read_bytes()

    def fill_the_disk(file, *_, **__):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save(Kac(8), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_newer_format_asks_for_an_upgrade(path):
    save(Kac(4), path)
    rewrite(path, lambda members: members.update(format_version=99))
    with pytest.raises(ValueError, match=r"version 99.* Upgrade"):
        load(path)


def test_truncated_and_foreign_files_are_refused(path):
    save(Kac(4), path)
    whole = path.read_bytes()
    for damaged in [b"a,b\n1,2\n", *(whole[:n] for n in range(0, len(whole), 97))]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load(path)
    np.savez(path, x=X)
    with pytest.raises(ValueError, match=r"not written by orthogon\.save"):
        load(path)


def test_compressed_members_are_refused_unread(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("format_version.npy", bytes(10**6))
    with pytest.raises(ValueError, match="compressed"):
        load(path)


@pytest.mark.parametrize(
    "obj",
    [Kac(5), Haar(5), Butterfly(6, n_rounds=2), RBFSampler().fit(X), RBFSampler().fit(X[:, :3])],
    ids=repr,
)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda a: np.full(a.shape, np.nan),
        lambda a: a.astype(object),
        lambda a: np.concatenate([a] * 99),
    ],
)
def test_any_spoilt_array_is_refused(obj, spoil, path):
    save(obj, path)
    with np.load(path) as archive:
        names = [name for name in archive if name.startswith("array_")]
    for name in names:
        save(obj, path)
        rewrite(path, lambda members, name=name: members.update({name: spoil(members[name])}))
        with pytest.raises(ValueError, match="damaged"):
            load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"dim": 5', '"dim": 4', "damaged"),
        ('"Kac"', '"save"', "does not have"),
        ('"Kac"', '"os.system"', "does not have"),
    ],
)
def test_an_altered_manifest_is_refused(path, old, new, message):
    def alter(members):
        text = json.dumps(json.loads(members["manifest"].tobytes()))
        members["manifest"] = np.frombuffer(text.replace(old, new).encode(), np.uint8)

    save(Kac(5), path)
    rewrite(path, alter)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_parameter_that_is_an_array_of_objects_comes_back(path):
    model = RandomFeatureRidge(features=RBFSampler(), alpha=np.array([1, 2], object))
    save(model.fit(X, X[:, 0]), path)
    assert load(path).alpha == [1, 2]
