import copy

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from numpy.testing import assert_allclose
from sb3_contrib import TRPO
from stable_baselines3 import DDPG, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

import orthogon
from orthogon.nn import GivensLinear, ToeplitzLinear
from orthogon.rl import KamaPolicy, ToeplitzPolicy, export_actor

pytestmark = pytest.mark.any_isa

ALGORITHMS = pytest.mark.parametrize("algorithm", [PPO, TRPO])
TASKS = ["CartPole-v1", "InvertedPendulum-v5"]
BOX = spaces.Box(-9, 9, (2, 3))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    """MuJoCo writes a log to the working folder."""
    monkeypatch.chdir(tmp_path)


class Noise(gymnasium.Env):
    def __init__(self, actions, observations=BOX):
        self.action_space, self.observation_space = actions, observations

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


def perturbed(model):
    """Perturb the policy, since at its initial values every action is about the same."""
    for name, parameter in model.policy.named_parameters():
        # A large bias would decide a discrete action alone, whatever the observation.
        parameter.data += (0.03 if name.endswith("bias") else 0.3) * torch.randn_like(parameter)
    return model


def test_both_policies_train_and_reload_under_both_algorithms_in_a_new_process(
    tmp_path, run_python
):
    observations = np.random.default_rng(0).standard_normal((9, 4))
    np.save(tmp_path / "observations.npy", observations)
    expected = {}
    for algorithm in (PPO, TRPO):
        for policy in (KamaPolicy, ToeplitzPolicy):
            for task in TASKS:
                model = algorithm(policy, task, n_steps=128, seed=0)
                before = {name: p.detach().clone() for name, p in model.policy.named_parameters()}
                model.learn(256)
                assert not any(
                    torch.equal(p, before[name]) for name, p in model.policy.named_parameters()
                )
                model.save(tmp_path / (name := f"{algorithm.__name__} {policy.__name__} {task}"))
                expected[name] = model.predict(observations, deterministic=True)[0]
    run_python(f"""
import numpy as np
from sb3_contrib import TRPO
from stable_baselines3 import PPO
found = {{}}
for name in {list(expected)}:
    algorithm, _, task = name.split()
    model = globals()[algorithm].load(name, env=__import__("gymnasium").make(task))
    found[name] = model.predict(np.load("observations.npy"), deterministic=True)[0]
    model.learn(1)
np.savez("found.npz", **found)
""")
    with np.load(tmp_path / "found.npz") as found:
        for name, actions in expected.items():
            assert_allclose(found[name], actions, atol=1e-6)


@ALGORITHMS
def test_a_kama_policy_learns_to_balance(algorithm):
    env = make_vec_env("CartPole-v1", 8, seed=0)
    model = algorithm(KamaPolicy, env, n_steps=128, batch_size=256, seed=0).learn(10_000)
    assert evaluate_policy(model, env, 8)[0] > 100  # at random, about 22


@pytest.mark.parametrize(
    ("policy", "kind", "gains"),
    [
        (KamaPolicy, GivensLinear, [0.7, 0.7, 0.3]),
        (ToeplitzPolicy, ToeplitzLinear, [2**0.5, 2**0.5, 0.01]),
    ],
)
def test_every_actor_layer_is_structured_with_its_gains(policy, kind, gains):
    ours, dense = (PPO(p, "HalfCheetah-v5", seed=0).policy for p in (policy, "MlpPolicy"))
    for layer, gain in zip(
        [*ours.mlp_extractor.policy_net[::2], ours.action_net], gains, strict=True
    ):
        assert type(layer) is kind
        orthogonal = torch.nn.init.orthogonal_(torch.empty(layer.weight.shape), gain)
        assert layer.weight.norm().item() == pytest.approx(orthogonal.norm().item(), rel=0.25)
        assert not layer.bias.any()
    trained = [p for group in ours.optimizer.param_groups for p in group["params"]]
    assert sorted(map(id, trained)) == sorted(map(id, ours.parameters()))
    counts = [
        sum(t.numel() for n, t in p.named_parameters() if "value" not in n) for p in (ours, dense)
    ]
    assert 5 * counts[0] < counts[1]


