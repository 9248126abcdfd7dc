"""An exported actor against Stable-Baselines3's `predict`, on one observation of HalfCheetah."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from timing import describe_machine, duration, header, race, row, times

import orthogon
from orthogon.rl import KamaPolicy, export_actor


def main(folder: Path) -> None:
    env = VecNormalize(DummyVecEnv([partial(gymnasium.make, "HalfCheetah-v5")]))
    observation: Any = env.observation_space.sample()
    models = {"`KamaPolicy`": PPO(KamaPolicy, env), "`MlpPolicy`": PPO("MlpPolicy", env)}
    export_actor(models["`KamaPolicy`"], path := folder / "actor.npz")
    calls = {
        name: partial(model.predict, observation, deterministic=True)
        for name, model in models.items()
    }
    t = race({"ours": partial(orthogon.load(path), observation), **calls})
    header(
        "One observation",
        "exported `KamaPolicy`",
        "file",
        *(f"speed over {name}'s `predict`" for name in models),
    )
    row(
        duration(t["ours"]),
        f"{path.stat().st_size / 1024:.0f} KiB",
        *(times(t[name] / t["ours"]) for name in models),
    )


if __name__ == "__main__":
    describe_machine(["torch", "stable-baselines3"])
    with TemporaryDirectory() as name:
        main(Path(name))
