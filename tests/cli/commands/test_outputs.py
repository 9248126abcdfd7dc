"""No output takes the place of an input or of another, and a bad path is found before any work."""

import os
import stat
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import orthogon
from orthogon._utils._files import replacing, scratch_folder
from orthogon.data._shards import _store

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and limits"),
]

KAC = orthogon.Kac(4, random_state=0)

# Each command up to the path of one output, and a suffix for it. No input needs to be sound.
OUTPUTS = {
    "compare in -o ": ".png",
    "features in -o ": ".csv",
    "features in --save ": ".npz",
    "features other --model in -o ": ".npz",
    "features other --model in --save ": ".npz",
    "fit in --target y -o ": ".npz",
    "train in --target y -o ": ".npz",
    "train in --target y --plot ": ".png",
    "predict in other -o ": ".csv",
    "predict other in -o ": ".csv",
    "index in -o ": ".npz",
    "search in other -o ": ".csv",
    "search other in -o ": ".csv",
    "search other other --rerank in -o ": ".csv",
    "test in other -o ": ".png",
    "test other in -o ": ".png",
}


@pytest.fixture
def refusal(command):
    """The message of a command that must fail, and leave the folder as it was."""

    def run(line):
        before = sorted(Path().rglob("*"))
        message = command(*line.split(), fails=True)
        assert sorted(Path().rglob("*")) == before
        return message

    Path("in").touch()
    Path("other").touch()
    return run


@contextmanager
def room_for(n_bytes):
    """Past this size the system refuses a write to any file, as on a full disk, even for root."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("line", "suffix"), OUTPUTS.items())
def test_every_output_is_checked_before_an_input_is_read(refusal, line, suffix):
    Path(f"soft{suffix}").symlink_to("in")
    Path(f"hard{suffix}").hardlink_to("in")
    Path(f"loop{suffix}").symlink_to(f"loop{suffix}")
    Path(f"folder{suffix}").mkdir()
    for name, message in {
        "soft": "would overwrite an input",
        "./hard": "would overwrite an input",
        "nowhere/a": "create the folder",
        "folder": "not a regular file",
        "loop": "not a regular file",
        "x" * 300: "File name too long",
    }.items():
        assert message in refusal(f"{line}{name}{suffix}")
    with room_for(0):
        assert "File too large. Choose a folder" in refusal(f"{line}new{suffix}")


@pytest.mark.parametrize(
    "line",
    [
        "features in -o z.npz --save z.npz",
        "features in -o z.npz --save ./sub/../z.npz",
        "features in -o z.npz --save to_z.npz",
        "features in -o sub/z.npz --save to_sub/z.npz",
        "features in -o old.npz --save twin.npz",
        "features in --save features.npy",
        "train in --target y -o z.png",
        "train in --target y -o twin.npz --plot twin.png",
        "train in --target y -o twin.npz",
        "study gain --quick",
    ],
)
def test_two_outputs_cannot_be_one_file(refusal, line):
    Path("sub").mkdir()
    Path("old.npz").touch()
    Path("to_z.npz").symlink_to("z.npz")
    Path("to_sub").symlink_to("sub")
    Path("gain-quick.png").symlink_to("gain-quick.json")
    for twin in ("twin.npz", "twin.png"):
        Path(twin).hardlink_to("old.npz")
    assert "Give each a file of its own" in refusal(line)


def test_a_suffix_and_a_studys_folder_are_checked_first(refusal):
    assert "must end in" in refusal("features in -o out.xlsx")
    assert "no room for the columns" in refusal("predict in other --keep id -o out.npy")
    assert "Cannot make the folder in/sub" in refusal("study kernels --data none -o in/sub")
    Path("gain.png").mkdir()
    assert "not a regular file" in refusal("study gain")


def test_a_folder_without_permission_is_named(tmp_path):
    (tmp_path / "locked").mkdir(0o500)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(PermissionError, match=r"Cannot write .*locked/a\.npz: Permission"):
            orthogon.save(KAC, tmp_path / "locked" / "a.npz")
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_an_overwritten_file_keeps_its_mode_and_owner(tmp_path, mode):
    (path := tmp_path / "a").touch()
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 1235)
    before = path.stat()
    with replacing(path) as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
        temporary.write_text("new")
    after = path.stat()
    assert path.read_text() == "new"
    assert (after.st_mode, *after[4:6]) == (before.st_mode, before.st_uid, before.st_gid)


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    orthogon.save(KAC, tmp_path / "new")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize(
    ("line", "named"),
    [
        *((f"features x.npy -o f.{s}", f"f.{s}") for s in ("csv", "parquet", "npy", "npz")),
        ("features x.npy --save map.npz", "map.npz"),
        ("features x.npy --n-components 8 --save map.npz -o f.csv", "f.csv"),
        ("fit x.npy --target 0 --gamma 1 --alpha 1", "model.npz"),
        ("index x.npy", "index.npz"),
        ("test x.npy x.npy --permutations 19", "test.png"),
        ("features x.csv", "the temporary file"),
    ],
)
def test_a_full_disk_names_the_path(refusal, line, named):
    np.save("x.npy", rows := np.random.default_rng(0).normal(size=(200, 4)))
    np.savetxt("x.csv", rows, delimiter=",")
    import matplotlib.font_manager  # noqa: F401 - which may write its cache

    with room_for(4096):
        assert refusal(line).startswith(f"Error: Cannot write {named}")


def test_a_part_of_the_training_rows_cannot_lose_its_last_bytes(tmp_path):
    _store(tmp_path / "part", rows := np.asfortranarray(np.arange(12.0).reshape(3, 4)))
    assert np.array_equal(np.load(tmp_path / "part"), rows)
    with room_for(200), pytest.raises(OSError, match=r"part: File too large\. Set TMPDIR"):
        _store(tmp_path / "part", rows)


def test_temporary_files_go_nowhere_but_the_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "none"))
    with pytest.raises(OSError, match=r"none: No such file.* Set TMPDIR"), scratch_folder():
        pytest.fail("it fell back on another folder")
