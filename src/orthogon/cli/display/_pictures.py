"""Saving a picture with a mark, by which a later command knows that it may replace the file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SOFTWARE = "orthogon"


def save_picture(figure: Figure, path: Path, dpi: int = 110) -> None:
    """Only a PNG is marked, since any other picture has a path that the user named."""
    metadata = {"Software": _SOFTWARE} if path.suffix.lower() == ".png" else None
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
