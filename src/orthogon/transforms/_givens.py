"""The module in which released pickles look for `Givens`."""

from orthogon.transforms._base import Givens

__all__ = ["Givens"]
