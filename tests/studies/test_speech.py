"""The data, the training, the plan and the references of the speech study."""

import math

import numpy as np
import pytest
import scipy.signal
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from orthogon.studies import _speech_references as references
from orthogon.studies._recurrent import MODELS, Network, Trainer
from orthogon.studies._spectra import BINS, Clip, Speech, hums, spectrum
from orthogon.studies._speech import Plan
from orthogon.studies._speech_training import Scaling, batches, run, stalls
from orthogon.studies._tuning import find, replay, walk

pytestmark = pytest.mark.any_isa

SMALL = {"model": "LSTM", "units": 6, "direction": "next", "frames": 20, "batch": 8, "seed": 0}
SMALL |= {"inputs": "white", "gain": 0.1, "optimizer": "Adam", "decay": 0.9}


def test_spectra_match_scipy():
    audio = np.random.default_rng(0).uniform(-1, 1, 1000)
    X = scipy.signal.stft(audio, nperseg=256, boundary=None, padded=False)[2] * 128
    np.testing.assert_allclose(
        spectrum(audio, 8000), 10 * np.log10(1e-5 + abs(X.T) ** 2), atol=1e-4
    )


@pytest.mark.parametrize(("direction", "shift"), [("next", 1), ("previous", -1)])
def test_batches_pair_each_frame_with_its_neighbour_once(direction, shift):
    clips = [100.0 * n + np.arange(n, dtype=np.float32)[:, None] for n in (2, 7, 3, 9, 4)]
    pairs = [(x[real], y[real]) for x, y, real in batches(clips, 2, direction, 0)]
    x, y = (torch.cat(side) for side in zip(*pairs, strict=True))
    assert len(x.unique()) == len(x) == 25 - 5
    assert (y - x == shift).all()


def test_utterances_keep_every_frame_and_join_only_one_speakers_clips():
    stream = np.random.default_rng(0)
    lengths = [*stream.integers(1000, 3000, 40), 12_000]
    clips = [
        Clip("train", str(k % 2), stream.normal(0, 0.1 if k % 2 else 0.001, n), 8000)
        for k, n in enumerate(lengths)
    ]
    speech = Speech("noise", [*clips, *(clip for clip in hums() if clip.split != "train")])
    utterances = speech.utterances("train", 50)
    assert sorted(map(bytes, np.concatenate(utterances))) == sorted(
        map(bytes, np.concatenate(speech["train"]))
    )
    *joined, whole = sorted(map(len, utterances))
    assert whole == len(speech["train"][-1])
    assert joined == pytest.approx([50] * len(joined), abs=5)
    assert max(np.ptp(own.mean(1)) for own in utterances) < 10  # the speakers are 40 dB apart


@pytest.mark.parametrize("inputs", ["white", "standard"])
def test_inputs_are_scaled_and_a_silent_bin_stays_silent(inputs):
    frames = np.random.default_rng(0).normal(size=(500, 3)) @ [[9, 5, 0], [0, 4, 0], [0, 0, 0]] - 50
    frames = frames.astype(np.float32)
    found = Scaling([frames], inputs, 0.5).encode(torch.tensor(frames)).T.cov()
    expected = np.zeros((3, 3))
    expected[:2, :2] = np.eye(2) if inputs == "white" else np.corrcoef(frames[:, :2].T)
    np.testing.assert_allclose(found, expected / 4, atol=1e-5)


def test_a_stall_is_four_epochs_without_a_clear_gain():
    assert stalls([9, 8, 8.5, 7.99, 8, 7.99, 7, 7, 7, 7]) == [6]
    assert stalls([9] * 10) == [5, 9]


