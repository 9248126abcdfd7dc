"""One run of the policies study."""

import time
import warnings
from functools import partial
from typing import Any

import gymnasium
import mujoco
import numpy as np
import torch
from sb3_contrib import TRPO
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from orthogon import EvolutionStrategy
from orthogon.rl import KamaPolicy, ToeplitzPolicy
from orthogon.studies._locomotion import Walkers
from orthogon.studies._ppo import Learner
from orthogon.studies._timing import result_and_time

# Environments that step together, which spreads the cost of calling the policy.
_ENVIRONMENTS = 8

_POLICIES: dict[str, Any] = {"dense": "MlpPolicy", "KAMA": KamaPolicy, "Toeplitz": ToeplitzPolicy}
_CURVE_POINTS = 20


def train(task: str, algorithm: str, steps: int, seed: int, **settings: Any) -> dict[str, Any]:
    """Train one policy, and report its returns, its parameter count and its processor time.

    `curve` holds the mean return of the episodes that end in each twentieth of the steps. A
    `probe` of PPO reports only how far a batch moves the policy, in the last third of the run.
    """
    trainers: dict[str, Any] = {"random": _random, "ES": _evolve}
    # MuJoCo would otherwise repeat a deprecation notice about one of Gymnasium's models, and write
    # it to a log file in the working folder.
    mujoco.set_mju_user_warning(
        lambda text: "deprecated" in text or warnings.warn(text, stacklevel=1)
    )
    if settings.pop("probe", False):
        return _probe(task, steps, seed, **settings)
    torch.optim.SGD([torch.zeros(1)])  # keeps the optimisers' slow first imports out of the timing
    run = partial(trainers.get(algorithm, _learn), task, algorithm, steps, seed, **settings)
    (episodes, n_parameters), seconds = result_and_time(run, time.process_time)
    ends, returns = np.array(episodes).reshape(-1, 2).T
    parts = np.minimum((ends - 1) * _CURVE_POINTS // steps, _CURVE_POINTS - 1)
    curve = [
        round(returns[parts == k].mean(), 1) if k in parts else None for k in range(_CURVE_POINTS)
    ]
    late = returns[ends >= 0.9 * ends.max()]
    return {
        "curve": curve,
        "return": round(late.mean(), 1),
        "parameters": n_parameters,
        "seconds": round(seconds, 3),
    }


def make_model(
    task: str,
    algorithm: str,
    seed: int,
    *,
    policy: str,
    batch: int,
    width: int,
    learning_rate: float,
    **policy_kwargs: Any,
) -> Any:
    env = DummyVecEnv([lambda: Monitor(gymnasium.make(task))] * _ENVIRONMENTS)
    model = {"PPO": PPO, "TRPO": TRPO}[algorithm](
        _POLICIES[policy],
        VecNormalize(env),
        learning_rate=learning_rate,
        n_steps=batch // _ENVIRONMENTS,
        policy_kwargs={
            "net_arch": [width, width],
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            **policy_kwargs,
        },
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    return model


def _walkers(task: str, seed: int) -> Walkers:
    # The copies' seeds are consecutive, so these leave no two runs with one in common.
    return Walkers(task, _ENVIRONMENTS, _ENVIRONMENTS * seed)


def _learn(
    task: str, algorithm: str, steps: int, seed: int, **settings: Any
) -> tuple[list[tuple[int, float]], int]:
    model = make_model(task, algorithm, seed, **settings)
    if algorithm == "PPO":
        walkers = _walkers(task, seed)
        Learner(model, walkers).learn(steps)
        episodes = walkers.episodes
    else:
        model.learn(steps)
        episodes = [
            (_ENVIRONMENTS * end, total)
            for monitor in model.env.envs
            for end, total in zip(
                np.cumsum(monitor.get_episode_lengths()), monitor.get_episode_rewards(), strict=True
            )
        ]
    model.env.close()
    actor = [p for name, p in model.policy.named_parameters() if "value" not in name]
    return episodes, sum(p.numel() for p in actor)


def _probe(task: str, steps: int, seed: int, **settings: Any) -> dict[str, Any]:
    model = make_model(task, "PPO", seed, **settings)
    learner = Learner(model, _walkers(task, seed))
    learner.learn(steps)
    model.env.close()
    late = learner.divergences[2 * len(learner.divergences) // 3 :]
    return {"divergence": round(float(np.mean(late)), 5)}


def _episode(env: Any, act: Any, seed: int) -> tuple[int, float]:
    observation, _ = env.reset(seed=seed)
    length = 0
    total = 0.0
    while True:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        length += 1
        total += reward
        if terminated or truncated:
            return length, total


def _random(
    task: str, algorithm: str, steps: int, seed: int
) -> tuple[list[tuple[int, float]], int]:
    with gymnasium.make(task) as env:
        env.action_space.seed(seed)
        episodes = []
        taken = 0
        while taken < steps:
            length, total = _episode(
                env, lambda _: env.action_space.sample(), 10_000 * seed + taken
            )
            # Nothing is learnt, so every episode is recorded at the last step.
            episodes.append((steps, total))
            taken += length
    return episodes, 0


def _evolve(
    task: str, algorithm: str, steps: int, seed: int, *, method: str, sigma: float
) -> tuple[list[tuple[int, float]], int]:
    """Train a linear policy by evolution, with as many antithetic pairs as parameters."""
    env: Any = gymnasium.make(task)
    shape = env.action_space.shape + env.observation_space.shape
    strategy = EvolutionStrategy(
        np.zeros(shape).ravel(), sigma=sigma, method=method, random_state=seed
    )
    episodes = []
    taken = 0
    while taken < steps:
        # All episodes of a generation share a seed, so that only the policies differ.
        start = 10_000 * seed + taken
        totals = []
        for point in strategy.ask():
            W = point.reshape(shape)
            length, total = _episode(env, lambda x, W=W: np.clip(W @ x, -1, 1), start)
            taken += length
            totals.append(total)
        episodes += [(taken, total) for total in totals]
        strategy.tell(-np.array(totals))
    env.close()
    return episodes, len(strategy.mean)
