"""A kill or a full disk in the middle of a write leaves the old file whole."""

import sys

import pytest

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
]

# A child for each writer may write 4 KiB to a file. Past that the kernel refuses the write, as it
# does on a full disk; or, with the signal's default action, ends the process on the spot.
CODE = """
import os, resource, signal
from pathlib import Path
import numpy as np, orthogon
from orthogon._utils._files import replacing
from orthogon.data.files._writing import Results, write_table

def write(path, n):
    if path.suffix == ".model":
        return orthogon.save(orthogon.Kac(n, random_state=0), path)
    batch = Results(np.random.default_rng(0).normal(size=(n, 2)))
    with replacing(path) as temporary:
        write_table(temporary, [], ["a", "b"], iter([batch] * 3))

for suffix in ("model", "csv", "parquet", "npy", "npz"):
    for action in (signal.SIG_IGN, signal.SIG_DFL):
        Path(folder := f"{suffix}{action.name}").mkdir()
        write(path := Path(folder, f"file.{suffix}"), 2)
        old = path.read_bytes()
        if os.fork() == 0:
            signal.signal(signal.SIGXFSZ, action)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
            try:
                write(path, 100)
            except OSError:
                os._exit(7)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        assert path.read_bytes() == old, folder
        if action == signal.SIG_DFL:
            assert status == -signal.SIGXFSZ, (folder, status)
            assert len(os.listdir(folder)) == 2, folder
            write(path, 2)  # which deletes what the dead process left
            assert os.listdir(folder) == [path.name], folder
        else:
            assert (status, os.listdir(folder)) == (7, [path.name]), (folder, status)
        print(suffix)
"""


def test_every_writer_leaves_the_old_file(run_python):
    assert len(run_python(CODE).split()) == 10