def test_rotations_are_set_per_layer_and_pairs_are_stored(tmp_path):
    settings = {"n_rotations": [20, 30, 7], "net_arch": [8, 8], "lr_factor": 2}
    model = PPO(KamaPolicy, "CartPole-v1", policy_kwargs=settings)
    model.policy.action_net.pairs[0] = torch.tensor([5, 2])
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    for twin in (PPO.load(tmp_path / "model").policy, KamaPolicy.load(tmp_path / "policy")):
        assert [len(m.angles) for m in twin.modules() if isinstance(m, GivensLinear)] == [20, 30, 7]
        assert (twin.action_net.pairs[0].tolist(), twin.lr_factor) == ([5, 2], 2)
    with pytest.raises(ValueError, match="each of the actor's 3 layers"):
        PPO(KamaPolicy, "CartPole-v1", policy_kwargs={"n_rotations": [100, 200]})
    wide = PPO(KamaPolicy, Noise(spaces.Discrete(2), spaces.Box(-1, 1, (400,))))
    assert wide.policy.mlp_extractor.policy_net[0].weight.all()


@pytest.mark.parametrize("twin", [lambda policy: policy, copy.deepcopy])
def test_angles_take_a_larger_step_at_whatever_rate_is_set(twin):
    settings = {"optimizer_class": torch.optim.SGD, "lr_factor": 4}
    policy = PPO(KamaPolicy, "CartPole-v1", learning_rate=0.5, policy_kwargs=settings).policy
    policy = twin(policy)
    for parameter in policy.parameters():
        parameter.data.zero_()
        parameter.grad = torch.ones_like(parameter)
    for _ in range(2):
        policy.optimizer.step()
    head = policy.action_net
    assert [p.unique().item() for p in (head.angles, head.scale, head.bias)] == [-4, -4, -1]


