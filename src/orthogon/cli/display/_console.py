"""The terminal, and progress bars on it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

_Item = TypeVar("_Item")

# File and column names are users' text, and must not be read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(
    label: str,
    items: Iterable[_Item],
    total: int | None,
    size: Callable[[_Item], int] = lambda _: 1,
) -> Iterator[_Item]:
    with Progress(transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        for item in items:
            yield item
            bar.advance(task, size(item))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], object]]:
    """Yield a function that takes the share that is done. A log gets a line for each quarter."""
    logged = 0

    def report(done: float) -> None:
        nonlocal logged
        bar.update(task, completed=done)
        if not console.is_terminal and int(4 * done) > logged:
            logged = int(4 * done)
            console.print(f"{label}: {25 * logged}%")

    with Progress(transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1)
        yield report
