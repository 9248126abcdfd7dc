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

_DEFAULT_ROTATIONS = 200  # per layer, as in the KAMA paper's experiments with PPO

# The default `lr_factor` of a saved optimiser that does not record its own.
_FORMAT_1_FACTOR = 10

# What the algorithms that cannot use these policies first ask of one.
_OFF_POLICY_PARTS = ("actor", "critic", "q_net", "quantile_net")
_ON_POLICY_ONLY = (
    "it works with PPO, A2C and TRPO, and not with SAC, TD3, DDPG, DQN or other off-policy "
    "algorithms. Use one of those three."
)


class _StructuredPolicy(ActorCriticPolicy):
    """Base class of the policies that replace each dense layer of the actor."""

    # The gains that Stable-Baselines3 gives dense layers. It does not initialise structured ones.
    _hidden_gain, _head_gain = math.sqrt(2), 0.01

    def __init__(self, *args: Any, lr_factor: float, **kwargs: Any) -> None:
        if "n_critics" in kwargs:  # which DDPG adds
            raise TypeError(f"{type(self).__name__} takes no n_critics: {_ON_POLICY_ONLY}")
        self.lr_factor = check_number("lr_factor", lr_factor, positive=True)
        super().__init__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _OFF_POLICY_PARTS:
            raise AttributeError(f"{type(self).__name__} has no {name}: {_ON_POLICY_ONLY}")
        return super().__getattr__(name)

    def _layers(self, shapes: list[tuple[int, int]]) -> Sequence[nn.Module]:
        """Make a layer for each (inputs, outputs) pair. The last is the action head."""
        raise NotImplementedError

    def _set_gain(self, layer: Any, gain: float) -> None:
        """Initialise a layer to the scale of an orthogonal matrix times `gain`, with zero bias."""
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
        self._add_hooks()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._add_hooks()  # a copied or unpickled optimiser has lost them

    def _add_hooks(self) -> None:
        # Stable-Baselines3 overwrites every group's rate before it trains, so hooks apply
        # `lr_factor` before each step and remove it afterwards.
        self.optimizer.register_step_pre_hook(self._raise_rate)
        self.optimizer.register_step_post_hook(self._restore_rate)

    def _raise_rate(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        optimizer.param_groups[1]["lr"] = optimizer.param_groups[0]["lr"] * self.lr_factor

    def _restore_rate(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        optimizer.param_groups[1]["lr"] = optimizer.param_groups[0]["lr"]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"lr_factor": self.lr_factor}


class KamaPolicy(_StructuredPolicy):
    """An actor-critic policy in which each layer of the actor is a `GivensLinear`.

    It replaces Stable-Baselines3's `MlpPolicy`, as in `PPO(KamaPolicy, env)` or
    `TRPO(KamaPolicy, env)`, and works with A2C but not with off-policy algorithms such as SAC.
    The critic stays dense. Pass the keyword arguments in `policy_kwargs`.

    Parameters
    ----------
    *args : tuple
        The observation space, the action space and the learning-rate schedule, which the algorithm
        passes.
    n_rotations : int, sequence of int or None, default=None
        One count for all layers, or one for each with the action head last. None gives 200, or
        more if a layer needs that to connect every input to every output.
    lr_factor : float or None, default=None
        The angles and scales learn at this many times the learning rate. None is the square root
        of a dense actor's weights over the number of angles, to the nearest half. TRPO bounds the
        actor's step by its KL divergence, and ignores this.
    **kwargs : dict
        Any argument of `MlpPolicy`, such as `net_arch`.

    See Also
    --------
    ToeplitzPolicy : A policy of Toeplitz layers.
    export_actor : Write the trained actor to a file that needs no torch.
    orthogon.nn.GivensLinear : The layer.

    Notes
    -----
    Adam moves each parameter by about the learning rate, so P parameters move the policy about √P
    times as far as one. The default `lr_factor` therefore gives a batch a dense policy's step.

    A saved policy loads with the factor that it had, whatever the default.

    References
    ----------
    .. [1] K. Choromanski et al., "KAMA-NNs: low-dimensional rotation based neural networks",
       AISTATS, 2019.

    Examples
    --------
     from stable_baselines3 import PPO
     model = PPO(KamaPolicy, "CartPole-v1", policy_kwargs={"n_rotations": 100}, device="cpu")
     model.policy.action_net
    GivensLinear(in_features=64, out_features=2, n_rotations=100, bias=True)
    """

    # An angle moves an output in proportion to its scale, so with the usual head gain of 0.01
    # almost none of the actor would learn at first. Lower hidden gains keep early actions small.
    _hidden_gain, _head_gain = 0.7, 0.3
    _derives_factor = False

    def __init__(
        self,
        *args: Any,
        n_rotations: int | Sequence[int] | None = None,
        lr_factor: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.n_rotations = n_rotations
        self._derives_factor = lr_factor is None
        super().__init__(*args, lr_factor=1 if lr_factor is None else lr_factor, **kwargs)
        if self._derives_factor:
            self.lr_factor = self._factor_of_a_dense_step()

    def _factor_of_a_dense_step(self) -> float:
        actor = *self.mlp_extractor.policy_net, self.action_net
        layers = [layer for layer in actor if isinstance(layer, GivensLinear)]
        n_weights = sum(layer.in_features * layer.out_features for layer in layers)
        n_angles = sum(len(layer.angles) for layer in layers)
        return max(round(2 * math.sqrt(n_weights / max(n_angles, 1))), 1) / 2

    def _add_hooks(self) -> None:
        super()._add_hooks()
        self.optimizer.register_state_dict_pre_hook(self._save_factor)
        self.optimizer.register_load_state_dict_post_hook(self._follow_saved_factor)

    def _save_factor(self, optimizer: torch.optim.Optimizer) -> None:
        optimizer.param_groups[1]["lr_factor"] = self.lr_factor

    def _follow_saved_factor(self, optimizer: torch.optim.Optimizer) -> None:
        if self._derives_factor:
            self.lr_factor = optimizer.param_groups[1].get("lr_factor", _FORMAT_1_FACTOR)

    def _layers(self, shapes: list[tuple[int, int]]) -> Sequence[nn.Module]:
        counts: Any = self.n_rotations
        if counts is None:
            counts = [max(_DEFAULT_ROTATIONS, n + m - 2) * (n * m > 1) for n, m in shapes]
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
    """An actor-critic policy in which each layer of the actor is a `ToeplitzLinear`.

    It replaces Stable-Baselines3's `MlpPolicy`, as in `PPO(ToeplitzPolicy, env)`. The critic stays
    dense. Pass the keyword arguments in `policy_kwargs`.

    Parameters
    ----------
    *args : tuple
        The observation space, the action space and the learning-rate schedule, which the algorithm
        passes.
    lr_factor : float, default=1
        The diagonals learn at this many times the learning rate. TRPO sets the actor's step itself,
        and ignores this.
    **kwargs : dict
        Any argument of `MlpPolicy`, such as `net_arch`.

    See Also
    --------
    KamaPolicy : A policy of Givens rotations.
    export_actor : Write the trained actor to a file that needs no torch.
    orthogon.nn.ToeplitzLinear : The layer.

    Examples
    --------
     from stable_baselines3 import PPO
     PPO(ToeplitzPolicy, "CartPole-v1", device="cpu").policy.action_net
    ToeplitzLinear(in_features=64, out_features=2, bias=True)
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
