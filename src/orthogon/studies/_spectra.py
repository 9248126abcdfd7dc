"""Recordings as sequences of log spectra, in three splits."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from orthogon.studies._runs import Record

RATE, _WINDOW, _HOP = 8000, 256, 128
BINS = _WINDOW // 2 + 1
SPLITS = ("train", "validation", "test")


def spectrum(audio: NDArray[Any], rate: int) -> NDArray[np.float32]:
    """Compute 10·log₁₀(1e-5 + |X|²) at 8 kHz, as frames × bins, from samples in [−1, 1]."""
    audio = scipy.signal.resample_poly(audio, RATE, rate) if len(audio) else audio
    if len(audio) < _WINDOW:
        return np.empty((0, BINS), np.float32)
    frames = sliding_window_view(audio, _WINDOW)[::_HOP] * scipy.signal.get_window("hann", _WINDOW)
    return np.asarray(10 * np.log10(1e-5 + np.abs(np.fft.rfft(frames)) ** 2), np.float32)


class Speech:
    """The log spectra of clips, each given as (split, samples, sample rate).

    Clips that are too short, and duplicates, are left out.
    """

    def __init__(self, name: str, clips: Iterable[tuple[str, NDArray[Any], int]]) -> None:
        self.name, self.n_left_out = name, 0
        self._spans: dict[str, list[tuple[int, int]]] = {split: [] for split in SPLITS}
        kept: dict[bytes, NDArray[np.float32]] = {}
        end, digest = 0, hashlib.sha256()
        for split, audio, rate in clips:
            frames = spectrum(audio, rate)
            if len(frames) < 2 or (key := hashlib.sha256(frames.tobytes()).digest()) in kept:
                self.n_left_out += 1
                continue
            kept[key] = frames
            # Hash the samples, since spectra round differently from one machine to another.
            digest.update(f"{split} {rate}".encode() + audio.astype(np.float32).tobytes())
            self._spans[split].append((end, end := end + len(frames)))
        if empty := [split for split in SPLITS if not self._spans[split]]:
            raise ValueError(
                f"The recordings leave nothing for {' or '.join(empty)}. Give ten or more "
                "different clips, each at least 48 ms long."
            )
        self.settings: Record = {"data": name, "sha256": digest.hexdigest()[:12]}
        # A single array, which worker processes can memory-map instead of copying.
        self._frames = np.concatenate(list(kept.values()))

    def __getitem__(self, split: str) -> list[NDArray[np.float32]]:
        return [self._frames[start:end] for start, end in self._spans[split]]


def hums() -> Iterator[tuple[str, NDArray[Any], int]]:
    """Yield synthetic clips of rising harmonic tones, for a quick run without recordings."""
    stream = np.random.default_rng(0)
    for split in SPLITS * 8:
        t = np.arange(stream.integers(1000, 2000)) / RATE
        phase = 2 * np.pi * stream.uniform(100, 250) * (t + t * t)
        yield split, 0.1 * np.sum([np.sin(k * phase) / k for k in range(1, 9)], axis=0), RATE
