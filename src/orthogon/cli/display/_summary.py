"""What a command understood of a table, and what it then met in it."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

from orthogon.cli.display._console import console
from orthogon.data._choice import Choice
from orthogon.data._columns import Kind
from orthogon.data._survey import Profile

# Of a wider table, the columns that are not plain numbers are shown first.
_MOST_COLUMNS = 30
_MOST_OF_WIDE = 12
MOST_REMARKS = 20
_LONGEST_EXAMPLE = 32
_LONGEST_LABEL = 24


def show_summary(choice: Choice) -> None:
    profiles = choice.used
    console.print(f"{choice.table.name}: {choice.n_rows:,} rows, {len(profiles):,} columns in use.")
    hidden: list[Profile] = []
    if len(profiles) > _MOST_COLUMNS:
        ranked = sorted(profiles, key=lambda p: (p.column.kind is Kind.NUMBER, not p.n_missing))
        profiles = ranked[:_MOST_OF_WIDE]
        hidden = ranked[_MOST_OF_WIDE:]
    profiles = sorted(profiles, key=lambda profile: profile.column.position)
    rows = [_describe(profile, choice.n_rows) for profile in profiles]
    if choice.target:
        name, *rest = _describe(choice.target, choice.n_rows)
        rows.append([f"{name} (target)", *rest])
    show_rows([["column", "kind", "missing", "example"], *rows])
    if hidden:
        kinds = Counter(_kind(profile) for profile in hidden).most_common()
        gaps = sum(profile.n_missing > 0 for profile in hidden)
        counts = ", ".join(f"{count:,} of kind {kind}" for kind, count in kinds)
        console.print(f"  and {counts}, of which {gaps:,} have missing cells.")
    left_out = [str(own) for own in sorted(choice.left_out, key=lambda own: own.column.position)]
    if len(left_out) > MOST_REMARKS:
        left_out[MOST_REMARKS:] = [f"and {len(left_out) - MOST_REMARKS:,} more"]
    if left_out:
        console.print(f"Left out: {', '.join(left_out)}.")
    remarks = [*choice.notes, *(text for profile in choice.profiles for text in profile.remarks)]
    for remark in remarks[:MOST_REMARKS]:
        console.print(remark)
    if len(remarks) > MOST_REMARKS:
        console.print(f"{len(remarks) - MOST_REMARKS:,} more such notes are not shown.")


def show_rows(rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns that are never folded, so that a name can be found in a log."""
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        console.print(f"  {'  '.join(cells)}".rstrip())


def printable(text: str) -> str:
    """A line break or a control character in users' text is shown as its escape."""
    return text if text.isprintable() else repr(text)[1:-1]


def shortened(text: str) -> str:
    """A label for a plot. Long names often differ only at one end, so both ends are kept."""
    text = printable(" ".join(text.split()))
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def _kind(profile: Profile) -> str:
    column = profile.column
    assert column.kind is not None
    if profile.is_prose:
        return "text"
    return f"vector of {column.length:,}" if column.kind is Kind.VECTOR else column.kind.value


def _describe(profile: Profile, n_rows: int) -> list[str]:
    share = profile.n_missing / n_rows
    missing = "<0.1%" if 0 < share < 0.001 else f"{round(100 * share, 1):g}%"
    example = profile.example
    if len(example) > _LONGEST_EXAMPLE:
        example = f"{example[:_LONGEST_EXAMPLE]}..."
    return [printable(profile.column.name), _kind(profile), missing, printable(example)]
