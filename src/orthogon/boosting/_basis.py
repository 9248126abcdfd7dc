"""The functions of each variable that a metric combines, and the table that holds the result."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.boosting._knots import soft_clipped
from orthogon.boosting._rows import Float32s
from orthogon.boosting._variables import Variables


def by_size(n_rows: float, few: float, many: float) -> float:
    """From a setting for 500 rows to one for 5,000. Few rows start nearer a linear model."""
    return float(np.interp(math.log10(n_rows / 500), [0, 1], [few, many]))


def embed(positions: Float32s, offsets: NDArray[np.int64], table: Float32s) -> Float32s:
    points = np.empty((len(positions), table.shape[1]), np.float32)
    core.embed(positions, offsets, table, points)
    return points


class _Group(NamedTuple):
    """Variables of like size, padded to one size so that one product serves them all."""

    bases: Float32s  # variables × rows of the table × basis functions
    rows: NDArray[np.intp]  # where each row goes in the table; padding goes to its spare last row
    functions: slice


class BasisFunctions:
    """Each variable's centred basis functions, at its rows of the table.

    A number has its soft-clipped standard score, a ramp for each step between knots (Gorishniy,
    Rubachev and Babenko, 2022), and a flag for missing. A category has indicators.
    """

    def __init__(
        self, variables: Variables, positions: Float32s, redundancy: float, *, plain: bool = False
    ) -> None:
        """There are `redundancy` rows for each independent one.

        With `plain`, a number has no ramps, and its score is scaled to a fixed range.
        """
        self.redundancy = redundancy
        ramps = 0 if plain else by_size(len(positions) / redundancy, 0.5, 1.4)
        self.offsets = variables.offsets
        self.n_rows = int(variables.n_rows.sum()) + 2
        masses = np.empty((self.n_rows, 16), np.float32)
        core.scatter(positions, self.offsets, np.ones((len(positions), 16), np.float32), masses)
        self.masses = masses[:, 0] / len(positions)
        by_rows = defaultdict(list)
        self.variance = 0.0
        self.n_functions = 0
        for variable, (first, size) in enumerate(zip(self.offsets, variables.n_rows, strict=True)):
            mass = self.masses[first : first + size]
            basis = _functions(variables, variable, positions[:, variable], ramps)
            basis -= mass @ basis
            basis[-1] *= mass[-1] > 0  # what was never seen lies at the centre
            self.variance += float((mass @ basis**2).sum())
            by_rows[4 * math.ceil(size / 4) if size <= 32 else size].append((variable, basis))
        self._groups = []
        owners = []
        for size, members in sorted(by_rows.items()):
            bases = np.zeros((len(members), size, size), np.float32)
            rows = np.full((len(members), size), self.n_rows - 1)
            for index, (variable, basis) in enumerate(members):
                bases[index, : len(basis), : basis.shape[1]] = basis
                rows[index, : len(basis)] = self.offsets[variable] + np.arange(len(basis))
                owners += [variable] * size
            first = self.n_functions
            self.n_functions = self.n_functions + rows.size
            self._groups.append(_Group(bases, rows, slice(first, self.n_functions)))
        self.owners = np.array(owners)  # the variable of each basis function

    def table(self, weights: Float32s) -> Float32s:
        table = np.zeros((self.n_rows, weights.shape[1]), np.float32)
        for bases, rows, functions in self._groups:
            table[rows] = bases @ weights[functions].reshape(*rows.shape, -1)
        return table

    def gradient(self, of_table: Float32s) -> Float32s:
        parts = [bases.swapaxes(1, 2) @ of_table[rows] for bases, rows, _ in self._groups]
        return np.concatenate([part.reshape(-1, of_table.shape[1]) for part in parts])

    def principal_axes(self, weights: Float32s, positions: Float32s, variance: float) -> Float32s:
        """From any `weights`, an orthogonal projection onto the leading axes, of this variance."""
        dim = weights.shape[1]
        positions = positions[:4000]
        table = np.empty((self.n_rows, dim), np.float32)
        for _ in range(3):  # subspace iteration
            points = embed(positions, self.offsets, self.table(weights))
            core.scatter(positions, self.offsets, points, table)
            axes = np.linalg.qr(self.gradient(table))[0]
            weights = np.pad(axes, [(0, 0), (0, dim - axes.shape[1])])
        found = float((embed(positions, self.offsets, self.table(weights)) ** 2).sum(axis=1).mean())
        return np.asarray(weights * math.sqrt(variance / max(found, 1e-6)))


def _functions(
    variables: Variables, variable: int, positions: Float32s, ramps: float
) -> NDArray[np.float64]:
    """`ramps` is the size of all of a number's ramps together."""
    size = int(variables.n_rows[variable])
    if variables.is_category[variable]:
        return np.eye(size)
    basis = np.zeros((size, size))
    values = variables.coarse_values(variable)
    present = positions[positions <= size - 2][:4000]
    steps = np.arange(size - 1)
    if variables.n_knots[variable] == 2:  # a rare indicator would have a large standard score
        basis[1, 0] = 1
    elif size > 2:
        values /= max(abs(values).max(), 1e-300)
        inner = present.clip(1, size - 3) if size > 8 else present  # away from any wild value
        scores = soft_clipped(values, np.interp(inner, steps, values))
        spread = np.interp(present, steps, scores).std() if ramps else np.ptp(scores) / 2
        basis[:-1, 0] = scores / max(spread, 0.1)
        height = ramps / math.sqrt(size - 2)
        basis[:-1, 1:-1] = height * np.tri(size - 1, size - 2, -1)
    basis[-1] = basis[np.rint(present).astype(int)].mean(axis=0)
    basis[-1, -1] = 1
    return basis
