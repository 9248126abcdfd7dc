"""The keys of the rows of one `add` or `upsert`, as they are read."""

import numpy as np

from orthogon._utils._runtime import core
from orthogon.search._contents import Contents
from orthogon.search._ids import (
    Ids,
    are_strings,
    check_kind,
    find_keys,
    no_names,
    spell,
)
from orthogon.search._store import Keys


class Keying:
    """`names` and `next_id` are those of the index once it has the rows."""

    def __init__(self, contents: Contents, *, upsert: bool) -> None:
        self.names = contents.names
        self.next_id = contents.next_id
        self._has_integer_ids = contents.has_integer_ids
        self._contents = contents
        self._upsert = upsert
        self._expected: Keys | None = None
        self._parts: list[Keys] = [np.empty(0, np.int64)]
        self._n_rows = 0

    def expect(self, ids: Ids | None, store: core.Store) -> None:
        """Take ids that are known before their rows, so that the rows they replace go first."""
        if ids is not None:
            self._expected = self._keys_for(ids, store)

    def next(self, ids: Ids | None, count: int, store: core.Store) -> Keys:
        """For the next so many rows. An upsert removes the rows that have them."""
        if self._expected is not None:
            keys = self._expected[self._n_rows : self._n_rows + count]
        else:
            if ids is None:
                ids = self._contents.counted(self._n_rows + np.arange(count))
            keys = self._keys_for(ids, store)
        self._parts.append(keys)
        self._n_rows += count
        return keys

    def check(self, keys: Keys, n_stored: int) -> None:
        """Raise if the store stopped at a key that it has."""
        if n_stored < len(keys):
            raise self._repeat_error(int(keys[n_stored]))

    def finish(self) -> Keys:
        """The keys of all the rows."""
        keys = np.concatenate(self._parts)
        if self._upsert and self._expected is None:  # a later part then replaced an earlier one
            ordered = np.sort(keys)
            repeats = ordered[1:][ordered[1:] == ordered[:-1]]
            if len(repeats):
                raise self._repeat_error(int(repeats[0]))
        return keys

    def _keys_for(self, ids: Ids, store: core.Store) -> Keys:
        has_strings = self.names is not None
        check_kind("ids", ids, has_integers=self._has_integer_ids, has_strings=has_strings)
        if are_strings(ids):
            if self.names is None:
                self.names = no_names()
            keys = find_keys(self.names, ids, add=True)
        else:
            keys = ids
            if (keys == -1).any():
                raise ValueError(
                    f"Row {self._n_rows + (keys == -1).argmax()} has the id -1, but an id cannot "
                    "be -1, which marks a missing result. Choose another."
                )
            self._has_integer_ids = True
            self.next_id = max(self.next_id, int(keys.max()) + 1)
        if self._upsert:
            store.remove(keys)
        return keys

    def _repeat_error(self, key: int) -> ValueError:
        rows = np.flatnonzero(np.concatenate(self._parts) == key)
        own = spell(self.names, np.array([key])).item()
        if len(rows) > 1:
            return ValueError(
                f"The id {own!r} is given twice, in rows {rows[0]} and {rows[1]}. "
                "Give each vector its own."
            )
        return ValueError(
            f"The id {own!r} is already in the index, and row {rows[0]} has it too. "
            "Use `upsert` to replace its vector, or choose another."
        )
