"""An index in a file: mapped, damaged, of an earlier format, and the memory that it takes."""

import copy
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import orthogon

pytestmark = pytest.mark.any_isa

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module", params=[("cosine", int), ("l2", str)], ids=str)
def grown(request, topics, new_index):
    """With a segment of plain codes, one with anchors, and held rows."""
    metric, kind = request.param
    X, _ = topics(50_050)
    index = new_index(metric, 4)
    for part in np.split(np.arange(len(X)), [5000, 50_000]):
        index.add(X[part], part.astype(kind))
    index.remove(np.arange(0, 9000, 7).astype(kind))
    return index, X, kind


def assert_same(one, other, Q):
    assert sorted(one.ids) == sorted(other.ids)
    for n_probes in None, "all":
        assert_array_equal(one.search(Q, n_probes=n_probes), other.search(Q, n_probes=n_probes))


def test_every_kind_of_copy_gives_the_same(grown, tmp_path):
    index, X, _ = grown
    orthogon.save(index, path := tmp_path / "index.npz")
    copies = [orthogon.load(path), orthogon.load(path, mmap=True), copy.deepcopy(index)]
    for other in *copies, pickle.loads(pickle.dumps(index, protocol=5)):
        assert_same(index, other, X[::1000])
    with np.load(path) as archive:
        assert all(archive[name].dtype != object for name in archive.files)


def test_a_mapped_index_can_change_and_replace_its_own_file(grown, tmp_path):
    index, X, kind = grown
    orthogon.save(index, path := tmp_path / "index.npz")
    before = path.read_bytes()
    mapped, twin = orthogon.load(path, mmap=True), copy.copy(index)
    for one in mapped, twin:
        one.remove(np.arange(100, 200).astype(kind))
        one.upsert(X[:3000] + 0.01, np.arange(49_000, 52_000).astype(kind))
    assert path.read_bytes() == before
    orthogon.save(mapped, path)
    assert_same(mapped, twin, X[::1000])
    assert_same(orthogon.load(path), twin, X[::1000])


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_saving_and_mapping_copy_no_rows(cloud, new_index, tmp_path):
    index = new_index(bits=8)
    index.add(cloud(40_000, 160))
    path = tmp_path / "index.npz"
    assert peak_of(lambda: orthogon.save(index, path)) < path.stat().st_size / 10
    assert peak_of(lambda: orthogon.load(path, mmap=True)) < path.stat().st_size / 4
    assert peak_of(lambda: orthogon.load(path)) > 0.9 * path.stat().st_size


def test_an_add_makes_no_copy_of_its_rows(cloud, new_index):
    rows = cloud(150_000, 96)
    assert peak_of(lambda: new_index().add(rows)) < 0.6 * rows.nbytes


def test_damaged_lists_are_refused_or_when_mapped_do_no_harm(grown, tmp_path):
    index, X, _ = grown
    orthogon.save(index, path := tmp_path / "index.npz")
    with zipfile.ZipFile(path) as archive:
        largest = max(archive.infolist(), key=lambda member: member.file_size)
    content = bytearray(path.read_bytes())
    start = largest.header_offset + 1000
    content[start : start + 500_000] = np.random.default_rng(0).bytes(500_000)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        orthogon.load(path)
    mapped = orthogon.load(path, mmap=True)
    for n_probes in 5, "all":
        try:
            assert np.isfinite(mapped.search(X[:50], n_probes=n_probes)[0]).all()
        except ValueError as error:
            assert "damaged" in str(error) or "past the range" in str(error)  # noqa: PT017


@pytest.mark.parametrize("name", ["index_cosine", "index_ip", "index_l2"])
@pytest.mark.parametrize("mmap", [False, True])
def test_an_index_of_format_1_can_grow_into_lists(name, mmap):
    index = orthogon.load(STORED / "format_1" / f"{name}.npz", mmap=mmap)
    old = index.ids
    X = np.random.default_rng(0).standard_normal((34_000, index.quantizer.n_features_in_))
    before = index.search(X[:20], 3)
    index.add(X)
    assert index.n_lists > 1
    after = index.search(X[:20], 3, allowed=old)
    assert_array_equal(after[1], before[1])
    np.testing.assert_allclose(after[0], before[0], atol=1e-5)


def test_other_objects_load_the_same_when_asked_to_map(tmp_path):
    orthogon.save(rotation := orthogon.Kac(8, random_state=0), tmp_path / "kac.npz")
    assert_array_equal(orthogon.load(tmp_path / "kac.npz", mmap=True).matrix(), rotation.matrix())
