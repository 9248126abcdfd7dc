"""The timing code that the studies and the benchmarks share."""

from functools import partial

import pytest

from orthogon.studies import _timing

pytestmark = pytest.mark.any_isa


class FakeWork:
    """A call that takes each of the given durations in turn, on a clock of its own."""

    def __init__(self, *durations):
        self.remaining, self.now = list(durations), 0

    def __call__(self):
        self.now += self.remaining.pop(0)
        return "result"

    def clock(self):
        return self.now


def test_a_call_is_timed_on_the_given_clock():
    work = FakeWork(2, 3)
    assert _timing.time_call(work, work.clock) == 2
    assert _timing.result_and_time(work, work.clock) == ("result", 3)


@pytest.mark.parametrize(
    ("min_calls", "min_seconds", "median", "n_calls"), [(1, 0, 9, 1), (3, 0, 2, 3), (1, 16, 3, 5)]
)
def test_a_call_is_repeated_until_both_minimums_are_reached(
    min_calls, min_seconds, median, n_calls
):
    work = FakeWork(9, 1, 2, 3, 4, 5)
    assert _timing.median_time(work, min_calls, min_seconds, work.clock) == median
    assert len(work.remaining) == 6 - n_calls


def test_contenders_take_turns_and_each_settles_and_warms_up_first(monkeypatch):
    events = []
    monkeypatch.setattr(_timing, "settle", events.append)
    calls = {name: partial(events.append, name) for name in "ab"}
    assert list(_timing.compare_times(calls, rounds=2, settle_seconds=7)) == ["a", "b"]
    assert events == [7, "a", "a", 7, "b", "b"] * 2


def test_each_turn_is_given_its_round():
    assert _timing.interleave({"a": str, "b": float}, 2) == {"a": ["0", "1"], "b": [0.0, 1.0]}


@pytest.mark.parametrize(("busy_pauses", "pauses"), [(0, 1), (4, 5), (1000, 30)])
def test_settling_ends_once_threads_are_idle_or_at_a_limit(busy_pauses, pauses, monkeypatch):
    work = FakeWork(*[0.01] * busy_pauses, 0)
    monkeypatch.setattr(_timing.time, "sleep", lambda seconds: seconds and work())
    monkeypatch.setattr(_timing.time, "process_time", work.clock)
    _timing.settle()
    assert busy_pauses + 1 - len(work.remaining) == pauses
