"""The interface that every transform shares, and `Givens`, which every transform converts to.

The two classes refer to each other, so they share a module.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size
from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import PRECISIONS
from orthogon.storage._storable import Storable, has_tag
from orthogon.transforms._arrays import apply_along, as_array
from orthogon.transforms._factorize import factorize
from orthogon.transforms._stages import Rotations, Signs, Stage

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

    from orthogon._orthogon_core import _Program


class Transform(Storable):
    """An orthogonal dim × dim matrix M that is applied rather than stored.

    This is the base class of the transforms, and the type of their products and inverses. A
    transform is immutable. Create one through a subclass, such as `HadamardChain`.

    Parameters
    ----------
    dim : int
        The number of rows and of columns of M.
    stages : iterable of Stage
        The orthogonal factors of M, in the order in which they act on a vector. An empty list
        gives the identity.

    See Also
    --------
    HadamardChain : The fastest random rotation.
    Haar : An exactly uniform orthogonal matrix.
    Givens : A product of given plane rotations.
    GaussianEnsemble : Gaussian directions made from transforms.

    Notes
    -----
    A new transform is one file in `orthogon/transforms/`, with a subclass that has:

    - a constructor `(dim, *, ..., random_state=None)`, which checks its arguments, draws its
      stages from `make_stream(random_state)`, and calls `super().__init__(dim, stages)`;
    - a `_tag`, the string that names the class in saved files and never changes;
    - optionally `_mixes_when_narrow = True`, if a draw is close to uniform even on a few
      coordinates. Otherwise ensembles pad narrow data to 64 columns.

    The stages are the classes in `_stages.py`, which is private. They and `dim` are the whole
    saved state, since `load` does not call the subclass's constructor. The subclass needs no other
    method, and can be passed as `method` to any estimator.

    Examples
    --------
    >>> from orthogon import HadamardChain
    >>> t = HadamardChain(5, random_state=0)
    >>> t.T.apply(t.apply([1, 2, 3, 4, 5])).round(9)
    array([1., 2., 3., 4., 5.])
    >>> t @ t.T
    <Transform of dim 5>
    """

    _tag = "Transform"
    _fields = ("dim", "stages")

    # Whether a draw is close to uniform even on a few coordinates. Ensembles pad the others.
    _mixes_when_narrow: ClassVar[bool] = False

    # Makes NumPy defer `array @ transform` to __rmatmul__.
    __array_ufunc__ = None

    def __init__(self, dim: int, stages: Iterable[Stage]) -> None:
        self._dim = check_count("dim", dim, MAX_DIM)
        self._stages = tuple(stages)
        self._programs: dict[np.dtype[Any], _Program] = {}
        for stage in self._stages:
            if not stage.fits(self._dim):
                raise ValueError(f"A {type(stage).__name__} stage does not fit dim={dim}.")

    @property
    def dim(self) -> int:
        """The number of rows and of columns of M."""
        return self._dim

    def apply(
        self, x: ArrayLike, *, axis: int = -1, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """Multiply each vector along an axis by M, which for rows is ``x @ M.T``.

        Parameters
        ----------
        x : array-like
            Real or complex values, with length `dim` along `axis`. NaN passes through.
        axis : int, default=-1
            The axis to transform.
        out : ndarray or None, default=None
            Receives the result, and must have its shape and dtype. Pass `x` to work in place.

        Returns
        -------
        ndarray
            The result, with the shape of `x`. Floating and complex dtypes are kept; integers and
            booleans give float64.
        """
        array, index = as_array(x, axis)
        if array.shape[index] != self._dim:
            raise ValueError(
                f"This transform has dim={self._dim}, but the input has length "
                f"{array.shape[index]} along axis {axis} of shape {array.shape}. "
                "Choose another axis, or make the transform at that width."
            )
        return apply_along(self._program, array, index, out)

    @property
    def T(self) -> Transform:
        """The transpose of M, which is also its inverse, as a `Transform`."""
        return self._transpose

    @cached_property
    def _transpose(self) -> Transform:
        return Transform(self._dim, (stage.inverse() for stage in reversed(self._stages)))

    @overload
    def __matmul__(self, other: Transform) -> Transform: ...
    @overload
    def __matmul__(self, other: ArrayLike) -> NDArray[Any]: ...
    def __matmul__(self, other: Transform | ArrayLike) -> Transform | NDArray[Any]:
        """Compute ``M @ other``.

        Parameters
        ----------
        other : Transform or array-like
            A transform of the same `dim`, a vector of that length, or matrices with `dim` rows.

        Returns
        -------
        Transform or ndarray
            The product: a transform if `other` is one, and otherwise an array.
        """
        if not isinstance(other, Transform):
            array, _ = as_array(other, -1)
            return self.apply(array, axis=-2 if array.ndim > 1 else -1)
        if other.dim != self._dim:
            raise ValueError(f"Transforms must have one dim, got {self._dim} and {other.dim}.")
        return Transform(self._dim, other._stages + self._stages)

    def __rmatmul__(self, other: ArrayLike) -> NDArray[Any]:
        """Compute ``other @ M``.

        Parameters
        ----------
        other : array-like of shape (..., dim)
            A vector, or rows.

        Returns
        -------
        ndarray of shape (..., dim)
            The product, in the dtype that `apply` would give.
        """
        return self.T.apply(other)

    def matrix(self) -> NDArray[np.float64]:
        """Build M as a dense array.

        Returns
        -------
        ndarray of shape (dim, dim)
            A new float64 array.
        """
        check_matrix_size(self._dim, self._dim, "Use apply, which needs no matrix.")
        identity = np.eye(self._dim)
        return self.T.apply(identity, out=identity)

    def to_givens(self) -> Givens:
        """Factorise M into signs followed by Givens rotations.

        Returns
        -------
        Givens
            A transform with the same matrix, up to rounding.
        """
        signs, pairs, angles = factorize(self._dim, self._stages)
        return Givens(self._dim, pairs, angles, signs=signs)

    def as_linear_operator(self) -> LinearOperator:
        """Wrap M for SciPy's iterative solvers.

        Returns
        -------
        scipy.sparse.linalg.LinearOperator
            A float64 operator that multiplies by M and by its transpose, with no dense matrix.
        """
        from scipy.sparse.linalg import LinearOperator

        forward, backward = self.__matmul__, self.T.__matmul__
        return LinearOperator(
            (self._dim, self._dim),
            matvec=forward,
            matmat=forward,
            rmatvec=backward,
            rmatmat=backward,
            dtype=np.float64,
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of dim {self._dim}>"

    def _program(self, dtype: np.dtype[Any]) -> _Program:
        if (program := self._programs.get(dtype)) is None:
            program = PRECISIONS[dtype].Program(self._dim)
            for stage in self._stages:
                stage.add_to(program)
            self._programs[dtype] = program
        return program

    def _storable(self) -> Transform:
        """This transform; or, as a file cannot name a user's subclass, a plain copy of one."""
        return self if has_tag(type(self)) else Transform(self._dim, self._stages)

    def _state(self) -> dict[str, Any]:
        return {"dim": self._dim, "stages": self._stages}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        transform = cls.__new__(cls)
        Transform.__init__(transform, **state)
        return transform

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "_transpose"}
        return kept | {"_programs": {}}


