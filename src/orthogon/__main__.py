"""The entry point of the `orthogon` command, which has to start without the `cli` extra."""

import gc
import os
import sys
import warnings

from orthogon._utils._extras import require
from orthogon.cli.commands._process import ending_cleanly, printing_harmlessly


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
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
