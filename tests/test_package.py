import pytest

import orthogon


def test_import_loads_only_light_dependencies(run_python):
    code = """
import sys
before = set(sys.modules)
import orthogon
orthogon.HadamardChain(3).apply([1, 2, 3])
loaded = {name for name in set(sys.modules) - before if hasattr(sys.modules[name], "__file__")}
print(*sorted({name.split(".")[0] for name in loaded} - sys.stdlib_module_names))
"""
    assert run_python(code) == "lazy_loader numpy orthogon threadpoolctl"


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(orthogon, name).__doc__ for name in orthogon.__all__)
    with pytest.raises(AttributeError, match="RbfSampler"):
        orthogon.RbfSampler  # noqa: B018


def test_the_command_without_its_extra_gives_one_line(run_python):
    code = "import sys; sys.modules['typer'] = None; from orthogon.__main__ import main; main()"
    message = run_python(code, check=False)
    assert "typer: pip install" in message
    assert "[cli]" in message
    assert "\n" not in message
