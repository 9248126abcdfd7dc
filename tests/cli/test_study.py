"""`orthogon study`."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from orthogon.studies._policies import plan, schedule, score
from orthogon.studies._runs import Runs


def test_with_no_name_it_lists_the_studies(command):
    assert "policies" in command("study")


def test_the_quick_study_writes_its_results_and_resumes(command):
    printed = command("study", "policies", "--quick", "-o", "new/out")
    record = Path("new/out/policies-quick.json")
    runs = json.loads(record.read_text())
    assert all(
        name in printed for name in ("0 of 21", "KAMA 200", "Toeplitz", "orthogonal", "4,546")
    )
    assert Path("new/out/policies-quick.png").stat().st_size > 10_000

    record.write_text(json.dumps(runs[:-1]))
    assert "20 of 21" in command("study", "policies", "--quick", "-o", "new/out")
    again = json.loads(record.read_text())
    assert again[:-1] == runs[:-1]
    assert again[-1]["result"]["curve"] == runs[-1]["result"]["curve"]


def test_another_file_of_that_name_is_left_alone(command):
    Path("policies-quick.json").write_text('{"mine": 1}')
    assert "not the record of a study" in command("study", "policies", "--quick", fails=True)
    assert Path("policies-quick.json").read_text() == '{"mine": 1}'


def test_runs_in_other_processes_are_kept_up_to_a_failure(tmp_path):
    def invert(x):
        return {"y": 1 / x}

    runs = Runs(tmp_path / "runs.json")
    assert len(list(runs.complete(invert, [{"x": 1}, {"x": 2}], jobs=2))) == 2
    with pytest.raises(ZeroDivisionError):
        list(runs.complete(invert, [{"x": 4}, {"x": 0}], jobs=1))
    assert [Runs(tmp_path / "runs.json")[{"x": x}]["y"] for x in (1, 2, 4)] == [1, 0.5, 0.25]


def test_a_score_has_students_interval_when_the_baseline_is_exact():
    ours = np.array([6.0, 9, 15])
    low, high = scipy.stats.ttest_1samp(ours / 20, 0).confidence_interval()
    assert score(ours, [20, 20, 20]) == f"0.50 ± {(high - low) / 2:.2f}"
    assert score(ours, [-1, 0, 1]) == "none"


def test_the_full_plan_has_the_papers_settings():
    runs = schedule(plan(range(3), 300_000, quick=False))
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
