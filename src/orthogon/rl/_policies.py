"""Actor-critic policies whose actor is made of structured layers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from orthogon._utils._checks import check_number
from orthogon.nn import GivensLinear, ToeplitzLinear

_PAPERS_ROTATIONS = 200


class _StructuredPolicy(ActorCriticPolicy):
    # The gains that Stable-Baselines3 gives its own layers. It never touches ours.
    _hidden_gain, _head_gain = math.sqrt(2), 0.01

    def __init__(self, *args: Any, lr_factor: float, **kwargs: Any) -> None:
        self.lr_factor = check_number("lr_factor", lr_factor, positive=True)
        super().__init__(*args, **kwargs)

    def _layers(self, shapes: list[tuple[int, int]]) -> Sequence[nn.Module]:
        """A layer for each (inputs, outputs), with the action head last."""
        raise NotImplementedError

    def _set_gain(self, layer: Any, gain: float) -> None:
        """Give it the size of an orthogonal matrix times `gain`, and no bias."""
        raise NotImplementedError

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        hidden = self.mlp_extractor.policy_net
        places = [i for i, module in enumerate(hidden) if isinstance(module, nn.Linear)]
        dense: list[Any] = [*(hidden[i] for i in places), self.action_net]
        layers = self._layers([(layer.in_features, layer.out_features) for layer in dense])
        if self.ortho_init:
            for layer in layers:
                self._set_gain(layer, self._head_gain if layer is layers[-1] else self._hidden_gain)
        for place, layer in zip(places, layers, strict=False):
            hidden[place] = layer
        self.action_net = layers[-1]

        faster = {p for layer in layers for name, p in layer.named_parameters() if name != "bias"}
        groups = [{"params": [p for p in self.parameters() if (p in faster) == f]} for f in (0, 1)]
        self.optimizer = self.optimizer_class(groups, lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]
        # Stable-Baselines3 sets every group's rate before it trains, so ours lasts for a step.
        self.optimizer.register_step_pre_hook(self._raise_rate)
        self.optimizer.register_step_post_hook(self._restore_rate)

    def _raise_rate(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        optimizer.param_groups[1]["lr"] = optimizer.param_groups[0]["lr"] * self.lr_factor

    def _restore_rate(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        optimizer.param_groups[1]["lr"] = optimizer.param_groups[0]["lr"]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"lr_factor": self.lr_factor}


class KamaPolicy(_StructuredPolicy):
    """`MlpPolicy`, with a `GivensLinear` for each of the actor's layers. The critic stays dense.

    Use it as in `PPO(KamaPolicy, env)` or `TRPO(KamaPolicy, env)`. `policy_kwargs` takes all that
    `MlpPolicy` does, and these:

    Parameters
    ----------
    n_rotations
        One count for all layers, or one for each with the action head last. By default 200, or
        more if a layer needs that to connect every input to every output.
    lr_factor
        The angles and scales learn at this many times the learning rate. There are few of them, so
        at the same rate they would move the policy less than a dense matrix does. TRPO sets the
        actor's step itself, and ignores this.
    """

    # An angle moves an output in proportion to its scale, so the usual head of 0.01 would leave
    # nearly all of the actor idle at first. Smaller hidden gains keep the first actions small.
    _hidden_gain, _head_gain = 0.7, 0.3

    def __init__(
        self,
        *args: Any,
        n_rotations: int | Sequence[int] | None = None,
        lr_factor: float = 10,
        **kwargs: Any,
    ) -> None:
        self.n_rotations = n_rotations
        super().__init__(*args, lr_factor=lr_factor, **kwargs)

    def _layers(self, shapes: list[tuple[int, int]]) -> Sequence[nn.Module]:
        counts: Any = self.n_rotations
        if counts is None:
            counts = [max(_PAPERS_ROTATIONS, n + m - 2) * (n * m > 1) for n, m in shapes]
        elif np.ndim(counts) == 0:
            counts = [counts] * len(shapes)
        elif len(counts) != len(shapes):
            raise ValueError(
                f"n_rotations needs a count for each of the actor's {len(shapes)} layers, the "
                f"action head included; got {counts}."
            )
        return [GivensLinear(*shape, count) for shape, count in zip(shapes, counts, strict=True)]

    def _set_gain(self, layer: Any, gain: float) -> None:
        nn.init.constant_(layer.scale, gain)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"n_rotations": self.n_rotations}


class ToeplitzPolicy(_StructuredPolicy):
    """`MlpPolicy`, with a `ToeplitzLinear` for each of the actor's layers.

    The diagonals learn at `lr_factor` times the learning rate, as `KamaPolicy`'s angles do.
    """

    def __init__(self, *args: Any, lr_factor: float = 1, **kwargs: Any) -> None:
        super().__init__(*args, lr_factor=lr_factor, **kwargs)

    def _layers(self, shapes: list[tuple[int, int]]) -> Sequence[nn.Module]:
        return [ToeplitzLinear(*shape) for shape in shapes]

    def _set_gain(self, layer: Any, gain: float) -> None:
        nn.init.normal_(
            layer.diagonals, std=gain / max(layer.in_features, layer.out_features) ** 0.5
        )
        nn.init.zeros_(layer.bias)
