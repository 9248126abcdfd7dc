"""What a module declares about itself, for functions that search a whole model.

`param_groups` and `zas_` test for these base classes, so neither imports the layers that it finds.
"""

from collections.abc import Iterable

from torch import Tensor, nn


class HasOrthogonalParameters(nn.Module):
    """A module with parameters that belong in the orthogonal group of `param_groups`."""

    def _orthogonal_parameters(self) -> Iterable[Tensor]:
        """Return the parameters that determine an orthogonal matrix."""
        raise NotImplementedError


class TracingLeaf(nn.Module):
    """A module that `zas_` records as one call, because torch.fx cannot trace its `forward`."""
