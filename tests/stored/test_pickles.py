"""Released pickles, whole modules and policy archives keep opening, and give what they gave.

The files in `format_1/` were written by the release of that format, and never change.
"""

import copy
import io
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sb3_contrib import TRPO
from sklearn.base import clone
from stable_baselines3 import PPO

import orthogon
import orthogon.nn as onn
from orthogon.rl import KamaPolicy, ToeplitzPolicy

pytestmark = pytest.mark.any_isa

FOLDER = Path(__file__).parent / "format_1"
SAVED = json.loads((FOLDER / "outputs.json").read_text())
ACTIONS = json.loads((FOLDER / "actions.json").read_text())
OBSERVATIONS = np.sin(np.arange(12.0) ** 2).reshape(4, 3)


def unpickle(name):
    return pickle.loads((FOLDER / name).read_bytes())


def assert_same_use(use, obj, expected):
    assert_allclose(np.asarray(use(obj), float), expected, atol=2e-6)


@pytest.mark.parametrize("name", SAVED)
def test_a_pickle_of_what_save_takes_can_be_used_and_stored_again(name, use, tmp_path):
    obj = unpickle("saved.pkl")[name]
    orthogon.save(obj, tmp_path / "again")
    for one in (obj, pickle.loads(pickle.dumps(obj)), orthogon.load(tmp_path / "again")):
        assert_same_use(use, one, SAVED[name])


def test_fitted_estimators_give_what_they_gave_and_refit_alike(use):
    stored = unpickle("fitted.pkl")
    for obj, expected in stored["estimators"].values():
        for one in (obj, copy.deepcopy(obj), clone(obj).fit(stored["X"], stored["y"])):
            assert_same_use(use, one, expected)


@pytest.mark.parametrize("name", ["table_regressor", "table_classifier"])
def test_pickled_table_models_give_what_their_files_do(name, use):
    expected = use(orthogon.load(FOLDER / f"{name}.npz"))
    assert_same_use(use, unpickle("table_models.pkl")[name], expected)


@pytest.mark.parametrize("name", ["quantizer", "index_cosine", "index_ip", "index_l2"])
def test_pickled_quantisers_and_indexes_give_what_their_files_do(name, use):
    expected = use(orthogon.load(FOLDER / f"{name}.npz"))
    assert_same_use(use, unpickle("search.pkl")[name], expected)


def test_a_pickled_covariance_strategy_resumes():
    strategy, mean = unpickle("covariance_strategy.pkl").values()
    for _ in range(5):
        strategy.tell((strategy.ask() ** 2).sum(axis=1))
    assert_allclose(strategy.mean, mean, rtol=1e-9)


@pytest.mark.parametrize("name", ["bounded", "float32", "diagonal", "gradient"])
def test_a_search_pickled_while_it_waited_for_losses_resumes(name):
    strategy, expected = unpickle("asked_strategies.pkl")[name]
    for _ in range(12):
        strategy.tell((strategy.ask() ** 2).sum(axis=1))
    assert_allclose(strategy.ask(), expected, rtol=1e-6 if name == "float32" else 1e-9)


def test_unfitted_estimators_can_be_fitted(use):
    stored = unpickle("fitted.pkl")
    for name, obj in stored["unfitted"].items():
        assert_same_use(use, obj.fit(stored["X"], stored["y"]), stored["estimators"][name][1])


def test_fitted_attributes_are_kept():
    stored = unpickle("fitted.pkl")
    for (name, attribute), expected in stored["attributes"].items():
        assert_allclose(getattr(stored["estimators"][name][0], attribute), expected, rtol=1e-12)


def test_ridge_resumes_between_partial_fits(use):
    stored = unpickle("fitted.pkl")
    for model, expected in stored["partial"]:
        assert_same_use(use, model.partial_fit(stored["X"][20:], stored["y"][20:]), expected)


def test_a_search_resumes_between_ask_and_tell():
    stored = unpickle("results.pkl")
    stored["strategy"].tell(stored["losses"])
    assert_allclose(stored["strategy"].ask(), stored["next"], rtol=1e-9)


def test_results_and_functions_come_back():
    stored = unpickle("results.pkl")
    assert stored["mmd_test"].pvalue == 0.1
    assert stored["mmd_test"].null_distribution.shape == (9,)
    assert_allclose(stored["descent"].transform.matrix(), stored["descent_matrix"], atol=1e-12)
    for name, obj in stored["public"].items():
        assert obj is getattr(orthogon, name)


def run(module):
    y = module(torch.arange(18.0).square().sin().view(3, 6))
    return y[0] if isinstance(y, tuple) else y


def test_whole_modules_give_what_they_gave_and_can_be_saved_again():
    stored = torch.load(FOLDER / "whole_modules.pt", weights_only=False)
    torch.save(stored["modules"], file := io.BytesIO())
    again = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for name, module in stored["modules"].items():
        again[name].load_state_dict(module.state_dict())
        for one in (module, again[name]):
            torch.testing.assert_close(run(one), stored["outputs"][name], atol=1e-5, rtol=1e-5)
    for name, obj in stored["public"].items():
        assert obj is getattr(onn, name)


def test_an_optimiser_resumes_with_its_module():
    stored = torch.load(FOLDER / "whole_modules.pt", weights_only=False)
    module = stored["modules"]["riemannian"]
    run(module).square().sum().backward()
    stored["optimiser"].step()
    torch.testing.assert_close(run(module), stored["after_step"], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "algorithm", "policy"), [("kama", PPO, KamaPolicy), ("toeplitz", TRPO, ToeplitzPolicy)]
)
def test_a_policy_archive_acts_as_it_did(name, algorithm, policy):
    model = algorithm.load(FOLDER / f"{name}_policy.zip", device="cpu")
    assert type(model.policy) is policy
    assert_allclose(model.predict(OBSERVATIONS, deterministic=True)[0], ACTIONS[name], atol=1e-6)
    assert model.policy.lr_factor == 3


def test_a_policy_that_was_saved_with_the_defaults_keeps_them(tmp_path):
    model = PPO.load(FOLDER / "default_kama_policy.zip", gymnasium.make("CartPole-v1"), "cpu")
    model.save(tmp_path / "again")
    model.policy.save(tmp_path / "policy")
    again = PPO.load(tmp_path / "again", device="cpu").policy
    for policy in model.policy, again, KamaPolicy.load(tmp_path / "policy", "cpu"):
        logits = policy.get_distribution(torch.arange(12.0).sin().view(3, 4)).distribution.logits
        assert_allclose(logits[:, 0].detach(), [-0.6537655, -0.7211261, -0.6965320], atol=1e-6)
        assert (len(policy.action_net.angles), policy.lr_factor) == (200, 10)
    before = model.policy.action_net.angles.detach().clone()
    model.learn(64)
    assert (model.policy.action_net.angles != before).any()
