"""Stable-Baselines3's PPO behind `VecNormalize`, in NumPy, so that long runs are affordable.

It takes its settings and its policy from a `PPO` model, and draws the same random numbers as
`model.learn` would. So the two agree to rounding, which a test checks for each kind of policy.
"""

import math
from typing import Any

import numpy as np
import torch

from orthogon.studies._locomotion import Array, Walkers
from orthogon.studies._policy_arrays import PolicyArrays


class _Moments:
    """A running mean and variance, with the prior and the limits of `VecNormalize`."""

    def __init__(self) -> None:
        self._count = 1e-4
        self._sum: Any = 0.0
        self._squares: Any = self._count

    def add(self, rows: Array) -> None:
        self._count += len(rows)
        self._sum += rows.sum(0)
        self._squares += (rows * rows).sum(0)
        self.mean = self._sum / self._count
        self._scale = (self._squares / self._count - self.mean**2 + 1e-8) ** -0.5

    def scaled(self, x: Array) -> Array:
        result: Array = (x * self._scale).clip(-10, 10).astype(np.float32)
        return result


class Learner:
    """Trains the policy of `model` in place, on `walkers`.

    `divergences` holds how far each batch moved the policy, as the mean KL divergence on its rows.
    """

    def __init__(self, model: Any, walkers: Walkers) -> None:
        self._model = model
        self._walkers = walkers
        self._policy = PolicyArrays(model.policy)
        self._observed = _Moments()
        self._rewarded = _Moments()
        self._discounted = np.zeros(len(walkers.copies))
        self._adam = model.policy.optimizer.defaults
        self._first, self._second = np.zeros((2, len(self._policy.values)), np.float32)
        self._updates = 0
        self.divergences: list[float] = []

    def learn(self, steps: int) -> None:
        model = self._model
        seen = self._observe()
        for _ in range(0, steps, model.n_steps * len(seen)):
            *columns, seen = self._collect(seen)
            # Stable-Baselines3 numbers the rows one environment after another.
            columns = [c.swapaxes(0, 1).reshape(-1, *c.shape[2:]) for c in columns]
            before = self._policy.actor(columns[0]).copy(), self._policy.log_std.copy()
            for _ in range(model.n_epochs):
                order = np.random.permutation(len(columns[0])).reshape(-1, model.batch_size)
                *rest, advantages = (column[order] for column in columns)
                advantages -= advantages.mean(1, keepdims=True)
                advantages /= advantages.std(1, ddof=1, keepdims=True) + 1e-8
                for minibatch in zip(*rest, advantages, strict=True):
                    self._differentiate(*minibatch)
                    self._descend()
            self.divergences.append(self._divergence(columns[0], *before))

    def _divergence(self, x: Array, means: Array, log_std: Array) -> float:
        widening = self._policy.log_std - log_std
        shifts = (self._policy.actor(x) - means) * np.exp(-self._policy.log_std)
        terms = widening + (np.exp(-2 * widening) + shifts * shifts - 1) / 2
        return float(terms.sum(1).mean())

    def _observe(self) -> Array:
        raw = self._walkers.observe()
        self._observed.add(raw)
        return self._observed.scaled(raw - self._observed.mean)

    def _collect(self, seen: Array) -> tuple[Array, ...]:
        """Return observations, actions, log densities, targets, advantages and the next sight."""
        policy = self._policy
        gamma = self._model.gamma
        rows = []
        std = np.exp(policy.log_std)
        for _ in range(self._model.n_steps):
            noise = torch.randn(len(seen), len(std)).numpy()
            actions = policy.actor(seen) + std * noise
            rewards, ended, timed_out = self._walkers.step(actions)
            self._discounted = gamma * self._discounted + rewards
            self._rewarded.add(self._discounted)
            self._discounted[ended] = 0
            rewards = self._rewarded.scaled(rewards)
            rows.append((seen, actions, noise, rewards, ended))
            seen = self._observe()
            for i, last in timed_out.items():
                last = self._observed.scaled(last - self._observed.mean)
                rewards[i] += gamma * policy.critic(last[None]).item()
        x, actions, noise, rewards, ended = map(np.array, zip(*rows, strict=True))
        values = policy.critic(np.concatenate([*x, seen])).reshape(-1, len(seen))
        discounts = np.float32(gamma) * ~ended
        advantages = rewards + discounts * values[1:] - values[:-1]
        for t in reversed(range(len(x) - 1)):
            advantages[t] += self._model.gae_lambda * discounts[t] * advantages[t + 1]
        densities = -0.5 * (noise * noise).sum(2) - policy.log_std.sum()
        return x, actions, densities, advantages + values[:-1], advantages, seen

    def _differentiate(
        self, x: Array, actions: Array, densities: Array, targets: Array, advantages: Array
    ) -> None:
        """Compute the gradient of the clipped objective plus the critic's squared error."""
        policy = self._policy
        model = self._model
        inverse_std = np.exp(-policy.log_std)
        z = (actions - policy.actor(x)) * inverse_std
        squares = z * z
        ratios = np.exp(-0.5 * squares.sum(1) - policy.log_std.sum() - densities)
        unclipped = (ratios - 1) * np.sign(advantages) < model.clip_range(1)
        for_densities = ratios * advantages * unclipped / -len(x)
        policy.for_log_std[:] = np.dot(for_densities, squares - 1)
        policy.actor.backward(for_densities[:, None] * z * inverse_std)
        errors = policy.critic(x) - targets[:, None]
        policy.critic.backward(errors * (2 * model.vf_coef / len(x)))

    def _descend(self) -> None:
        """Limit the norm of the gradient, and take a step of Adam."""
        policy = self._policy
        gradient = policy.gradient
        beta1, beta2 = self._adam["betas"]
        gradient *= min(1, self._model.max_grad_norm / (math.sqrt(gradient @ gradient) + 1e-6))
        self._updates += 1
        self._first += (1 - beta1) * (gradient - self._first)
        self._second += (1 - beta2) * (gradient * gradient - self._second)
        root = math.sqrt(1 - beta2**self._updates)
        rate = self._adam["lr"] * root / (1 - beta1**self._updates)
        divisor = np.sqrt(self._second) + self._adam["eps"] * root
        policy.values -= rate * policy.factors * self._first / divisor
