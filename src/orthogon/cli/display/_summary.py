"""What a command understood of a table, and what it then met in it."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

from orthogon.cli.display._console import console
from orthogon.tables._choice import Choice, with_reason
from orthogon.tables._columns import Kind
from orthogon.tables._encoding import Novelties
from orthogon.tables._survey import Profile
from orthogon.tables._table import Table

# Of a wider table, the columns that are not plain numbers are shown first.
_MOST_COLUMNS, _MOST_OF_WIDE = 30, 12
_MOST_REMARKS = 20
_LONGEST_EXAMPLE, _LONGEST_LABEL = 32, 24


def show_summary(choice: Choice) -> None:
    table, profiles = choice.table, choice.used
    assert table.n_rows is not None
    console.print(f"{table.name}: {table.n_rows:,} rows, {len(profiles):,} columns in use.")
    hidden: list[Profile] = []
    if len(profiles) > _MOST_COLUMNS:
        ranked = sorted(profiles, key=lambda p: (p.column.kind is Kind.NUMBER, not p.n_missing))
        profiles, hidden = ranked[:_MOST_OF_WIDE], ranked[_MOST_OF_WIDE:]
    profiles = sorted(profiles, key=lambda profile: profile.column.position)
    rows = [_describe(profile, table.n_rows) for profile in profiles]
    if choice.target:
        name, *rest = _describe(choice.target, table.n_rows)
        rows.append([f"{name} (target)", *rest])
    show_rows([["column", "kind", "missing", "example"], *rows])
    if hidden:
        kinds = Counter(_kind(profile) for profile in hidden).most_common()
        gaps = sum(profile.n_missing > 0 for profile in hidden)
        counts = ", ".join(f"{count:,} of kind {kind}" for kind, count in kinds)
        console.print(f"  and {counts}, of which {gaps:,} have missing cells.")
    in_order = sorted(choice.left_out.items(), key=lambda item: item[0].position)
    if left_out := [with_reason(column, why) for column, why in in_order]:
        more = f" and {len(left_out) - _MOST_REMARKS:,} more" * (len(left_out) > _MOST_REMARKS)
        console.print(f"Left out: {', '.join(left_out[:_MOST_REMARKS])}{more}.")
    remarks = choice.remarks
    for remark in remarks[:_MOST_REMARKS]:
        console.print(remark)
    if len(remarks) > _MOST_REMARKS:
        console.print(f"{len(remarks) - _MOST_REMARKS:,} more such notes are not shown.")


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
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def _kind(profile: Profile) -> str:
    column = profile.column
    assert column.kind is not None
    return column.kind.value + f" of {column.length:,}" * (column.kind is Kind.VECTOR)


def _describe(profile: Profile, n_rows: int) -> list[str]:
    share = profile.n_missing / n_rows
    missing = "<0.1%" if 0 < share < 0.001 else f"{round(100 * share, 1):g}%"
    example = profile.example[:_LONGEST_EXAMPLE] + "..." * (len(profile.example) > _LONGEST_EXAMPLE)
    return [printable(profile.column.name), _kind(profile), missing, printable(example)]


def report_skipped(table: Table) -> None:
    if table.n_skipped:
        console.print(f"Skipped {table.n_skipped:,} row(s) that could not be used.")


def report_marked(n_marked: int) -> None:
    if n_marked:
        console.print(
            f"Marked {n_marked:,} cell(s) of text with a leading apostrophe, so that a spreadsheet "
            "will not run them as formulas. A .parquet output keeps them exactly."
        )


def report_novelties(novelties: Novelties) -> None:
    for name, count in novelties.unseen.most_common(_MOST_REMARKS):
        console.print(
            f"{count:,} row(s) have a new category in {name!r}, such as "
            f"{novelties.examples[name]!r}, which tells the model nothing."
        )
    for name, count in (+novelties.missing).most_common(_MOST_REMARKS):
        console.print(f"{count:,} cell(s) are missing in {name!r}, which was complete in training.")
