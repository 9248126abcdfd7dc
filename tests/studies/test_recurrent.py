"""The models, tasks and checkpoints of the copying and speech studies."""

import numpy as np
import pytest
import scipy.signal
import torch

from orthogon.studies import _checkpoints, _copying, _speech
from orthogon.studies._checkpoints import with_checkpoint
from orthogon.studies._recurrent import (
    MODELS,
    Network,
    Trainer,
    at_best_rates,
    choose_units,
    count_parameters,
)
from orthogon.studies._spectra import Speech, hums, spectrum

pytestmark = pytest.mark.any_isa

COPYING = {"units": 12, "delay": 5, "batch": 4, "steps": 8, "every": 2, "stop": False}
SPEECH = {"units": 6, "direction": "next", "batch": 4, "epochs": 4}


@pytest.mark.parametrize(
    ("budget", "widths"), [(83_000, (224, 84)), (135_000, (322, 120)), (200_000, (425, 158))]
)
def test_the_widths_match_the_slides(budget, widths):
    found = [choose_units(model, budget, 129, 129) for model in ("expRNN", "LSTM")]
    assert found == pytest.approx(widths, rel=0.015)


@pytest.mark.parametrize("model", MODELS)
def test_the_parameter_count_matches_the_trained_parameters(model):
    sizes = [p.shape for p in Network(model, 13, 5, 3, "henaff").parameters()]
    count = sum(13 * 12 // 2 if size == (13, 13) else size.numel() for size in sizes)
    assert count_parameters(model, 13, 5, 3) == count


def test_a_copying_sequence_and_its_memoryless_loss():
    x, targets = _copying.draw_batch(7, 500, 0)
    tokens = x.argmax(2)
    assert tokens[10:, 0].tolist() == [0] * 7 + [9] + [0] * 9
    assert torch.equal(tokens[:10], targets[17:])
    assert tokens[:10].unique().tolist() == list(range(1, 9))
    assert not targets[:17].any()

    guess = torch.zeros(27, 500, 9)
    guess[:17, :, 0], guess[17:, :, 1:] = 50, 50
    loss, _ = _copying._score(lambda x: guess, x, targets)
    assert loss.item() == pytest.approx(_copying.memoryless_loss(7), rel=1e-5)
    guess[20:] = torch.nn.functional.one_hot(targets[20:], 9).float()
    guess[17:20] = torch.nn.functional.one_hot(targets[:3], 9).float()
    assert _copying._score(lambda x: guess, x, targets)[1].item() == pytest.approx(0.7)


def test_the_long_run_stops_once_it_recalls_and_sets_the_lstms_steps(tmp_path):
    settings = {"model": "expRNN", "units": 96, "delay": 20, "batch": 32, "rate": 2e-3, "seed": 0}
    result = _copying.run(tmp_path / "state", steps=2000, every=25, stop=True, **settings)
    assert [recall > 0.99 for *_, recall in result["curve"][-2:]] == [False, True]
    assert result["recall"] > 0.98
    assert result["drift"] < 1e-4

    long, *short = _copying.plan(1000, quick=False)
    assert (long["delay"], long["units"], long["rate"], long["stop"]) == (2000, 190, 2e-4, True)
    tried = [r | {"validation": abs(r["rate"] - 5e-4)} for r in short]
    lstm, *others = _copying.follow([long | result, *tried], 3, quick=False)
    assert (lstm["model"], lstm["delay"], lstm["steps"]) == ("LSTM", 2000, result["taken"])
    assert [r["rate"] for r in others] == [6e-4] * 10


def test_rates_are_chosen_by_the_validation_loss_of_seed_zero():
    runs = [
        {"model": "LSTM", "rate": rate, "seed": seed, "validation": validation, "test": test}
        for rate, seed, validation, test in [
            (1, 0, None, 0),
            (2, 0, 5, 9),
            (3, 0, 6, 1),
            (2, 1, 7, 8),
        ]
    ]
    assert at_best_rates(runs) == {"LSTM": [runs[1], runs[3]]}


def test_spectra_match_scipy():
    audio = np.random.default_rng(0).uniform(-1, 1, 1000)
    X = scipy.signal.stft(audio, nperseg=256, boundary=None, padded=False)[2] * 128
    np.testing.assert_allclose(
        spectrum(audio, 8000), 10 * np.log10(1e-5 + abs(X.T) ** 2), atol=1e-4
    )


@pytest.mark.parametrize(("direction", "shift"), [("next", 1), ("previous", -1)])
def test_batches_pair_each_frame_with_its_neighbour_once(direction, shift):
    clips = [100.0 * n + np.arange(n, dtype=np.float32)[:, None] for n in (2, 7, 3, 9, 4)]
    pairs = [(x[real], y[real]) for x, y, real in _speech.batches(clips, 2, direction, 0)]
    x, y = (torch.cat(side) for side in zip(*pairs, strict=True))
    assert len(x.unique()) == len(x) == 25 - 5
    assert (y - x == shift).all()


def test_repeating_the_input_is_scored_over_real_frames(tmp_path):
    data = Speech("tones", hums())
    result = _speech.run(tmp_path / "state", data, "LSTM", rate=1e-2, seed=0, **SPEECH)
    steps = np.concatenate([np.diff(clip, axis=0) for clip in data["test"]])
    assert result["repeating"][1] == pytest.approx(np.mean(steps**2), rel=1e-4)
    assert result["validation"] == min(result["curve"]) < result["curve"][0]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("study", [_copying, _speech])
def test_an_interrupted_run_resumes_exactly(study, model, tmp_path, monkeypatch):
    def run(checkpoint):
        own = COPYING if study is _copying else SPEECH | {"data": Speech("tones", hums())}
        return study.run(checkpoint, model=model, rate=1e-2, seed=1, **own)

    def step(self, loss):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return real_step(self, loss)

    monkeypatch.setattr(_checkpoints, "_SECONDS_BETWEEN", 0)
    monkeypatch.setattr(Trainer, "profile", lambda *_: {})
    whole, real_step, calls = with_checkpoint(run, tmp_path), Trainer.step, iter(range(1, 9))
    monkeypatch.setattr(Trainer, "step", step)
    with pytest.raises(KeyboardInterrupt):
        with_checkpoint(run, tmp_path)
    calls = iter(range(7, 11))  # only the four steps since the checkpoint
    assert with_checkpoint(run, tmp_path) == whole
    assert not list(tmp_path.iterdir())


def test_the_error_for_a_damaged_checkpoint_names_the_file(tmp_path):
    (tmp_path / "state").write_text("cut short")
    with pytest.raises(ValueError, match="state cannot be read"):
        _copying.run(tmp_path / "state", model="LSTM", rate=1e-2, seed=0, **COPYING)


def test_a_gradient_that_overflows_leaves_rgd_on_the_group():
    network = Network("RGD", 4, 3, 2, "henaff")
    W = network.rnn.layers[0].recurrent_weight
    before = W.detach().clone()
    Trainer(network, torch.optim.SGD, 0.1).step((W - before).abs().sqrt().sum())
    torch.testing.assert_close(W, before)


def test_a_run_that_diverges_is_reported(tmp_path):
    runs = [
        (settings := COPYING | {"model": "expRNN", "delay": delay, "rate": 1e30, "seed": 0})
        | _copying.run(tmp_path / "state", **settings)
        for delay in (5, 6)
    ]
    assert [row[3] for row in _copying.report(runs).tables[0].rows] == ["1 of 1 diverged"] * 2
