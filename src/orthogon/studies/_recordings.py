"""Reading speech for a study. docs/studies/speech.md gives the rules."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from orthogon.studies._spectra import RATE, SPLITS, Clip, Speech

_FSDD_NAME = re.compile(r"\d_(?P<speaker>[^_]+)_(?P<take>\d+)")

# A batch is as long as its longest clip, and all the spectra are held in memory.
_MOST_SECONDS, _MOST_HOURS = 60, 20

_FOLDERS = {"dev": "validation", "valid": "validation", "val": "validation"}
_FOLDERS |= {split: split for split in SPLITS}


def load_speech(path: Path, say: Callable[[str], object] = print) -> Speech:
    """From a folder of WAV files, from `fsdd.npz`, or from a folder that has it."""
    files = sorted(
        file
        for file in path.rglob("*.[wW][aA][vV]")
        if file.is_file() and not file.name.startswith(".")
    )
    packed = path / "fsdd.npz" if path.is_dir() else path
    if files:
        speech = Speech("recordings", _read_files(files, [f.relative_to(path) for f in files]))
    elif packed.is_file():
        speech = Speech("FSDD", _read_packed(packed))
    else:
        raise FileNotFoundError(
            f"--data must be a folder of WAV files, or fsdd.npz; {path} is not."
        )
    say(f"{path}: {', '.join(f'{len(speech[s]):,} {s}' for s in SPLITS)} clips.")
    if speech.n_left_out:
        say(f"Left out {speech.n_left_out:,} that repeat another, or are under 48 ms.")
    return speech


def _split_of_take(take: int) -> str:
    """FSDD's own rule keeps takes 0 to 4 for testing."""
    return "test" if take < 5 else "validation" if take < 10 else "train"


def _splits(names: Sequence[Path]) -> list[str]:
    takes = [_FSDD_NAME.fullmatch(name.stem) for name in names]
    if all(takes):
        return [_split_of_take(int(take["take"])) for take in takes if take]
    splits = [_FOLDERS.get(name.parts[0].lower(), "train") for name in names]
    spare = np.random.default_rng(0).permutation(np.flatnonzero(np.equal(splits, "train")))
    for split, tenth in zip(SPLITS[1:], np.array_split(spare, 10), strict=False):
        if split not in splits:
            for index in tenth:
                splits[index] = split
    return splits


def _speaker(name: Path) -> str:
    digit = _FSDD_NAME.fullmatch(name.stem)
    return digit["speaker"] if digit else name.parent.as_posix()


def _read_files(files: Sequence[Path], names: Sequence[Path]) -> Iterator[Clip]:
    try:
        seconds = [soundfile.info(file).duration for file in files]
        if max(seconds) > _MOST_SECONDS or sum(seconds) > 3600 * _MOST_HOURS:
            raise ValueError(
                f"The study takes up to {_MOST_HOURS} hours, in clips of up to {_MOST_SECONDS} s. "
                f"These last {sum(seconds) / 3600:.2g} hours, and {files[int(np.argmax(seconds))]} "
                f"lasts {max(seconds):,.0f} s. Cut them, or give fewer."
            )
        for file, name, split in zip(files, names, _splits(names), strict=True):
            audio, rate = soundfile.read(file, always_2d=True)
            if not np.isfinite(audio).all():
                raise ValueError(f"{file} holds samples that are not finite. Move it away.")
            yield Clip(split, _speaker(name), audio.mean(axis=1), rate)
    except soundfile.SoundFileError as error:
        raise ValueError(f"{error} Save it as a WAV file again, or move it away.") from error


def _read_packed(path: Path) -> Iterator[Clip]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            audio, offsets, takes = arrays["audio"], arrays["offsets"], arrays["take"]
            speakers = arrays.get("speaker", np.zeros_like(takes))
        fits = offsets.shape == (len(takes) + 1,) and speakers.shape == takes.shape
        if audio.dtype != np.int16 or audio.ndim != 1 or not fits:
            raise ValueError("its arrays do not fit together")
        for take, speaker, start, end in zip(takes, speakers, offsets, offsets[1:], strict=False):
            yield Clip(_split_of_take(take), str(speaker), audio[start:end] / 2**15, RATE)
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} should hold int16 `audio`, the `offsets` of its clips, and the `take` of each "
            f"({error}). Or give --data a folder of WAV files."
        ) from error
