"""Saving a picture with a mark, by which a later command knows that it may replace the file."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from orthogon.cli.display._console import console

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SOFTWARE = "orthogon"


def save_picture(figure: Figure, path: Path, dpi: int = 110) -> None:
    """Only a PNG is marked, since any other picture has a path that the user named."""
    metadata = {"Software": _SOFTWARE} if path.suffix.lower() == ".png" else None
    from orthogon.cli.display._fonts import add_fonts

    if lacking := add_fonts(figure):
        console.print(
            f"No installed font has {''.join(sorted(lacking)[:5])!r}, so the picture shows "
            "boxes. Install one for that script, such as Noto Sans."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph |Matplotlib currently does not support")
        figure.savefig(path, dpi=dpi, metadata=metadata)


def is_our_picture(path: Path) -> bool:
    if path.suffix.lower() != ".png":
        return False
    from PIL import Image  # which matplotlib requires

    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get("Software") == _SOFTWARE
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
