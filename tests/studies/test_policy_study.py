"""The plan and the scores of the policies study."""

import json

import numpy as np
import pytest
import scipy.stats

from orthogon.studies._policies import plan, score

pytestmark = pytest.mark.any_isa


def test_a_score_has_students_interval_when_the_baseline_is_exact():
    ours = np.array([6.0, 9, 15])
    low, high = scipy.stats.ttest_1samp(ours / 20, 0).confidence_interval()
    assert score(ours, [20, 20, 20]) == f"0.50 ± {(high - low) / 2:.2f}"
    assert score(ours, [-1, 0, 1]) == "none"


def test_the_full_plan_has_the_papers_settings():
    runs = plan(3, 300_000, quick=False)
    budgets = {
        (run["algorithm"], run["width"], str(run["n_rotations"]))
        for run in runs
        if "n_rotations" in run
    }
    assert budgets == {
        ("PPO", 64, "200"),
        ("PPO", 64, "[100, 200, 100]"),
        ("TRPO", 32, "100"),
        ("TRPO", 32, "[50, 100, 50]"),
    }
    assert len({json.dumps(run) for run in runs}) == len(runs) == 5 * 4 * 3 + 2 * 3 + 4
