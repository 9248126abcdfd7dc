"""The modules that released pickles name and that no longer exist.

A pickle names each class and function by its module. When a module goes, add the names that it
held to `MOVED`, and importing it will give a stand-in that finds them where they now live.
"""

import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Old module: {old name: "new module:new name"}, with modules counted from `orthogon`.
MOVED: dict[str, dict[str, str]] = {
    "_runtime": {
        "get_num_threads": "_utils._runtime:get_num_threads",
        "set_num_threads": "_utils._runtime:set_num_threads",
        "show_config": "_utils._runtime:show_config",
    },
    "_storage": {"load": "storage._file:load", "save": "storage._file:save"},
    "linear._table_model": {
        "Encoding": "tabular._ridge_model:Encoding",
        "TableModel": "tabular._ridge_model:TableModel",
    },
}


class _MovedModules:
    """An import finder and loader, which Python asks only after it has found no such file."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        return ModuleSpec(name, self) if package == "orthogon" and module in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        for name, place in MOVED[module.__name__.removeprefix("orthogon.")].items():
            setattr(module, name, pkgutil.resolve_name(f"orthogon.{place}"))


sys.meta_path.append(_MovedModules())
