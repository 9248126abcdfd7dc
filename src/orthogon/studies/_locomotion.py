"""Gymnasium's planar walking tasks, stepped as a batch.

Gymnasium spends about as long on a step's reward and observation as MuJoCo does on its physics.
Here it only builds and resets the simulations, and the rest is computed for all of them at once.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_ANY = (-math.inf, math.inf)


class _Rules(NamedTuple):
    """The defaults in Gymnasium's documentation. An episode ends when a state leaves its range."""

    control_cost: float
    survival_reward: float = 0
    most_velocity_seen: float = math.inf
    height: tuple[float, float] = _ANY
    angle: tuple[float, float] = _ANY
    other_states: tuple[float, float] = _ANY


TASKS = {
    "Hopper-v5": _Rules(1e-3, 1, 10, (0.7, math.inf), (-0.2, 0.2), (-100, 100)),
    "HalfCheetah-v5": _Rules(0.1),
    "Walker2d-v5": _Rules(1e-3, 1, 10, (0.8, 2), (-1, 1)),
}


class Walkers:
    """Copies of one task, which restart when they end. Copy i has the seed `seed + i`.

    `episodes` lists the total of steps at which each episode ended, with its return.
    """

    def __init__(self, task: str, count: int, seed: int) -> None:
        self._rules = TASKS[task]
        self._limit = gymnasium.spec(task).max_episode_steps
        self.copies: list[Any] = [gymnasium.make(task).unwrapped for _ in range(count)]
        for i, copy in enumerate(self.copies):
            copy.reset(seed=seed + i)
        self._views = [view for c in self.copies for view in (c.data.qpos, c.data.qvel)]
        self._states = self._read()
        ranges = [_ANY, self._rules.height, self._rules.angle]
        ranges += [self._rules.other_states] * (self._states.shape[1] - len(ranges))
        self._low, self._high = np.transpose(ranges)
        positions = self.copies[0].model.nq - 1  # the distance travelled is not observed
        self._most_seen = np.full(len(ranges) - 1, self._rules.most_velocity_seen, float)
        self._most_seen[:positions] = math.inf
        self._lengths = np.zeros(count, int)
        self._returns = np.zeros(count)
        self._steps = 0
        self.episodes: list[tuple[int, float]] = []

    def _read(self) -> Array:
        return np.concatenate(self._views).reshape(len(self.copies), -1)

    def observe(self) -> Array:
        return self._states[:, 1:].clip(-self._most_seen, self._most_seen)

    def step(self, actions: Array) -> tuple[Array, Array, dict[int, Array]]:
        """Return the rewards, which copies ended, and the last sight of those that timed out."""
        actions = actions.clip(-1, 1)
        for copy, action in zip(self.copies, actions, strict=True):
            copy.data.ctrl = action
            mujoco.mj_step(copy.model, copy.data, copy.frame_skip)
        before = self._states[:, 0]
        self._states = self._read()
        healthy = ((self._low < self._states) & (self._states < self._high)).all(1)
        rewards = (self._states[:, 0] - before) / copy.dt + self._rules.survival_reward * healthy
        rewards -= self._rules.control_cost * (actions * actions).sum(1)
        self._returns += rewards
        self._lengths += 1
        self._steps += len(actions)
        ended = ~healthy | (self._lengths == self._limit)
        timed_out = {}
        for i in ended.nonzero()[0]:
            if healthy[i]:
                timed_out[i] = self.observe()[i]
            self.episodes.append((self._steps, self._returns[i]))
            self._lengths[i] = self._returns[i] = 0
            self.copies[i].reset()
            self._states[i] = self.copies[i].state_vector()
        return rewards, ended, timed_out
