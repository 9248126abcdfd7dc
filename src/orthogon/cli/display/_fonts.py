"""Fonts for users' text in a picture, which may be in any script."""

from contextlib import suppress
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fonts(figure: Figure) -> set[str]:
    """Let its texts fall back on installed fonts. Return the characters that none of those has."""
    texts = figure.findobj(Text)
    wanted = {character for text in texts for character in text.get_text() if character != "\n"}
    lacking = wanted - _drawn(font_manager.findfont(font_manager.FontProperties()), wanted)
    if not lacking:
        return lacking
    manager = font_manager.fontManager
    # matplotlib lists the fonts once, and so misses those installed since.
    for path in set(font_manager.findSystemFonts()) - {entry.fname for entry in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    families = []
    for name in sorted({entry.name for entry in manager.ttflist}, key=_plainest_first):
        if not lacking or name.startswith("Last Resort"):  # which has a box for everything
            continue
        with suppress(OSError, RuntimeError, ValueError):
            path = font_manager.findfont(
                font_manager.FontProperties(family=[name]), fallback_to_default=False
            )
            if found := _drawn(path, lacking):
                families.append(name)
                lacking -= found
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    return lacking


def _plainest_first(name: str) -> tuple[bool, str]:
    return "Sans" not in name and "Gothic" not in name, name


def _drawn(path: Any, characters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {own for own in characters if font.get_char_index(ord(own))}
