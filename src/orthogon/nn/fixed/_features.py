"""A fitted sampler as a layer."""

import copy
from typing import Any

from torch import Tensor

from orthogon.features._sampler import Sampler, feature_map_of, storable_copy
from orthogon.nn.backends import _modes
from orthogon.nn.backends._map_operator import features
from orthogon.nn.backends._maps import SamplerMap
from orthogon.nn.backends._precision import as_autocast_gives
from orthogon.nn.backends._tensors import cast, check_tensor, real_dtypes
from orthogon.nn.fixed._base import FixedLayer
from orthogon.storage._storable import has_tag


class RandomFeatures(FixedLayer):
    """A layer that computes the features of a fitted sampler, differentiably in its input.

    It gives `fitted_sampler.transform` along the last axis of a tensor, and has no parameters. The
    state dict holds what the sampler drew, so loading one replaces the features.

    Parameters
    ----------
    fitted_sampler : sampler
        One of orthogon's samplers, such as `RBFSampler`, after `fit`. Refitting it later does not
        change the layer. An `activation` must be a name, since torch cannot differentiate a NumPy
        function.

    Attributes
    ----------
    in_features : int
        The number of columns that the sampler was fitted on.
    out_features : int
        The number of features.

    See Also
    --------
    orthogon.RBFSampler : Features of the Gaussian kernel.
    Rotation : A fixed orthogonal transform as a layer.

    Examples
    --------
    >>> import torch
    >>> from orthogon import RBFSampler
    >>> x = torch.ones(5, 3)
    >>> RandomFeatures(RBFSampler(n_components=64).fit(x))(x).shape
    torch.Size([5, 64])
    """

    in_features: int
    out_features: int

    def __init__(self, fitted_sampler: Sampler) -> None:
        super().__init__(fitted_sampler)

    def forward(self, x: Tensor) -> Tensor:
        """Compute the features along the last axis.

        Parameters
        ----------
        x : Tensor of shape (..., in_features)
            Real input.

        Returns
        -------
        Tensor of shape (..., out_features)
            The features, in the floating dtype of `x` or else in float64.
        """
        check_tensor("The input", x, self.in_features)
        x, key = cast(x, real_dtypes(x)[1]), self._follow_buffer()
        if _modes.is_exporting_to_onnx():
            return as_autocast_gives(self._map.trace(x, "features"))
        return as_autocast_gives(features(x, key, self._feature))

    def extra_repr(self) -> str:
        """Describe the layer for `repr`.

        Returns
        -------
        str
            The sampler and its parameters.
        """
        self._follow_buffer()
        return repr(self._sampler)

    def _storable_source(self) -> Sampler:
        sampler = storable_copy(self._sampler)
        # A file cannot name a user's subclass, and the class that it extends has the same map.
        sampler.__class__ = next(kind for kind in type(sampler).__mro__ if has_tag(kind))
        return sampler

    def _set_source(self, stored: Any) -> None:
        if not isinstance(stored, Sampler):
            raise TypeError(f"RandomFeatures takes one of orthogon's samplers, got {stored!r}.")
        drawn = feature_map_of(stored)
        if callable(activation := drawn.nonlinearity):
            raise ValueError(
                f"The activation {activation!r} has no derivative that torch knows. Name one, or "
                'use "linear" and apply a torch function to the result.'
            )
        shape = drawn.n_inputs, drawn.n_outputs
        if hasattr(self, "_map") and shape != (self.in_features, self.out_features):
            raise ValueError(
                f"This layer takes {self.in_features} columns to {self.out_features}, and cannot "
                f"load a sampler that takes {shape[0]} to {shape[1]}."
            )
        self.in_features, self.out_features = shape
        self._sampler = copy.copy(stored)  # so that a later fit does not change this layer
        self._set_map(SamplerMap(drawn))
        self._feature = self._map.feature

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_sampler" not in state:  # a pickle of format 1 has the sampler inside the map
            state = state | {"_sampler": state["_map"].sampler}
        super().__setstate__(state)
