"""Locks and caches that a forked child can use, whatever other threads were doing at the fork."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any


class ProcessLock:
    """A lock for each process, since a child would inherit a held one without its holder."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> AbstractContextManager[object]:
        return self._locks.setdefault(os.getpid(), threading.Lock())


class SharedSetting:
    """A setting that several may hold at once: the first in makes it, and the last undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[object]]) -> None:
        self.holders: list[int] = []  # the threads, each as often as it has entered
        self._make = make
        self._lock = threading.Lock()
        self._undo = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._lock:
            # First, so that whoever sees the setting changed also sees a holder.
            self.holders.append(thread)
            if len(self.holders) == 1:
                try:
                    self._undo.enter_context(self._make())
                except BaseException:
                    self.holders.clear()
                    raise
        try:
            yield
        finally:
            with self._lock:
                if len(self.holders) == 1:
                    self._undo.close()
                self.holders.remove(thread)


class ProcessSetting(SharedSetting):
    """A setting of the whole process, which any thread can undo. Make each once, at import."""

    def __init__(self, make: Callable[[], AbstractContextManager[object]]) -> None:
        super().__init__(make)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_other_threads,
            )

    def _forget_other_threads(self) -> None:
        self._lock.release()
        self.holders = [thread for thread in self.holders if thread == threading.get_ident()]
        if not self.holders:
            self._undo.close()


if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property:
        """As functools' from Python 3.12. In 3.11 that holds one lock for all instances."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
