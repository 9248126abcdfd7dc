"""The nonlinearities of random features in plain torch, and their derivatives."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Feature(NamedTuple):
    """A nonlinearity and its constants. The fields are documented on the core's `Feature`."""

    kind: str
    outputs: int
    scale: float
    amplitude: float
    phase: float

    @property
    def n_directions(self) -> int:
        return (self.outputs + 1) // 2 if self.kind == "fourier" else self.outputs

    def values(self, x: Tensor, projections: Tensor) -> Tensor:
        a = projections * self.scale
        if self.kind == "softmax":
            return torch.exp(a + self.phase - x.square().sum(-1, keepdim=True) / 2)
        if self.kind == "fourier":
            paired, odd = a[..., : self.outputs // 2], a[..., self.outputs // 2 :]
            return self.amplitude * torch.cat(
                [paired.cos(), paired.sin(), (odd + self.phase).cos()], -1
            )
        return self.amplitude * _FUNCTIONS[self.kind](a)

    def pull_back(self, gradient: Tensor, values: Tensor, project: Callable[[], Tensor]) -> Tensor:
        """Return the gradient with respect to the projections.

        `project` recomputes the projections. It is called only if `values` do not fix the slope.
        """
        if self.kind == "softmax":
            return gradient * values * self.scale
        if self.kind == "fourier":
            n = self.outputs // 2
            cos, sin = values[..., :n], values[..., n : 2 * n]
            pulled = gradient[..., n : 2 * n] * cos - gradient[..., :n] * sin
            if self.outputs % 2:
                slope = -self.amplitude * (project()[..., n:] * self.scale + self.phase).sin()
                pulled = torch.cat([pulled, gradient[..., -1:] * slope], -1)
            return pulled * self.scale
        gradient = gradient * (self.amplitude * self.scale)
        if self.kind == "relu":
            return gradient * (values > 0)
        if self.kind == "tanh":
            return gradient * (1 - (values / self.amplitude).square())
        if self.kind == "cos":
            return gradient * -(project() * self.scale).sin()
        if self.kind == "erf":
            return gradient * (2 / math.sqrt(math.pi)) * (-(project() * self.scale).square()).exp()
        return gradient if self.kind == "linear" else gradient * 0


# Zero counts as positive, and NaN passes through.
_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": torch.positive,
    "sign": lambda a: torch.where(a < 0, -1, 1) + a * 0,
    "step": lambda a: (a >= 0) + a * 0,
    "relu": torch.relu,
    "cos": torch.cos,
    "erf": torch.erf,
    "tanh": torch.tanh,
}
