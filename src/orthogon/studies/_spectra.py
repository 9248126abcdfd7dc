"""Recordings as sequences of log spectra, in three splits."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from orthogon.studies._runs import Record

RATE = 8000
_WINDOW = 256
_HOP = 128
BINS = _WINDOW // 2 + 1
SPLITS = ("train", "validation", "test")


def spectrum(audio: NDArray[Any], rate: int) -> NDArray[np.float32]:
    """Compute 10·log₁₀(1e-5 + |X|²) at 8 kHz, as frames × bins, from samples in [−1, 1]."""
    audio = scipy.signal.resample_poly(audio, RATE, rate) if len(audio) else audio
    if len(audio) < _WINDOW:
        return np.empty((0, BINS), np.float32)
    frames = sliding_window_view(audio, _WINDOW)[::_HOP] * scipy.signal.get_window("hann", _WINDOW)
    return np.asarray(10 * np.log10(1e-5 + np.abs(np.fft.rfft(frames)) ** 2), np.float32)


class Clip(NamedTuple):
    split: str
    speaker: str
    audio: NDArray[Any]
    rate: int


class Speech:
    """The log spectra of clips. Those that are too short, and duplicates, are left out."""

    def __init__(self, name: str, clips: Iterable[Clip]) -> None:
        self.name = name
        self.n_left_out = 0
        self._spans: dict[str, list[tuple[int, int]]] = {split: [] for split in SPLITS}
        self._speakers: dict[str, list[str]] = {split: [] for split in SPLITS}
        kept: dict[bytes, NDArray[np.float32]] = {}
        end = 0
        digest = hashlib.sha256()
        for split, speaker, audio, rate in clips:
            frames = spectrum(audio, rate)
            key = hashlib.sha256(frames.tobytes()).digest()
            if len(frames) < 2 or key in kept:
                self.n_left_out += 1
                continue
            kept[key] = frames
            # Hash the samples, since spectra round differently from one machine to another.
            digest.update(f"{split} {speaker} {rate}".encode() + audio.astype(np.float32).tobytes())
            self._spans[split].append((end, end + len(frames)))
            end += len(frames)
            self._speakers[split].append(speaker)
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

    def utterances(self, split: str, frames: int) -> list[NDArray[np.float32]]:
        """Join each speaker's short clips in a shuffled order, and cut them into about `frames`."""
        clips = self[split]
        whole = [clip for clip in clips if len(clip) >= frames]
        short: dict[str, list[NDArray[np.float32]]] = {}
        for i in np.random.default_rng(0).permutation(len(clips)):
            if len(clips[i]) < frames:
                short.setdefault(self._speakers[split][i], []).append(clips[i])
        for joined in map(np.concatenate, short.values()):
            whole += np.array_split(joined, max(1, round(len(joined) / frames)))
        return whole


def hums() -> Iterator[Clip]:
    """Yield synthetic clips of rising harmonic tones, for a quick run without recordings."""
    stream = np.random.default_rng(0)
    for split in SPLITS * 8:
        t = np.arange(stream.integers(1000, 2000)) / RATE
        phase = 2 * np.pi * stream.uniform(100, 250) * (t + t * t)
        audio = 0.1 * np.sum([np.sin(k * phase) / k for k in range(1, 9)], axis=0)
        yield Clip(split, "", audio, RATE)