def test_training_ends_when_validation_stops_improving_and_lowers_its_rate_first(
    tmp_path, monkeypatch
):
    factors = []
    monkeypatch.setattr(Trainer, "scale_rates", lambda _, factor: factors.append(factor))
    data = Speech("tones", hums())
    result = run(tmp_path / "state", data=data, stage="final", epochs=500, rate=0, **SMALL)
    assert len(result["curve"]) == 17
    assert factors == [1 / 3] * 3
    # With no learning, the model predicts its head's bias, in the units of the training frames.
    torch.manual_seed(0)
    bias = Network("LSTM", 6, BINS, BINS, "henaff").head.bias.detach().numpy()
    frames = np.concatenate(data["train"])
    guess = frames.mean(0) + bias * frames.std(0, ddof=1).clip(1)
    targets = np.concatenate([own[1:] for own in data.utterances("test", 20)])
    expected = np.mean((targets - guess) ** 2)
    assert result["test"] == pytest.approx(expected, rel=1e-4)


def test_a_search_run_learns_and_has_no_test_error(tmp_path):
    data = Speech("tones", hums())
    result = run(tmp_path / "state", data=data, stage="search", epochs=4, rate=1e-2, **SMALL)
    assert result["validation"] == min(result["curve"]) < result["curve"][0]
    assert "test" not in result


@pytest.mark.parametrize("best", [1e-6, 1e-2, 3e-2, 3.0])
def test_a_walk_passes_the_best_value_on_both_sides_and_takes_divergence_as_worst(best):
    runs = []
    while not (found := replay(walk({"rate": 1e-2}, "rate"), runs))[1]:
        rate = found[0]["rate"]
        runs.append({"rate": rate, "validation": None if rate > 5 else abs(math.log(rate / best))})
    assert found[0] == {"rate": best}
    assert min(r["rate"] for r in runs) < best < max(r["rate"] for r in runs)


def test_the_plan_chooses_by_validation_alone():
    def outcome(settings):
        loss = abs(math.log(settings["rate"] / 0.1)) + (settings["optimizer"] == "Adam")
        loss += abs(math.log(settings.get("orthogonal_rate", 1e-4) / 1e-4))
        loss -= MODELS.index(settings["model"])
        return settings | {"validation": loss, "test": -loss}

    plan, runs = Plan(Speech("tones", hums()), 8300, 500, 3, quick=False), []
    while more := [own for own in plan.follow(runs) if not find(own, runs)]:
        runs += map(outcome, more)
    finals = [r for r in runs if r["stage"] == "final"]
    chosen = {(r["optimizer"], r["rate"], r.get("orthogonal_rate", 1e-4)) for r in finals}
    assert chosen == {("RMSprop", 0.1, 1e-4)}
    assert len(finals) == 3 * (2 * 5 + 3)
    assert {r["model"] for r in finals[-9:]} == set(MODELS[-3:])


@pytest.mark.parametrize("direction", ["next", "previous"])
def test_the_references_match_scikit_learn(direction):
    train, test = np.random.default_rng(0).normal(0, 30, (2, 4, 300, BINS)).cumsum(2)
    (x, y), (x_test, y_test) = (
        [own[:, part].reshape(-1, BINS) for part in (slice(-1), slice(1, None))][
            :: 1 if direction == "next" else -1
        ]
        for own in (train, test)
    )
    fitted = LinearRegression().fit(x, y).predict(x_test)
    assert references.linear(train, test, direction, 1) == pytest.approx(
        np.mean((fitted - y_test) ** 2), rel=1e-2
    )
    assert references.repeating(test) == pytest.approx(np.mean((x_test - y_test) ** 2))
    pca = PCA(84, svd_solver="full").fit(y_test)
    kept = pca.inverse_transform(pca.transform(y_test))
    assert references.rank_bound(test, direction, 84) == pytest.approx(
        np.mean((kept - y_test) ** 2)
    )


def test_two_inputs_hold_every_previous_frame_but_the_first():
    train, test = np.random.default_rng(0).normal(0, 10, (2, 100, 101, BINS))
    # The first target is unknown, and its padding repeats an input that is independent of it.
    assert references.linear(train, test, "previous", 2) == pytest.approx(200 / 100, rel=0.1)