class Givens(Transform):
    """A product of Givens rotations, applied after optional sign changes.

    `pairs[k]` is rotated by `angles[k]`, for k = 0, 1, … in turn. The rotation of (i, j) by θ has
    cos θ at (i, i) and (j, j), −sin θ at (i, j), and sin θ at (j, i). Every orthogonal matrix can
    be written in this form.

    Parameters
    ----------
    dim : int
        The number of rows and of columns.
    pairs : array-like of int, of shape (n_rotations, 2)
        The two different coordinates of each rotation, from 0 to dim − 1.
    angles : array-like of shape (n_rotations,)
        The angle of each rotation, in radians.
    signs : array-like of shape (dim,) or None, default=None
        A factor of 1 or -1 for each coordinate, applied before the rotations. None is all ones.

    See Also
    --------
    Transform.to_givens : Convert any transform to this form.
    Kac : Rotations of random pairs by random angles.
    givens_descent : Find rotations that minimise a function.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import Givens
    >>> Givens(2, [(0, 1)], [np.pi / 2]).apply([1, 0]).round(9)
    array([0., 1.])
    """

    _tag = "Givens"

    def __init__(
        self, dim: int, pairs: ArrayLike, angles: ArrayLike, *, signs: ArrayLike | None = None
    ) -> None:
        dim = check_count("dim", dim, MAX_DIM)
        first = Signs(np.ones(dim, np.int8) if signs is None else signs)
        rotations = Rotations(pairs, angles)
        if len(first.signs) != dim:
            raise ValueError(
                f"signs needs one entry per coordinate, {dim}, got {len(first.signs)}."
            )
        if not rotations.fits(dim):
            raise ValueError(
                f"pairs must hold coordinates from 0 to {dim - 1}, got {rotations.pairs.max()}."
            )
        super().__init__(dim, [first, rotations])

    @property
    def signs(self) -> NDArray[np.int8]:
        """The factor, 1 or -1, of each coordinate, as a read-only array of shape (dim,)."""
        return cast(Signs, self._stages[0]).signs

    @property
    def pairs(self) -> NDArray[np.int64]:
        """The rotated coordinates, as a new array of shape (n_rotations, 2)."""
        return cast(Rotations, self._stages[1]).pairs.astype(np.int64)

    @property
    def angles(self) -> NDArray[np.float64]:
        """The angles in radians, as a read-only array of shape (n_rotations,)."""
        return cast(Rotations, self._stages[1]).angles

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        first, rotations = state["stages"]
        transform = cls.__new__(cls)
        Givens.__init__(
            transform, state["dim"], rotations.pairs, rotations.angles, signs=first.signs
        )
        return transform
