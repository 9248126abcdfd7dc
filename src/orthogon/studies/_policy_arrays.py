"""A policy's layers on one NumPy vector of parameters, with dense gradients written out.

On minibatches of 64 rows, autograd's bookkeeping costs several times as much as the arithmetic.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from orthogon.nn import GivensLinear, ToeplitzLinear
from orthogon.studies._locomotion import Array


class _Dense:
    """A layer whose `backward` fills `gradient`, and returns the gradient for its input."""

    def __init__(self, layer: Any, gradient: Array) -> None:
        self.bias = layer.bias.detach().numpy()
        self.for_bias = gradient[-len(layer.bias) :]
        self.weight = layer.weight.detach().numpy()
        self.for_weight = gradient[: -len(layer.bias)]

    def forward(self, x: Array) -> Array:
        y: Array = np.dot(x, self.weight.T)
        y += self.bias
        return y

    def backward(self, x: Array, pulled: Array) -> Array:
        self._store(np.dot(pulled.T, x).ravel())
        pulled.sum(0, out=self.for_bias)
        for_x: Array = np.dot(pulled, self.weight)
        return for_x

    def _store(self, for_matrix: Array) -> None:
        self.for_weight[:] = for_matrix


class _Toeplitz(_Dense):
    def __init__(self, layer: Any, gradient: Array) -> None:
        super().__init__(layer, gradient)
        self.diagonals = layer.diagonals.detach().numpy()
        rows, columns = np.indices(self.weight.shape)
        self.places = rows - columns + layer.in_features - 1

    def forward(self, x: Array) -> Array:
        self.weight = self.diagonals.take(self.places)
        return super().forward(x)

    def _store(self, for_matrix: Array) -> None:
        self.for_weight[:] = np.bincount(self.places.ravel(), for_matrix)


class _Givens:
    """The layer itself, whose native backward pass autograd calls in a single step."""

    def __init__(self, layer: Any, gradient: Array) -> None:
        self.layer = layer
        self.parameters = list(layer.parameters())
        self.gradient = gradient

    def forward(self, x: Array) -> Array:
        self.x = torch.from_numpy(x).requires_grad_()
        self.y = self.layer(self.x)
        y: Array = self.y.detach().numpy()
        return y

    def backward(self, x: Array, pulled: Array) -> Array:
        parts = torch.autograd.grad(self.y, [self.x, *self.parameters], torch.from_numpy(pulled))
        np.concatenate([part.numpy() for part in parts[1:]], out=self.gradient)
        for_x: Array = parts[0].numpy()
        return for_x


_LAYERS: dict[type, Any] = {nn.Linear: _Dense, ToeplitzLinear: _Toeplitz, GivensLinear: _Givens}


class _Network:
    """Layers with tanh between them. `backward` refers to the latest call."""

    def __init__(self, layers: list[Any]) -> None:
        self._layers = layers

    def __call__(self, x: Array) -> Array:
        self._inputs = [x]
        for layer in self._layers[:-1]:
            self._inputs.append(np.tanh(layer.forward(self._inputs[-1])))
        y: Array = self._layers[-1].forward(self._inputs[-1])
        return y

    def backward(self, pulled: Array) -> None:
        for layer, x in zip(self._layers[:0:-1], self._inputs[:0:-1], strict=True):
            pulled = layer.backward(x, pulled)
            pulled -= pulled * x * x
        self._layers[0].backward(self._inputs[0], pulled)


class PolicyArrays:
    """A Stable-Baselines3 policy's actor and critic, whose parameters become views of `values`.

    `gradient` is laid out as `values` is, and `factors` multiplies the rate of each entry.
    """

    def __init__(self, policy: Any) -> None:
        actor = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
        critic = [*policy.mlp_extractor.value_net[::2], policy.value_net]
        parameters = [policy.log_std, *(p for layer in actor + critic for p in layer.parameters())]
        vector = nn.utils.parameters_to_vector(parameters).detach()
        nn.utils.vector_to_parameters(vector, parameters)
        self.values = vector.numpy()
        self.gradient = torch.zeros_like(vector).numpy()
        faster = {p for group in policy.optimizer.param_groups[1:] for p in group["params"]}
        factors = np.array([policy.lr_factor if p in faster else 1 for p in parameters], np.float32)
        self.factors = factors.repeat([p.numel() for p in parameters])

        sizes = [sum(p.numel() for p in layer.parameters()) for layer in actor + critic]
        self.log_std = policy.log_std.detach().numpy()
        starts = np.cumsum([len(self.log_std), *sizes[:-1]])
        self.for_log_std, *parts = np.split(self.gradient, starts)
        layers = [
            _LAYERS[type(layer)](layer, part)
            for layer, part in zip(actor + critic, parts, strict=True)
        ]
        self.actor = _Network(layers[: len(actor)])
        self.critic = _Network(layers[len(actor) :])
