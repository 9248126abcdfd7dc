"""Whatever is done to a file, `load` gives a sound object or a clear error, in little memory."""

import io
import json
import struct
import tracemalloc
import warnings
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import orthogon

pytestmark = pytest.mark.any_isa

FOLDER = Path(__file__).parent / "format_1"
FILES = sorted(FOLDER.parent.glob("format_*/*.npz"))
VALUES = [None, True, "", "x", [], [2**26], [2**26] * 99, {"dict": {}}, {"array": "array_0"}]
VALUES += [-1, 0, 1, 7, 2**26, 2**70, 0.5, 1e308, np.nan, {"class": "Haar"}]
ARRAYS = [
    lambda a: a[:-1],
    lambda a: a[:0],
    lambda a: a.T,
    lambda a: a[None],
    lambda a: np.resize(a, 1)[0],
    lambda a: np.empty((0, 2**40)),
    lambda a: np.empty((2**40, 0)),
    lambda a: np.full(a.shape, 2**31),
    lambda a: np.full(a.shape, -1),
    lambda a: np.full(a.shape, 1e308),
    lambda a: np.full(a.shape, 1j),
    lambda a: a.astype(str),
    lambda a: np.zeros(a.shape, "f4,i1"),
    lambda a: a.astype(a.dtype.newbyteorder()),
]
fuzz = settings(max_examples=5 * settings().max_examples)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    for file in FILES:  # so that no import counts as memory for a file
        orthogon.load(file)
    return tmp_path_factory.mktemp("damage") / "damaged.npz"


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def try_to_load(path):
    with little_memory():
        try:
            return orthogon.load(path)
        except ValueError as error:
            message = str(error)
    assert message.startswith(str(path))
    assert "Restore it" in message or "pgrad" in message
    assert "Unable to allocate" not in message
    return None


def unpack(file):
    with np.load(file) as archive:
        members = dict(archive)
    return json.loads(members.pop("manifest").tobytes()), members


def pack(path, manifest, members):
    np.savez(path, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **members)


