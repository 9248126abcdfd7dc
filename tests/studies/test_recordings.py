"""Reading speech for `orthogon study speech`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from orthogon.studies import _recordings
from orthogon.studies._recordings import load_speech
from orthogon.studies._spectra import SPLITS


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tone(k, rate=8000):
    return 0.5 * np.sin(2 * np.pi * (500 + 31.25 * k) * np.arange(rate // 5) / rate)


def write(names, rate=8000, shape=lambda audio: audio, **how):
    for k, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(name, shape(tone(k, rate)), rate, **how)


def peaks(speech):
    """Which tones each split has."""
    return [sorted(clip[5].argmax() - 16 for clip in speech[split]) for split in SPLITS]


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"subtype": "PCM_24", "format": "WAVEX", "rate": 44_100},
        {"subtype": "FLOAT", "shape": lambda audio: np.c_[2 * audio, 0 * audio]},
        {"format": "NIST", "rate": 16_000},  # as TIMIT's are, whatever their suffix says
    ],
)
def test_any_encoding_gives_the_tones_level(how):
    write(["in/TRAIN/DR1/A.WAV", "in/Dev/b.wav", "in/TEST/c.wav"], **how)
    Path("in/TRAIN/._A.WAV").write_text("left by macOS")
    speech = load_speech(Path("in"))
    assert peaks(speech) == [[0], [1], [2]]
    # Half the amplitude, times the window's sum.
    assert speech["train"][0][5].max() == pytest.approx(20 * np.log10(0.25 * 128), abs=0.05)


def test_the_digits_are_split_by_take_as_files_and_packed():
    takes = [4, 5, 9, 10, 0]
    write([f"in/3_ann_{take}.wav" for take in takes])
    audio = np.concatenate([tone(k) for k in range(5)]) * 2**15
    np.savez("fsdd.npz", audio=audio.astype(np.int16), offsets=np.arange(6) * 1600, take=takes)
    loose, packed = load_speech(Path("in")), load_speech(Path("fsdd.npz"))
    assert peaks(loose) == peaks(packed) == [[3], [1, 2], [0, 4]]
    assert loose["train"][0].max() == pytest.approx(packed["train"][0].max(), abs=0.01)


@pytest.mark.parametrize(
    "names",
    [
        ["1_ann_10", "2_bob_10", "3_ann_11", "1_ann_0", "1_ann_5"],
        ["train/ann/a", "train/bob/a", "train/ann/b", "test/ann/a", "dev/ann/a"],
    ],
)
def test_a_clips_speaker_is_in_its_name_or_is_its_folder(names):
    write([f"in/{name}.wav" for name in names])
    utterances = load_speech(Path("in")).utterances("train", 150)
    assert sorted(sorted(set(own.argmax(1) - 16)) for own in utterances) == [[0, 2], [1]]


def test_missing_splits_take_a_tenth_each_and_repeats_are_left_out(capsys):
    write([f"in/{k}.wav" for k in range(20)])
    found = peaks(load_speech(Path("in")))
    assert [len(own) for own in found] == [16, 2, 2]
    assert sorted(np.concatenate(found)) == list(range(20))
    write(["in/again.wav"])
    soundfile.write("in/empty.wav", [], 16_000)
    assert sum(map(len, peaks(load_speech(Path("in"))))) == 20
    assert "Left out 2" in capsys.readouterr().out


def test_speech_that_cannot_be_used_is_named(command, monkeypatch):
    def fault(data):
        return command("study", "speech", "--data", data, fails=True)

    assert "needs speech" in command("study", "speech", fails=True)
    assert "folder of WAV files" in fault("in")
    write(["in/a.wav"])
    assert "nothing for train or test" in fault("in")
    assert "should hold int16 `audio`" in fault("in/a.wav")
    soundfile.write("in/b.wav", [0, np.nan], 8000, "FLOAT")
    assert "b.wav holds samples that are not finite" in fault("in")
    monkeypatch.setattr(_recordings, "_MOST_SECONDS", 0.1)
    assert "a.wav lasts" in fault("in")
    Path("in/c.wav").write_text("no sound")
    assert "c.wav" in fault("in")
