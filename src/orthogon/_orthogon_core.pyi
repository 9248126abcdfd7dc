import enum
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

instruction_set: str
runnable_instruction_sets: list[str]
compiler: str

def thread_limit() -> int: ...
def set_thread_limit(count: int, /) -> None: ...
def swap_own_limit(count: int, /) -> int: ...

class FeatureKind(enum.Enum):
    linear = 0
    sign = 1
    step = 2
    relu = 3
    cos = 4
    erf = 5
    tanh = 6
    softmax = 7
    fourier = 8

class Feature:
    def __init__(
        self,
        kind: FeatureKind,
        outputs: int,
        scale: float = ...,
        amplitude: float = ...,
        phase: float = ...,
    ) -> None: ...
    @property
    def kind(self) -> FeatureKind: ...
    @property
    def outputs(self) -> int: ...
    @property
    def scale(self) -> float: ...
    @property
    def amplitude(self) -> float: ...
    @property
    def phase(self) -> float: ...

# The classes below exist once in each of the submodules `single` and `double`.

class _Program:
    def __init__(self, dim: int, /) -> None: ...
    def add_signs(self, offset: int, signs: NDArray[np.int8], /) -> None: ...
    def add_hadamard(self, offset: int, size: int, scale: float, /) -> None: ...
    def add_layer(self, offset: int, stride: int, angles: NDArray[np.float64], /) -> None: ...
    def add_givens(self, pairs: NDArray[np.uint32], angles: NDArray[np.float64], /) -> None: ...
    def add_permutation(self, sources: NDArray[np.uint32], /) -> None: ...
    def add_dense(self, matrix: NDArray[np.float64], /) -> None: ...
    def apply(self, x: NDArray[Any], out: NDArray[Any], interruptible: bool, /) -> None: ...

class _Directions:
    def project(
        self, x: NDArray[Any], lengths: NDArray[Any], feature: Feature, out: NDArray[Any]
    ) -> tuple[bool, float]: ...
    def project_sparse(
        self,
        values: NDArray[Any],
        columns: NDArray[Any],
        starts: NDArray[Any],
        n_columns: int,
        lengths: NDArray[Any],
        feature: Feature,
        out: NDArray[Any],
    ) -> tuple[bool, float]: ...
    def hash(
        self, x: NDArray[Any], offsets: NDArray[Any], group: int, out: NDArray[np.uint8]
    ) -> bool: ...
    def hash_sparse(
        self,
        values: NDArray[Any],
        columns: NDArray[Any],
        starts: NDArray[Any],
        n_columns: int,
        offsets: NDArray[Any],
        group: int,
        out: NDArray[np.uint8],
    ) -> bool: ...

class _Stack(_Directions):
    def add(self, program: _Program, count: int, /) -> None: ...
    @property
    def cost(self) -> float: ...

class _Matrix(_Directions):
    def __init__(self, rows: int, columns: int, for_sparse: bool, /) -> None: ...
    def set_columns(self, first: int, columns: NDArray[np.float64], /) -> None: ...

class _Precision(Protocol):
    Program: type[_Program]
    Stack: type[_Stack]
    Matrix: type[_Matrix]
    def product_cost(self, values: float, outputs: int, sparse: bool, /) -> float: ...
    # For the arguments of these functions, see native/binding/layers.h.
    def givens_forward(self, *arrays: NDArray[Any]) -> None: ...
    def givens_backward(self, *arrays: NDArray[Any]) -> None: ...
    def givens_second(self, *arrays: NDArray[Any]) -> None: ...
    def recur_forward(self, *arrays: NDArray[Any]) -> None: ...
    def recur_backward(self, *arrays: NDArray[Any]) -> None: ...
    def turn_forward(self, *arrays: NDArray[Any]) -> None: ...
    def turn_backward(self, *arrays: NDArray[Any]) -> None: ...

single: _Precision
double: _Precision

class Loss(enum.Enum):
    squared = 0
    logistic = 1
    softmax = 2

# For the arguments of these functions, see native/binding/fourier.h.
def fourier_apply(*arrays: NDArray[Any]) -> None: ...
def fourier_gradient(*arguments: NDArray[Any] | Loss | None) -> None: ...
def fourier_gram(*arrays: NDArray[Any]) -> None: ...
def embed(*arrays: NDArray[Any]) -> None: ...
def scatter(*arrays: NDArray[Any]) -> None: ...
def locate(*arrays: NDArray[Any]) -> None: ...

block_rows: int
segment_rows: int

class Metric(enum.Enum):
    cosine = 0
    ip = 1
    l2 = 2

# For the arguments of these methods, see native/binding/search.h.
class TrellisCode:
    def __init__(
        self,
        groups: list[tuple[int, list[float], float]],
        metric: Metric,
        scale_bits: int,
        correction_bits: int,
        /,
    ) -> None: ...
    @property
    def bytes(self) -> int: ...
    def encode(self, *arrays: NDArray[Any]) -> None: ...
    def decode(self, *arrays: NDArray[Any]) -> None: ...
    def search(
        self, segments: list[NDArray[np.uint32]], n_rows: int, /, *arrays: NDArray[Any] | None
    ) -> None: ...

def mark_members(segments: list[NDArray[np.int64]], /, *arrays: NDArray[Any]) -> None: ...