@pytest.mark.parametrize("policy", [KamaPolicy, ToeplitzPolicy, "MlpPolicy"])
@pytest.mark.parametrize(
    ("actions", "settings"),
    [
        (spaces.Box(-0.5, 1, (2, 2)), {}),
        (spaces.Box(-2, 1, (3,)), {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (spaces.Discrete(3), {"policy_kwargs": {"activation_fn": nn.ReLU}}),
        (spaces.MultiDiscrete([2, 4]), {"policy_kwargs": {"net_arch": []}}),
        (spaces.MultiBinary(3), {}),
    ],
)
def test_an_exported_actor_acts_as_the_model_does(policy, actions, settings, tmp_path):
    env = VecNormalize(make_vec_env(lambda: Noise(actions)), clip_obs=1.5)
    model = perturbed(PPO(policy, env, n_steps=64, n_epochs=1, seed=0, **settings).learn(64))
    export_actor(model, tmp_path / "actor.npz")
    actor, raw = (
        orthogon.load(tmp_path / "actor.npz"),
        np.random.default_rng(0).normal(0, 9, (50, 2, 3)),
    )
    for observation in (raw, raw[0]):
        expected = model.predict(env.normalize_obs(observation), deterministic=True)[0]
        assert (actor(observation).shape, actor(observation).dtype) == (
            expected.shape,
            expected.dtype,
        )
        assert_allclose(actor(observation), expected, atol=1e-4)
    assert len(np.unique(actor(raw))) > 1


@pytest.mark.parametrize(
    "actions", [spaces.Discrete(2, start=5), spaces.MultiDiscrete([2, 4], start=[-1, 0])]
)
def test_discrete_actions_count_from_the_start_of_their_space(actions, tmp_path):
    model = perturbed(PPO(KamaPolicy, Noise(actions), seed=0))
    export_actor(model, tmp_path / "actor.npz")
    raw = np.random.default_rng(0).normal(0, 9, (50, 2, 3))
    found = orthogon.load(tmp_path / "actor.npz")(raw)
    assert all(action in actions for action in found)
    assert_allclose(found, model.predict(raw, deterministic=True)[0] + actions.start)


@pytest.mark.parametrize(("shape", "order"), [((3,), None), ((2, 3), "last"), ((2, 3), "first")])
def test_an_actor_takes_stacked_frames_from_an_episodes_first_step(shape, order, tmp_path):
    def raw():
        return make_vec_env(lambda: Noise(spaces.Box(-9, 9, (2,)), spaces.Box(1, 9, shape, seed=0)))

    normalizer = VecNormalize(raw())
    model = PPO(KamaPolicy, VecFrameStack(normalizer, 3, order), n_steps=64, n_epochs=1, seed=0)
    export_actor(perturbed(model.learn(64)), tmp_path / "actor.npz")
    actor, normalizer.training = orthogon.load(tmp_path / "actor.npz"), False
    normalizer.venv = raw()
    envs = VecFrameStack(raw(), 3, order), model.env
    unscaled, scaled = (env.reset() for env in envs)
    for _ in range(4):
        action = model.predict(scaled, deterministic=True)[0]
        assert_allclose(actor(unscaled), action, atol=1e-5)
        unscaled, scaled = (env.step(action)[0] for env in envs)
    with pytest.raises(ValueError, match="no stack of them"):
        export_actor(model, tmp_path / "no", normalizer=VecNormalize(make_vec_env("CartPole-v1")))


def test_an_actor_runs_with_numpy_alone(tmp_path, run_python):
    model = perturbed(TRPO(KamaPolicy, "Hopper-v5"))
    export_actor(model, tmp_path / "actor.npz")
    code = """
import sys
sys.modules.update(dict.fromkeys(["torch", "gymnasium", "stable_baselines3", "sklearn", "scipy"]))
import orthogon
print(*orthogon.load("actor.npz")([0.1] * 11))
"""
    expected = model.predict(np.full(11, 0.1), deterministic=True)[0]
    assert_allclose(np.array(run_python(code).split(), float), expected, atol=1e-5)
    assert (tmp_path / "actor.npz").stat().st_size < 12_000


def test_normalisation_is_never_dropped_silently(tmp_path):
    env = VecNormalize(make_vec_env("Pendulum-v1"))
    model = perturbed(PPO(KamaPolicy, env, n_steps=64, n_epochs=1).learn(64))
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="trained with a VecNormalize"):
        export_actor(PPO.load(tmp_path / "model"), tmp_path / "actor.npz")
    export_actor(PPO.load(tmp_path / "model"), tmp_path / "actor.npz", normalizer=env)
    expected = model.predict(env.normalize_obs(np.ones(3)), deterministic=True)[0]
    assert_allclose(orthogon.load(tmp_path / "actor.npz")(np.ones(3)), expected, atol=1e-5)


def test_what_cannot_be_exported_or_acted_on_is_refused(tmp_path):
    path = tmp_path / "actor.npz"
    with pytest.raises(TypeError, match="got DQN"):
        export_actor(DQN("MlpPolicy", "CartPole-v1", buffer_size=1), path)
    with pytest.raises(ValueError, match="reads a Box"):
        export_actor(PPO(KamaPolicy, "FrozenLake-v1"), path)
    with pytest.raises(ValueError, match="cannot hold ELU"):
        export_actor(PPO(KamaPolicy, "CartPole-v1", policy_kwargs={"activation_fn": nn.ELU}), path)
    assert not path.exists()
    export_actor(PPO(KamaPolicy, "CartPole-v1"), path)
    actor = orthogon.load(path)
    with pytest.raises(ValueError, match=r"shape \(4,\); got shape \(3,\)"):
        actor([1, 2, 3])
    with pytest.raises(ValueError, match="holds nan"):
        actor([1, 2, 3, np.nan])


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["steps"][0].update(pairs=state["steps"][0]["pairs"] + 64),
        lambda state: state["steps"][0].update(scale=np.ones(3)),
        lambda state: state["steps"].insert(0, "exec"),
        lambda state: state["actions"].update(sizes=[3]),
        lambda state: state.update(observation_shape=[2**20, 2**20]),
    ],
)
def test_a_damaged_actor_is_refused(damage, tmp_path):
    export_actor(PPO(KamaPolicy, "CartPole-v1"), path := tmp_path / "actor.npz")
    damage((actor := orthogon.load(path))._given)
    orthogon.save(actor, path)
    with pytest.raises(ValueError, match="damaged"):
        orthogon.load(path)


@pytest.mark.parametrize(
    ("n_rotations", "factor"), [(None, 3), (400, 2), ([100, 200, 100], 3.5), (800, 1.5)]
)
def test_the_default_factor_follows_the_rotations_and_is_saved(n_rotations, factor, tmp_path):
    model = PPO(KamaPolicy, "Hopper-v5", policy_kwargs={"n_rotations": n_rotations})
    assert model.policy.lr_factor == factor
    model.save(tmp_path / "model")
    assert PPO.load(tmp_path / "model").policy.lr_factor == factor


def test_a_factor_that_is_set_later_is_saved(tmp_path):
    model = PPO(KamaPolicy, "CartPole-v1")
    model.policy.lr_factor = 8
    model.save(tmp_path / "model")
    assert PPO.load(tmp_path / "model").policy.lr_factor == 8


@pytest.mark.parametrize(
    ("algorithm", "task"), [(SAC, "Pendulum-v1"), (DDPG, "Pendulum-v1"), (DQN, "CartPole-v1")]
)
def test_an_off_policy_algorithm_is_told_which_ones_work(algorithm, task):
    with pytest.raises((AttributeError, TypeError), match="works with PPO, A2C and TRPO"):
        algorithm(KamaPolicy, task, buffer_size=10)
