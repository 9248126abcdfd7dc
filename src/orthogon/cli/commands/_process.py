"""How a command meets signals, and streams that cannot take what it prints."""

import io
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

_ENDING = [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if os.name == "posix" else [])]

# `timeout` and other wrappers deliver a signal twice, and the second must not stop the cleaning.
_SECONDS_TO_CLEAN = 2


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Let a signal unwind the stack, which deletes temporary files. The status is 128 plus it."""
    status = 0
    raised = -math.inf

    def stop(number: int, _: object) -> None:
        nonlocal status, raised
        if time.monotonic() - raised > _SECONDS_TO_CLEAN:
            status = 128 + number
            raised = time.monotonic()
            raise SystemExit(status)

    with ExitStack() as stack:
        for number in _ENDING:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, stop))
        try:
            yield
        finally:
            if status:  # an import or a callback may have turned it into another error
                raise SystemExit(status)


@contextmanager
def printing_harmlessly() -> Iterator[None]:
    """Let no failure to print stop the work. Any but a closed pipe is an error once it is done."""
    out, err = (_Harmless(stream) if stream else None for stream in (sys.stdout, sys.stderr))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    except SystemExit as stop:
        if out:
            out.flush()
            if not stop.code and out.error and not isinstance(out.error, BrokenPipeError):
                raise OSError(
                    f"Cannot print to the standard output: {out.error.strerror}. The command ran "
                    "to its end, and wrote its files."
                ) from out.error
        raise


class _Harmless:
    """A text stream that escapes what its encoding lacks, and falls silent once a write fails."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guard():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guard():
            self._stream.flush()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error
            # Python flushes the stream once more as it exits.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
