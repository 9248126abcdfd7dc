"""The time that a fit may take, its progress, and the request to stop it."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

# Of the time that is left, a step may take this share while others wait.
_EARLY_SHARE = 0.65


class Stopped(Exception):
    """Raised in a worker thread once the caller has been interrupted."""


@dataclass(frozen=True)
class Budget:
    """A span of time, which stands for the part of the whole work from `low` to `high`."""

    end: float = math.inf
    report: Callable[[float], object] = lambda done: None
    stop: threading.Event = field(default_factory=threading.Event)
    start: float = field(default_factory=lambda: time.monotonic())
    low: float = 0.0
    high: float = 1.0

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def part(self, time_share: float, low: float, high: float) -> "Budget":
        """A share of the time that is left, for that part of this budget's work."""
        now = time.monotonic()
        width = self.high - self.low
        low = self.low + low * width
        high = self.low + high * width
        return replace(self, start=now, end=now + time_share * (self.end - now), low=low, high=high)

    def in_turn(self, count: int) -> Iterator["Budget"]:
        """For so many steps, each to be taken as its step starts. The earlier ones matter more."""
        for step in range(count):
            time_share = 1 if step == count - 1 else _EARLY_SHARE
            yield self.part(time_share, step / count, (step + 1) / count)

    def advance(self, done: float) -> float:
        """Note the share of the work that is done. Return it, or that of the time if more."""
        if self.stop.is_set():
            raise Stopped
        span = self.end - self.start
        done = min(max(done, (time.monotonic() - self.start) / span if span > 0 else 1), 1)
        self.report(self.low + done * (self.high - self.low))
        return done
