"""The plan that compares policies of a few hundred rotations with dense ones.

The settings are those of part C of the KAMA paper's supplement.
"""

from typing import Any

from orthogon.studies._report import group
from orthogon.studies._runs import Record

# For each algorithm: the hidden width, the number of rotations, and Adam's learning rate, which in
# TRPO applies to the critic.
_ALGORITHMS = {"PPO": (64, 200, 3e-4), "TRPO": (32, 100, 1e-3)}

_PENDULUM, _HOPPER = "InvertedPendulum-v5", "Hopper-v5"
_TASKS = (_HOPPER, "HalfCheetah-v5", "Walker2d-v5")

# TRPO and the evolution strategy are trials, with fewer seeds and this share of PPO's steps.
_TRIAL_SEEDS, _TRIAL_SHARE = 3, 0.3

# KAMA under PPO, as rotations and `lr_factor`, with their seeds as a multiple of `--seeds`. The
# first is the default. The first four move the policy about as far in a batch as the dense one
# moves, and the last two much further. Those that may come near the dense policy need more seeds.
_UNEVEN = [100, 200, 100]
_SWEEP = ((200, 3, 4), (400, 2, 2), (_UNEVEN, 3.5, 1), (800, 1, 2), (200, 10, 2), (800, 5, 1))
_DENSE_SEEDS = 2

# The supplement's other rate for PPO, which is tried on the uneven layers for a probe's steps.
LOW_RATE = 3e-5

# A probe measures that distance, on the last task and with this share of the steps.
_PROBE_SHARE = 0.15


def _seed_multiple(run: Record) -> int:
    if run["policy"] != "KAMA":
        return _DENSE_SEEDS if run["policy"] == "dense" else 1
    return next(n for *own, n in _SWEEP if own == [run["n_rotations"], run["lr_factor"]])


def plan(seeds: int, steps: int, quick: bool) -> list[Record]:
    def turns(algorithm: str, task: str, length: int, variants: list[Record]) -> list[Record]:
        shared = {"task": task, "algorithm": algorithm, "steps": 256 if quick else length}
        count = seeds if algorithm == "PPO" else min(seeds, _TRIAL_SEEDS)
        return [shared | own | {"seed": seed} for seed in range(count) for own in variants]

    def learning(algorithm: str, task: str, length: int) -> list[Record]:
        width, K, rate = _ALGORITHMS[algorithm]
        shared = {"batch": 128 if quick else 2048, "width": width, "learning_rate": rate}
        kama: Any = [(K, 10), ([K // 2, K, K // 2], 10)]  # TRPO ignores the factor
        if algorithm == "PPO":
            kama = [own[:2] for own in _SWEEP[: 2 if quick else None]]
        # The factors are explicit, so that a saved run is never reused for other settings.
        variants: list[Record] = [
            {"policy": "dense"},
            *({"policy": "KAMA", "lr_factor": f, "n_rotations": n} for n, f in kama),
            {"policy": "Toeplitz", "lr_factor": 1},
        ]
        return turns(algorithm, task, length, [shared | own for own in variants])

    short = round(_TRIAL_SHARE * steps)
    evolving = [{"method": method, "sigma": 0.5} for method in ("iid", "auto")]
    runs = [run for task in _TASKS[: 1 if quick else None] for run in learning("PPO", task, steps)]
    probes = learning("PPO", runs[-1]["task"], round(_PROBE_SHARE * steps))
    trials = [
        run | {"steps": round(_PROBE_SHARE * steps), "learning_rate": LOW_RATE}
        for run in runs
        if run.get("n_rotations") == _UNEVEN and run["seed"] < _TRIAL_SEEDS
    ]
    runs += [
        run | {"seed": batch * seeds + run["seed"]}
        for run in runs
        for batch in range(1, 1 if quick else _seed_multiple(run))
    ]
    runs += trials
    runs += [run | {"probe": True} for run in probes if run["seed"] < _TRIAL_SEEDS]
    runs += learning("TRPO", _PENDULUM, short // 5)
    runs += [] if quick else learning("TRPO", _HOPPER, short)
    runs += turns("ES", _PENDULUM if quick else "Swimmer-v5", short, evolving)
    random = {"algorithm": "random", "steps": 200 if quick else 20_000, "seed": 0}
    return [random | {"task": task} for task in group(runs, "task")] + runs
