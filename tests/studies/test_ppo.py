"""The study's own PPO and walking tasks, against Stable-Baselines3 and Gymnasium."""

import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from orthogon.studies._locomotion import TASKS, Walkers
from orthogon.studies._policy_training import make_model
from orthogon.studies._ppo import Learner

pytestmark = pytest.mark.any_isa


@pytest.fixture(autouse=True)
def no_log_file():
    mujoco.set_mju_user_warning(lambda text: None)
    yield
    mujoco.set_mju_user_warning(None)


@pytest.mark.parametrize("task", TASKS)
def test_walkers_see_and_earn_what_gymnasium_gives(task):
    walkers, env = Walkers(task, 2, 4), gymnasium.make(task)
    observation, _ = env.reset(seed=5)
    shape = 1050, 2, *env.action_space.shape
    total, episodes = 0, []
    for step, actions in enumerate(np.random.default_rng(0).normal(size=shape), 1):
        np.testing.assert_array_equal(walkers.observe()[1], observation)
        rewards, ended, timed_out = walkers.step(actions)
        observation, reward, fell, late, _ = env.step(actions[1].clip(-1, 1))
        assert (rewards[1], ended[1], 1 in timed_out) == (pytest.approx(reward), fell or late, late)
        total += reward
        if late:
            np.testing.assert_array_equal(timed_out[1], observation)
        if fell or late:
            episodes.append((2 * step, pytest.approx(total)))
            total, (observation, _) = 0, env.reset()
    assert episodes
    assert all(episode in walkers.episodes for episode in episodes)


# Some episodes must time out, and the others fall. The cheetah never falls, and its motion is
# chaotic: with 20 steps, a change of one bit in the weights moves their result by 4e-3.
@pytest.mark.parametrize(
    ("policy", "task", "limit"),
    [("dense", "Hopper-v5", 20), ("KAMA", "HalfCheetah-v5", 6), ("Toeplitz", "Walker2d-v5", 20)],
)
def test_the_learner_takes_the_steps_of_stable_baselines(policy, task, limit, monkeypatch):
    def weights(model):
        return parameters_to_vector(model.policy.parameters()).detach().numpy()

    monkeypatch.setattr(gymnasium.spec(task), "max_episode_steps", limit)
    settings = {"policy": policy, "batch": 128, "width": 64, "learning_rate": 3e-4}
    theirs = make_model(task, "PPO", 3, **settings)
    start = weights(theirs)
    theirs.learn(384)
    ours = make_model(task, "PPO", 3, **settings)
    Learner(ours, Walkers(task, 8, 3)).learn(384)
    moved = np.linalg.norm(weights(theirs) - start)
    assert np.linalg.norm(weights(ours) - weights(theirs)) < 1e-3 * moved


def test_the_divergence_is_that_of_the_policies_before_and_after_a_batch(monkeypatch):
    settings = {"policy": "KAMA", "batch": 128, "width": 64, "learning_rate": 3e-3}
    old, new = (make_model("Hopper-v5", "PPO", 0, **settings) for _ in range(2))
    learner, batches = Learner(new, Walkers("Hopper-v5", 8, 0)), []
    collect = learner._collect
    monkeypatch.setattr(learner, "_collect", lambda x: batches.append(collect(x)) or batches[0])
    learner.learn(128)
    x = torch.tensor(batches[0][0]).flatten(0, 1)
    before, after = (model.policy.get_distribution(x).distribution for model in (old, new))
    expected = torch.distributions.kl_divergence(before, after).sum(1).mean().item()
    assert learner.divergences == [pytest.approx(expected, rel=1e-3)]
