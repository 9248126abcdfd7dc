"""The entry point of the `orthogon` command, which has to start without the `cli` extra."""

import gc
import os
import sys
import warnings

from orthogon._utils._extras import require
from orthogon.cli.commands._process import ending_cleanly, printing_harmlessly


class _WithoutPandas:
    """Arrow and scikit-learn import pandas if they find it, which takes time and gains nothing."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("No command on a table uses pandas.", name=name)


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    if sys.argv[1:2] != ["study"] and "pandas" not in sys.modules:
        sys.meta_path.insert(0, _WithoutPandas())
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if sys.platform == "linux":  # Arrow's default allocator takes up to 60 MB more
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    try:
        require("The orthogon command", "cli", "matplotlib", "openpyxl", "pyarrow", "rich", "typer")
        with ending_cleanly(), printing_harmlessly():
            from orthogon.cli._app import make_app

            make_app(*sys.argv[1:2])(prog_name="orthogon")
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
