import pytest

from orthogon.linear import _memory


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 1000}),
        ("0::/job/step", {"job/memory.max": 1000, "job/step/memory.max": "max"}),
        ("0::/job/step", {"job/memory.max": 2000, "job/step/memory.max": 1000}),
        ("4:memory:/job\n1:cpu:/\n0::/", {"memory/job/memory.limit_in_bytes": 1000}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 1000}),
    ],
)
def test_the_least_limit_on_the_process_counts(tmp_path, monkeypatch, membership, limits):
    for name, limit in (limits | {"other/memory.max": 1, "cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert _memory._memory_limit() == 1000
    (tmp_path / "cgroup").unlink()
    assert _memory._memory_limit() > 2**20
