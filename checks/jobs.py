"""Smoke tests of an installation: one typical task for the library, and one for each extra."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel

import orthogon

X, y = load_digits(return_X_y=True)


def core() -> None:
    sampler = orthogon.RBFSampler(gamma="median", n_components=2048, random_state=0).fit(X)
    orthogon.save(sampler, "sampler.npz")
    Z = orthogon.load("sampler.npz").transform(X)
    assert np.abs(Z @ Z.T - rbf_kernel(X, gamma=sampler.gamma_)).mean() < 0.005


def readme() -> None:
    examples = re.findall(r"```python\n(.*?)```", Path("README.md").read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def run(*commands: str) -> None:
    header = ",".join([*(f"x{i}" for i in range(64)), "label"])
    np.savetxt("digits.csv", np.c_[X, y], "%d", ",", header=header, comments="")
    program = Path(sys.executable).with_name("orthogon")
    for command in commands:
        subprocess.run([program, *command.split()], check=True, stdout=subprocess.DEVNULL)


def train_and_index() -> None:
    run(
        "train digits.csv --target label -o trained.npz --time-limit 2",
        "predict trained.npz digits.csv -o labels.csv",
        "index digits.csv --exclude label --bits 4 -o index.npz",
        "search index.npz digits.csv -k 1 -o hits.csv",
    )
    assert np.mean(np.loadtxt("labels.csv", skiprows=1) == y) > 0.9
    nearest = np.genfromtxt("hits.csv", delimiter=",", names=True)["id"]
    assert np.mean(nearest == np.arange(len(X))) > 0.95


def cli() -> None:
    train_and_index()
    run(
        "--help",
        "compare -o compare.png",
        "fit digits.csv --target label -o model.npz",
        "predict model.npz digits.csv -o predicted.csv",
        "predict trained.npz digits.csv --probabilities -o probabilities.csv",
        "test digits.csv digits.csv",
        "study kernels --quick",
    )
    assert np.mean(np.loadtxt("predicted.csv", skiprows=1) == y) > 0.95


def files() -> None:
    names = ",".join([*map(str, range(64)), "label"])
    np.savetxt("digits.csv", np.column_stack([X, y]), "%d", ",", header=names, comments="")
    table = orthogon.open_table("digits.csv", header=True)
    model = orthogon.TableClassifier(random_state=0).fit(table, "label")
    assert model.score(table, "label") > 0.95


def dask() -> None:
    from dask.array.core import from_array

    lazy = from_array(X, chunks=(500, 64))
    model = orthogon.RandomFeatureClassifier(random_state=0).fit(lazy, y)
    assert np.mean(np.asarray(model.predict(lazy)) == y) > 0.95


def torch() -> None:
    import torch

    from orthogon.nn import OrthogonalLinear

    layer = OrthogonalLinear(64, 64)
    before = layer.weight.detach().clone()
    layer(torch.tensor(X).float()).sum().backward()
    torch.optim.Adam(layer.parameters()).step()
    assert not torch.equal(layer.weight, before)
    assert torch.allclose(layer.weight @ layer.weight.T, torch.eye(64), atol=1e-5)


def rl() -> None:
    from stable_baselines3 import PPO

    from orthogon.rl import KamaPolicy, export_actor

    model = PPO(KamaPolicy, "Hopper-v5", n_steps=128).learn(128)
    export_actor(model, "actor.npz")
    expected, _ = model.predict(np.ones(11), deterministic=True)
    assert np.allclose(orthogon.load("actor.npz")(np.ones(11)), expected, atol=1e-5)


if __name__ == "__main__":
    {job.__name__: job for job in (core, readme, train_and_index, cli, files, dask, torch, rl)}[
        sys.argv[1]
    ]()
