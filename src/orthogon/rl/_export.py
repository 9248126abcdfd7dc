"""Export a trained actor to a file that needs no torch."""

import os
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from orthogon._actor import ACTIVATIONS, Actor
from orthogon.nn import GivensLinear, ToeplitzLinear
from orthogon.storage._file import save

# For each class of layer, the tensors that the file holds.
_TENSORS: dict[type, tuple[str, ...]] = {
    GivensLinear: ("pairs", "angles", "scale", "bias"),
    ToeplitzLinear: ("diagonals", "bias"),
    nn.Linear: ("weight", "bias"),
}


def export_actor(
    model: Any, path: str | os.PathLike[str], *, normalizer: VecNormalize | None = None
) -> None:
    """Write a model's deterministic actor, with its observation normalisation, to a file.

    `orthogon.load(path)(observation)` then gives what `model.predict(..., deterministic=True)`
    gives for the normalised observation, and needs only NumPy. A discrete action counts from its
    space's `start`, which `predict` ignores. Behind a `VecFrameStack`, the actor takes a stack of
    raw observations.

    Parameters
    ----------
    model : PPO, TRPO or A2C
        A model with a `KamaPolicy`, a `ToeplitzPolicy` or an `MlpPolicy`. Its observations must be
        a `Box` that is not an image, and its activations tanh or ReLU.
    path : str or path-like
        The file to write, in the format of `orthogon.save`.
    normalizer : VecNormalize or None, default=None
        The observation statistics. None takes those of the model's environment, if it has any. A
        model that was trained with them and loaded without its environment needs this argument.

    See Also
    --------
    orthogon.load : Read the actor back.
    KamaPolicy : A policy whose exported actor is a few hundred angles.

    Examples
    --------
     import tempfile
     import orthogon
     from stable_baselines3 import PPO
     model = PPO("MlpPolicy", "CartPole-v1", device="cpu")
     with tempfile.TemporaryDirectory() as folder:
    ...     export_actor(model, f"{folder}/actor.npz")
    ...     actor = orthogon.load(f"{folder}/actor.npz")
     actor(np.zeros((5, 4))).shape
    (5,)
    """
    policy: Any = getattr(model, "policy", None)
    if not isinstance(policy, ActorCriticPolicy) or hasattr(policy, "lstm_actor"):
        raise TypeError(f"export_actor takes a PPO, TRPO or A2C model, got {type(model).__name__}.")
    space = policy.observation_space
    flat = type(policy.pi_features_extractor) is FlattenExtractor
    if not flat or not isinstance(space, spaces.Box) or is_image_space(space):
        raise ValueError(
            f"An exported actor reads a Box of numbers as it is; this one reads {space} through "
            f"{type(policy.pi_features_extractor).__name__}. Use the model's own save."
        )
    steps = [_step(module) for module in (*policy.mlp_extractor.policy_net, policy.action_net)]
    save(
        Actor(space.shape, _normalisation(model, normalizer, space.shape), steps, _actions(policy)),
        path,
    )


def _step(module: Any) -> str | dict[str, Any]:
    if (name := type(module).__name__.lower()) in ACTIVATIONS and type(
        module
    ).__module__.startswith("torch"):
        return name
    if type(module) not in _TENSORS:
        raise ValueError(
            f"An actor cannot hold {module}. Its activations are {tuple(ACTIVATIONS)}."
        )
    arrays = {key: getattr(module, key).detach().cpu().numpy() for key in _TENSORS[type(module)]}
    if "pairs" in arrays:
        arrays["pairs"] = arrays["pairs"].astype(np.min_scalar_type(arrays["pairs"].max(initial=0)))
    return arrays


def _normalisation(model: Any, normalizer: Any, shape: tuple[int, ...]) -> dict[str, Any] | None:
    if normalizer is None:
        normalizer = model.get_vec_normalize_env()
    # Training with a VecNormalize sets `_last_original_obs`, which survives saving and loading.
    if normalizer is None and model._last_original_obs is not None:
        raise ValueError(
            "The model was trained with a VecNormalize, which it no longer has. Pass it as "
            "normalizer=VecNormalize.load(...)."
        )
    if normalizer is None or not normalizer.norm_obs:
        return None
    spread = np.sqrt(normalizer.obs_rms.var + normalizer.epsilon)
    return {
        "mean": normalizer.obs_rms.mean.ravel(),
        "spread": spread.ravel(),
        "limit": float(normalizer.clip_obs),
    } | _stacking(spread.shape, shape)


def _stacking(frame: tuple[int, ...], shape: tuple[int, ...]) -> dict[str, Any]:
    """Describe the `VecFrameStack` between a normaliser's observations and the policy's, if any."""
    if frame == shape:
        return {}
    for axis in (-1, 0) if frame and len(frame) == len(shape) else ():
        stacked, count = list(frame), shape[axis] // frame[axis]
        stacked[axis] *= count
        if tuple(stacked) == shape:
            return {"frames": count, "axis": axis}
    raise ValueError(
        f"The normaliser is for observations of shape {frame}, and the policy reads {shape}, which "
        "is no stack of them. Pass the VecNormalize that the model was trained with."
    )


def _actions(policy: Any) -> dict[str, Any]:
    space = policy.action_space
    if isinstance(space, spaces.Box):
        kind = "squashed" if policy.squash_output else "clipped"
        return {
            "kind": kind,
            "shape": space.shape,
            "low": space.low.ravel(),
            "high": space.high.ravel(),
        }
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "binary", "shape": space.shape}
    sizes = [space.n] if isinstance(space, spaces.Discrete) else space.nvec
    actions = {"kind": "discrete", "shape": space.shape, "sizes": [int(size) for size in sizes]}
    if np.any(space.start):  # a kind of its own, which an older reader refuses
        actions |= {"kind": "shifted", "starts": np.ravel(space.start).tolist()}
    return actions
