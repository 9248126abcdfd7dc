"""The plan and the scores of the policies study."""

import json

import numpy as np
import pytest
import scipy.stats

from orthogon.studies._policies import plan
from orthogon.studies._policy_scores import score

pytestmark = pytest.mark.any_isa


def test_a_score_scales_each_task_and_drops_the_outer_quartiles():
    baseline = [[10, 10, 10, 10], [1000, 1000, 1000, 1000]]
    ours = [[-50, 7, 8, 900], [0, 600, 900, 5000]]
    assert score(ours, baseline)[0] == pytest.approx(0.75)
    assert score(ours, [[1, 1, 1, 1], [5, 5, 5, 0]]) is None


def test_the_bootstrap_keeps_the_tasks_apart():
    assert score([[1] * 5, [30] * 5], [[2] * 5, [20] * 5]) == pytest.approx((1, 1, 1))


def test_the_two_policies_may_have_different_numbers_of_seeds():
    assert score([[1] * 3, [10] * 3], [[2] * 6, [20] * 6]) == pytest.approx((0.5, 0.5, 0.5))


def test_the_interval_matches_scipys_bootstrap():
    def statistic(a, b, c, d, axis):
        scales = c.mean(-1, keepdims=True), d.mean(-1, keepdims=True)
        top, bottom = (
            np.sort(np.concatenate([x / scales[0], y / scales[1]], -1))[..., 3:9].mean(-1)
            for x, y in ((a, b), (c, d))
        )
        return top / bottom

    samples = np.random.default_rng(0).uniform(1, 3, (4, 6)) * [[1], [90], [1], [100]]
    expected = scipy.stats.bootstrap(samples, statistic, method="percentile", rng=1)
    assert score(samples[:2], samples[2:])[1:] == pytest.approx(
        expected.confidence_interval, rel=0.015
    )


def test_the_full_plan_has_the_papers_settings():
    runs = plan(5, 1_000_000, quick=False)
    budgets = {
        (run["algorithm"], run["width"], str(run["n_rotations"]))
        for run in runs
        if "n_rotations" in run
    }
    assert budgets >= {("PPO", 64, "200"), ("TRPO", 32, "100"), ("TRPO", 32, "[50, 100, 50]")}
    compared = [run for run in runs if run["algorithm"] == "PPO" and "probe" not in run]
    assert [run["steps"] for run in compared] == [1_000_000] * 3 * (20 + 4 * 10 + 3 * 5) + [
        150_000
    ] * 9
    assert len({json.dumps(run) for run in runs}) == len(runs)