def places(node):
    """Each container in a manifest, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@fuzz
@given(file=st.sampled_from(FILES), data=st.data())
def test_altered_bytes_are_refused_or_change_nothing(path, use, file, data):
    content = bytearray(file.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1))
    replaced = data.draw(st.sampled_from([0, 1, 1, 4, len(content)]))
    content[start : start + replaced] = data.draw(st.binary(max_size=4))
    path.write_bytes(content)
    if (loaded := try_to_load(path)) is not None:
        assert_array_equal(use(loaded), use(orthogon.load(file)))


@fuzz
@given(file=st.sampled_from(FILES), data=st.data())
def test_altered_contents_are_refused_or_can_be_used(path, use, file, data):
    manifest, members = unpack(file)
    if data.draw(st.booleans()):
        node, key = data.draw(st.sampled_from(list(places(manifest))))
        if (index := data.draw(st.integers(0, len(VALUES)))) < len(VALUES):
            node[key] = VALUES[index]
        else:
            del node[key]
    else:
        name = data.draw(st.sampled_from(sorted(members)))
        members[name] = data.draw(st.sampled_from(ARRAYS))(np.atleast_1d(members[name]))
    pack(path, manifest, members)
    with warnings.catch_warnings(action="ignore"):  # of overflow, from the values above
        if (loaded := try_to_load(path)) is not None:
            with suppress(ValueError):
                assert len(use(loaded)) == 3


def refused(path, message):
    with little_memory(), pytest.raises(ValueError, match=message):
        orthogon.load(path)


def test_an_array_cannot_be_named_many_times(path):
    pack(path, [{"array": "a"}] * 1000, {"a": np.zeros(10**4), "format_version": 1})
    refused(path, "a is missing, or is named twice")


@pytest.mark.parametrize("shape", [(2**33,), (1,)])
def test_a_header_must_match_its_bytes(path, shape):
    header = {"descr": "<i8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), header)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("format_version.npy", member.getvalue() + bytes(16))
    refused(path, "has 144 bytes for the shape")


def test_members_cannot_claim_more_than_the_file_has(path):
    content = bytearray(FILES[0].read_bytes())
    struct.pack_into("<II", content, content.index(b"PK\1\2") + 20, 2**30, 2**30)
    path.write_bytes(content)
    refused(path, "claim more bytes")


def test_a_small_hasher_cannot_ask_for_a_wide_transform(path):
    manifest, members = unpack(FOLDER / "sign_hasher.npz")
    pack(path, json.loads(json.dumps(manifest).replace('"dim": 64', '"dim": 67108864')), members)
    refused(path, "width must be from 6 to 64")


def test_a_small_actor_cannot_ask_for_a_large_matrix(path):
    manifest, members = unpack(FOLDER / "actor.npz")
    state = manifest["state"]["dict"]
    state |= {"observation_shape": [2**23], "normalisation": None}
    pack(path, manifest, members)
    refused(path, "weights, past the limit")


def find(manifest, name):
    return next((node, key) for node, key in places(manifest) if key == name)


def shorter(values):
    return values[:-1]


def backwards(values):
    return values[::-1]


def repeated(values):
    return [*values[:-1], values[0]]


@pytest.mark.parametrize(
    ("name", "part", "change"),
    [
        *(
            (name, "classes", change)
            for name in ("classifier", "table_classifier")
            for change in (shorter, backwards, lambda classes: classes[:1])
        ),
        *(
            (name, part, change)
            for name in ("table_regressor", "table_classifier")
            for part, change in [
                ("city", shorter),
                ("city", repeated),
                ("kept", backwards),
                ("knots", backwards),
                ("feature_names_in", backwards),
                ("members", lambda members: []),
            ]
        ),
        ("table_regressor", "n_features_in", lambda _: 2**26),
        ("table_regressor", "errors", backwards),
        ("table_regressor", "spread", backwards),
        ("table_model", "city", repeated),
        ("table_model", "target", lambda target: 7),
        ("table_features", "target", lambda target: "price"),
        ("ridge", "intercept", shorter),
        ("quantizer", "levels", shorter),
        ("quantizer", "gains", shorter),
        ("quantizer", "centre", shorter),
        ("index_l2", "ids", shorter),
        ("index_l2", "next_id", lambda _: 1),
        ("actor", "steps", shorter),
    ],
)
def test_parts_that_disagree_are_refused(path, name, part, change):
    manifest, members = unpack(FOLDER / f"{name}.npz")
    node, key = find(manifest, part)
    if isinstance(node[key], dict):
        node, key = members, node[key]["array"]
    node[key] = change(node[key])
    pack(path, manifest, members)
    refused(path, "is damaged")


def test_one_of_two_classes_cannot_be_removed(path):
    model = orthogon.RandomFeatureClassifier(features=orthogon.RBFSampler(n_components=4))
    orthogon.save(model.fit([[0.0], [1.0]], ["no", "yes"]), path)
    manifest, members = unpack(path)
    node, key = find(manifest, "classes")
    members[node[key]["array"]] = np.array(["yes"])
    pack(path, manifest, members)
    refused(path, "not two or more labels")


def test_a_small_table_model_cannot_ask_for_a_long_vector(path):
    manifest, members = unpack(FOLDER / "table_regressor.npz")
    node, key = find(manifest, "columns")
    next(column for column in node[key] if column[1] == "vector")[2] = 2**26
    pack(path, manifest, members)
    refused(path, "is damaged")


@pytest.mark.parametrize("name", ["table_regressor", "table_classifier", "index_cosine"])
@given(data=st.data())
def test_a_shortened_part_is_refused_or_gives_finite_results(path, use, name, data):
    manifest, members = unpack(FOLDER / f"{name}.npz")
    lists = [(node, key) for node, key in places(manifest) if isinstance(node[key], list)]
    arrays = [(members, key) for key in sorted(members) if members[key].ndim]
    node, key = data.draw(st.sampled_from(lists) | st.sampled_from(arrays))
    if node is members:
        axis = data.draw(st.integers(0, node[key].ndim - 1))
        node[key] = np.delete(node[key], np.s_[-1:], axis)
    else:
        node[key] = node[key][:-1]
    pack(path, manifest, members)
    if (loaded := try_to_load(path)) is not None:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a new category
            assert np.isfinite(use(loaded)).all()
