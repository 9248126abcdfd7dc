"""Tables in NumPy's `.npy` and `.npz` files, read a chunk at a time."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon._utils._npy import read_header
from orthogon.data._cells import from_array
from orthogon.data._columns import Column
from orthogon.data._options import MAX_LINE, ReadOptions, check_expansion, check_width
from orthogon.data._table import ArrayCells, CellBlock, Table, batch_rows

_MAX_COLUMNS = 2**20

# What zipfile raises for damage. RuntimeError covers encryption and versions that it lacks.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, OSError)


class _Stored:
    """An array in `.npy` form, as rows: any axes after the first are flattened."""

    def __init__(
        self, name: str, open_file: Callable[[], AbstractContextManager[IO[bytes]]], size: int
    ) -> None:
        self.name = name
        self._open = open_file
        with open_file() as file:
            try:
                header = read_header(file)
            except ValueError as error:
                raise ValueError(f"{name} is not an array saved by NumPy: {error}") from error
        self.shape, self._fortran, self.dtype, self._start = header
        self.width = math.prod(self.shape[1:])
        self.is_numeric = self.dtype.kind in "biuf" and len(self.shape) > 0 and self.width > 0
        if header.end != size and not self.dtype.hasobject:
            fault = "is cut short" if header.end > size else "goes on past its array"
            raise ValueError(f"{name} {fault}. Save or copy it again.")

    def rows(self, step: int) -> Iterator[NDArray[Any]]:
        with self._open() as file:
            file.read(self._start)  # seeking would turn off an archive's checksum
            if self._fortran:  # a row is spread over the whole file
                whole = self._take(file, self.shape[0]).reshape(self.shape, order="F")
            for start in range(0, self.shape[0], step):
                count = min(step, self.shape[0] - start)
                part = whole[start : start + count] if self._fortran else self._take(file, count)
                yield part.reshape(count, self.width)

    def _take(self, file: IO[bytes], count: int) -> NDArray[Any]:
        size = count * self.width * self.dtype.itemsize
        if len(data := file.read(size)) < size:
            raise ValueError(f"{self.name} is cut short. Save or copy it again.")
        return np.frombuffer(data, self.dtype)


class ArrayTable(Table):
    """An array, whose columns are numbered from 0, and any named vectors of its length."""

    is_array = True

    def __init__(self, array: _Stored, others: dict[str, _Stored], options: ReadOptions) -> None:
        if not array.is_numeric:
            raise ValueError(
                f"{array.name} has shape {array.shape} and dtype {array.dtype}. "
                "Save it as rows of real numbers."
            )
        check_width(array.name, array.width, _MAX_COLUMNS)
        beside = {name: other for name, other in others.items() if _is_column(other, array)}
        self._array = array
        self._beside = dict(enumerate(beside.values(), array.width))
        columns = [Column(position, str(position)) for position in range(array.width)]
        for position, name in enumerate(beside, array.width):
            columns.append(Column(position, name, aside="another array"))
        notes = []
        if unused := abbreviate([name for name in others if name not in beside]):
            notes.append(f"Left out the arrays {unused}; {options.spell('key')} chooses one.")
        super().__init__(array.name, columns, array.shape[0], options, notes)

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        beside = {p: self._beside[p] for p in positions if p in self._beside}
        step = batch_rows(self._array.width + sum(s.dtype.itemsize for s in beside.values()) // 8)
        left = self._array.shape[0] if n_rows is None else n_rows
        sources = (source.rows(step) for source in (self._array, *beside.values()))
        for rows, *vectors in zip(*sources, strict=True):
            if left > 0:
                others = (from_array(vector[:left, 0]) for vector in vectors)
                yield ArrayCells(rows[:left], dict(zip(beside, others, strict=True)))
            left -= len(rows)


def _is_column(other: _Stored, array: _Stored) -> bool:
    is_plain = other.dtype.kind in "biufUS" and 0 < other.dtype.itemsize <= MAX_LINE
    return is_plain and other.shape == array.shape[:1]


@contextmanager
def open_array(path: Path, options: ReadOptions) -> Iterator[Table]:
    if path.suffix.lower() == ".npy":
        array = _Stored(str(path), lambda: path.open("rb"), path.stat().st_size)
        yield ArrayTable(array, {}, options)
        return
    with path.open("rb") as file:
        arrays = _members(path, file)
        array = arrays.pop(_choose(path, arrays, options.key))
        yield ArrayTable(array, arrays, options)


def _members(path: Path, file: IO[bytes]) -> dict[str, _Stored]:
    @contextmanager
    def opened(open_file: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        try:
            yield open_file(*arguments)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a sound .npz file ({error}). Save it again."
            ) from error

    with opened(zipfile.ZipFile, file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        # zipfile unpacks the other kinds without a bound, and NumPy writes none of them.
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise zipfile.BadZipFile("it is compressed in a way that NumPy does not use")
    check_expansion(path, sum(member.file_size for member in members))
    names = [member.filename.removesuffix(".npy") for member in members]
    return {
        name: _Stored(f"{path}[{name}]", partial(opened, archive.open, member), member.file_size)
        for name, member in zip(names, members, strict=True)
    }


def _choose(path: Path, arrays: dict[str, _Stored], key: str | None) -> str:
    if {"format", "shape", "data"} <= arrays.keys():
        raise ValueError(f"{path} holds a sparse matrix. Load it in Python, or save it dense.")
    if {"format_version", "manifest"} <= arrays.keys():
        raise ValueError(
            f"{path} is a saved model or index, and no table. Name a file of rows in its place."
        )
    if key is None:
        numeric = {name: array.shape for name, array in arrays.items() if array.is_numeric}
        key = max(
            numeric, key=lambda name: (len(numeric[name]) > 1, math.prod(numeric[name])), default=""
        )
    if key not in arrays:
        wanted = f"array {key!r}" if key else "array of numbers"
        raise ValueError(f"{path} has no {wanted}. It has {abbreviate(list(arrays)) or 'none'}.")
    return key
