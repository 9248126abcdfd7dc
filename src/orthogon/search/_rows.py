"""An index's codes and ids, as a value that no later change alters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.search._blocks import BLOCK_ROWS, Blocks, empty_blocks, read_codes, write_codes

SEGMENT_ROWS = core.segment_rows

Ids = NDArray[np.int64]


class Rows(NamedTuple):
    """Segments, so that growing never copies more than one. All but the last are full.

    The last has room to spare. `extended` writes there, where no earlier value looks, so only the
    newest value may be extended.
    """

    n_rows: int = 0
    blocks: tuple[Blocks, ...] = ()
    ids: tuple[Ids, ...] = ()

    def extended(self, codes: NDArray[np.uint8], ids: Ids) -> "Rows":
        n_rows = self.n_rows
        all_blocks = list(self.blocks)
        all_ids = list(self.ids)
        while len(ids):
            place, used = divmod(n_rows, SEGMENT_ROWS)
            end = min(used + len(ids), SEGMENT_ROWS)
            if not used or end > len(all_ids[place]):
                room = SEGMENT_ROWS if place else min(2 * end, SEGMENT_ROWS)
                blocks = empty_blocks(room, codes.shape[1])
                own = np.zeros(len(blocks) * BLOCK_ROWS, np.int64)
                if used:
                    blocks[: len(all_blocks[place])], own[:used] = (
                        all_blocks[place],
                        all_ids[place][:used],
                    )
                all_blocks[place:] = [blocks]
                all_ids[place:] = [own]
            write_codes(all_blocks[place], np.arange(used, end), codes[: end - used])
            all_ids[place][used:end] = ids[: end - used]
            codes = codes[end - used :]
            ids = ids[end - used :]
            n_rows = n_rows + end - used
        return Rows(n_rows, tuple(all_blocks), tuple(all_ids))

    def without(self, marks: NDArray[np.bool_]) -> "Rows":
        """The last rows fill the gaps, in copies of the segments that change."""
        n_rows = self.n_rows - int(np.count_nonzero(marks))
        gaps = np.flatnonzero(marks[:n_rows])
        movers = n_rows + np.flatnonzero(~marks[n_rows:])
        count = -(-n_rows // SEGMENT_ROWS)
        blocks = list(self.blocks[:count])
        ids = list(self.ids[:count])
        # The last is copied too, since its spare room is where this value has rows.
        for place in {*np.unique(gaps // SEGMENT_ROWS).tolist(), *range(count)[-1:]}:
            blocks[place], ids[place] = blocks[place].copy(), ids[place].copy()
        for place, which, rows in _by_segment(gaps):
            for source, some, sources in _by_segment(movers[which]):
                codes = read_codes(self.blocks[source], sources, 4 * blocks[place].shape[1])
                write_codes(blocks[place], rows[some], codes)
                ids[place][rows[some]] = self.ids[source][sources]
        return Rows(n_rows, tuple(blocks), tuple(ids))

    def used_ids(self) -> list[Ids]:
        return [own[: self.n_rows - place * SEGMENT_ROWS] for place, own in enumerate(self.ids)]

    def codes(self, code_size: int) -> list[NDArray[np.uint8]]:
        """For each segment."""
        pairs = zip(self.blocks, self.used_ids(), strict=True)
        return [read_codes(blocks, np.arange(len(ids)), code_size) for blocks, ids in pairs]

    def codes_at(self, rows: Ids, code_size: int) -> NDArray[np.uint8]:
        """Of sorted rows."""
        segments = _by_segment(rows)
        return np.vstack(
            [read_codes(self.blocks[place], own, code_size) for place, _, own in segments]
        )

    def marks(self, wanted: Ids) -> NDArray[np.bool_]:
        """Which rows have one of these ids."""
        marks = np.empty(self.n_rows, bool)
        core.mark_members(self.used_ids(), wanted, marks)
        return marks

    def ids_at(self, rows: Ids) -> Ids:
        """A row of −1 gives −1."""
        flat = rows.ravel()
        found = np.full(len(flat), -1)
        order = np.argsort(flat)
        order = order[flat[order] >= 0]
        for place, which, own in _by_segment(flat[order]):
            found[order[which]] = self.ids[place][own]
        return found.reshape(rows.shape)


def _by_segment(rows: Ids) -> Iterator[tuple[int, slice, Ids]]:
    """For sorted rows: each segment, which of the rows are in it, and their places there."""
    start = 0
    while start < len(rows):
        place = int(rows[start]) // SEGMENT_ROWS
        which = slice(start, int(rows.searchsorted((place + 1) * SEGMENT_ROWS)))
        start = which.stop
        yield place, which, rows[which] - place * SEGMENT_ROWS
