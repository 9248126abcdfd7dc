"""Saving runs, and summarising their results."""

import ast
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import orthogon
import orthogon.studies
from orthogon.directions._kerdock import WIDEST_KERDOCK
from orthogon.directions._methods import CONSTRUCTIONS
from orthogon.studies._contenders import METHODS, methods_for
from orthogon.studies._report import estimate, format_estimate, format_median, quotient
from orthogon.studies._runs import Runs

pytestmark = pytest.mark.any_isa


def test_runs_in_other_processes_are_kept_up_to_a_failure(tmp_path):
    def invert(x):
        return {"y": 1 / x}

    runs = Runs(tmp_path / "runs.json")
    assert len(list(runs.complete(invert, [{"x": 1}, {"x": 2}], jobs=2))) == 2
    with pytest.raises(ZeroDivisionError):
        list(runs.complete(invert, [{"x": 4}, {"x": 0}], jobs=1))
    assert [Runs(tmp_path / "runs.json")[{"x": x}]["y"] for x in (1, 2, 4)] == [1, 0.5, 0.25]


def test_timed_runs_go_one_at_a_time_with_the_given_number_of_threads(tmp_path):
    def look(x):
        return {"threads": orthogon.get_num_threads(), "process": os.getpid()}

    runs, wanted = Runs(tmp_path / "runs.json"), [{"x": 0, "threads": 2}, {"x": 1}]
    assert list(runs.complete(look, wanted, jobs=1)) == wanted[::-1]
    assert [runs[s]["threads"] for s in wanted] == [2, 1]
    timed = [{"x": x, "threads": 1} for x in (2, 3)]
    list(runs.complete(look, timed, jobs=2))
    assert [runs[s]["process"] for s in timed] == [os.getpid()] * 2


def test_an_estimate_has_students_interval():
    values = [6.0, 9, 15]
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(values) == pytest.approx([10, (high - low) / 2], rel=1e-4)


def test_a_quotients_interval_covers_the_truth():
    draws = np.random.default_rng(0).normal([[6], [2]], [[2], [1]], (1000, 2, 50))
    found = np.array([quotient(estimate(top), estimate(bottom)) for top, bottom in draws])
    assert np.mean(abs(found[:, 0] - 3) <= found[:, 1]) == pytest.approx(0.95, abs=0.02)


def test_numbers_are_formatted_to_their_significant_digits():
    assert [format_estimate(e) for e in ([1234.56, 78.9], [0.12345, 0.0123], [1, 0])] == [
        "1,235 ± 79",
        "0.123 ± 0.012",
        "1 ± 0",
    ]
    assert (format_median([2, 1234, 30]), format_median([5, 5])) == ("30 (2–1,230)", "5")


def test_every_method_is_compared_wherever_it_is_allowed():
    assert set(METHODS) == set(CONSTRUCTIONS)
    assert methods_for(64) == methods_for(WIDEST_KERDOCK) == list(METHODS)
    assert "kerdock" not in methods_for(WIDEST_KERDOCK + 1)
    assert set(METHODS) - set(methods_for(65)) == {"kerdock"}


def test_studies_use_only_public_names():
    private = {
        node.module
        for path in Path(orthogon.studies.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        and node.module.startswith("orthogon")
        and not node.module.startswith("orthogon.studies")
        and any(part[0] == "_" for part in node.module.split(".") + [a.name for a in node.names])
    }
    assert private == {"orthogon._utils._files"}  # which only writes files
