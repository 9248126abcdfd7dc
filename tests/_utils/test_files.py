"""What a killed process leaves is deleted, and a file that cannot be renamed over is written."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import orthogon
from orthogon._utils import _files
from orthogon._utils._files import check_writable, replacing, scratch_folder

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
]

WRITER = """
import sys
from orthogon._utils._files import replacing, scratch_folder
with replacing("a.npz") as temporary, scratch_folder() as folder:
    (folder / "rows.csv").write_text("private")
    print("writing", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def names():
    return sorted(path.name for path in Path().iterdir())


def test_temporary_files_go_once_their_process_is_dead_and_not_before():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], **pipes) as writer:
        assert writer.stdout.readline() == b"writing\n"
        orthogon.save(orthogon.Kac(4), "b.npz")
        assert len(names()) == 3
        writer.send_signal(signal.SIGKILL)
        writer.wait()
    with scratch_folder():
        pass
    assert names() == ["b.npz"]


def test_two_writers_of_one_process_leave_each_other_alone():
    with replacing("a") as first, replacing("b") as second:
        first.write_text("a")
        second.write_text("b")
    assert names() == ["a", "b"]


def test_another_machines_file_is_given_a_day_and_a_users_is_never_touched():
    fresh, stale = ".orthogon-0123450123456789.npz", ".orthogon-abcdef0123456789.npz"
    mine = [".orthogon-notes", "orthogon-examples"]
    for name in (fresh, stale, *mine):
        Path(name).touch()
    for name in (stale, *mine):
        os.utime(name, (0, 0))
    orthogon.save(orthogon.Kac(4), "a.npz")
    assert names() == sorted([fresh, "a.npz", *mine])


def test_a_bind_mounted_file_is_written_or_refused_before_the_work():
    code = """
import orthogon
from orthogon._utils._files import check_writable
orthogon.save(orthogon.Kac(4), "mounted")
try:
    check_writable("read_only")
except OSError as error:
    print(error)
"""
    for name in ("outside", "mounted", "read_only"):
        Path(name).write_bytes(bytes(10**5))
    mounts = "mount --bind outside mounted && mount --bind -o ro outside read_only"
    shell = ["unshare", "--mount", "sh", "-c"]
    if subprocess.run([*shell, mounts], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    line = [*shell, f'{mounts} && "$0" -c "$1"', sys.executable, code]
    printed = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert printed.startswith("Cannot write read_only: Read-only file system.")
    assert orthogon.load("outside").dim == 4
    assert names() == ["mounted", "outside", "read_only"]


def test_a_mounted_file_gets_its_contents_back_if_the_write_fails(monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "busy")

    def fill_the_disk(old, new):
        new.write(contents := old.read())
        if contents == b"new and longer":
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr(_files.shutil, "copyfileobj", fill_the_disk)
    Path("a").write_text("old")
    with pytest.raises(OSError, match="Cannot write a: No space"), replacing("a") as temporary:
        temporary.write_text("new and longer")
    assert Path("a").read_text() == "old"
    assert names() == ["a"]


def test_another_users_file_in_a_shared_folder_is_refused_before_the_work(monkeypatch):
    Path().chmod(0o1777)
    Path("theirs").touch()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(PermissionError, match="Cannot write theirs"):
        check_writable("theirs")
