"""The models, tasks and checkpoints of the copying and speech studies."""

import math
from functools import partial

import pytest
import torch

from orthogon.studies import _checkpoints, _copying, _speech_training
from orthogon.studies._checkpoints import with_checkpoint
from orthogon.studies._copying_report import report
from orthogon.studies._recurrent import (
    MODELS,
    Network,
    Trainer,
    choose_units,
    count_parameters,
)
from orthogon.studies._spectra import Speech, hums
from orthogon.studies._tuning import find

pytestmark = pytest.mark.any_isa

COPYING = {"units": 12, "delay": 5, "batch": 4, "steps": 8, "every": 2, "stop": False}
SPEECH = {
    "stage": "final",
    "units": 6,
    "direction": "next",
    "frames": None,
    "batch": 4,
    "epochs": 4,
}
SPEECH |= {
    "inputs": "white",
    "gain": 0.1,
    "optimizer": "Adam",
    "decay": 0.9,
    "orthogonal_rate": 1e-3,
}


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


def test_annealing_lowers_the_rates_linearly_over_the_second_half(tmp_path, monkeypatch):
    rates = []
    monkeypatch.setattr(Trainer, "profile", lambda *_: {})
    monkeypatch.setattr(
        Trainer, "step", lambda self, _: rates.append(self.optimizers[0].param_groups[1]["lr"])
    )
    settings = COPYING | {"steps": 8, "every": 1, "orthogonal_rate": 4, "anneal": True}
    _copying.run(tmp_path / "state", model="expRNN", rate=1, seed=0, **settings)
    assert rates == pytest.approx([4, 4, 4, 4, 4, 3, 2, 1])


def test_the_long_run_stops_once_it_recalls(tmp_path):
    settings = {"model": "expRNN", "units": 96, "delay": 20, "batch": 32, "rate": 2e-3, "seed": 0}
    result = _copying.run(tmp_path / "state", steps=2000, every=25, stop=True, **settings)
    assert [recall > 0.99 for *_, recall in result["curve"][-2:]] == [False, True]
    assert result["recall"] > 0.98
    assert result["drift"] < 1e-4


def test_the_copying_plan_tunes_every_model_and_repeats_the_nearest_rival():
    def outcome(settings):
        loss = abs(math.log(settings.get("orthogonal_rate", settings["rate"]) / 5e-4))
        taken = 100 if settings["model"] in ("expRNN", "RGD") else 200
        return settings | {"validation": loss, "curve": [[taken, loss, 1]], "taken": taken}

    runs = list(map(outcome, _copying.plan(500, quick=False)))
    assert [runs[0][key] for key in ("delay", "units", "rate", "batch")] == [2000, 190, 2e-4, 128]
    while more := [own for own in _copying.follow(runs, 3, False) if not find(own, runs)]:
        runs += map(outcome, more)
    assert [r["rate"] for r in runs if r["delay"] == 200 and r["seed"]] == [6e-4] * 10
    finals = [r for r in runs[1:] if r["stop"]]
    assert sorted(r["model"] for r in finals) == sorted([*MODELS, *["expRNN", "RGD"] * 2])
    assert {r.get("orthogonal_rate", r["rate"]) for r in finals} == {3e-4}


def test_exprnn_trains_as_the_slides_literal_model_does():
    torch.manual_seed(0)
    network = Network("expRNN", 8, 3, 2, "henaff").double()
    layer = network.rnn.layers[0]
    ours = layer.input_weight, layer.bias, network.head.weight, network.head.bias
    T, b, V, c = literal = [own.detach().clone().requires_grad_() for own in ours]
    upper = layer.recurrent.generator.detach().triu(1).requires_grad_()
    assert upper.nonzero().tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]
    adam = partial(torch.optim.Adam, eps=1e-30)
    trainer = Trainer(network, adam, 1e-2, 3e-3)
    optimizer = adam([{"params": literal, "lr": 1e-2}, {"params": [upper], "lr": 3e-3}])
    for _ in range(20):
        x, y = torch.randn(12, 4, 5, dtype=torch.float64).split([3, 2], dim=2)
        W = torch.matrix_exp(upper.triu(1) - upper.triu(1).T)
        h, outputs = x.new_zeros(4, 8), []
        for frame in x:
            z = h @ W.T + frame @ T.T
            h = z.sign() * (z.abs() + b).relu()
            outputs.append(h @ V.T + c)
        torch.testing.assert_close(layer.recurrent_weight, W)
        torch.testing.assert_close(found := network(x), expected := torch.stack(outputs))
        trainer.step((found - y).square().mean())
        optimizer.zero_grad()
        (expected - y).square().mean().backward()
        optimizer.step()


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
    assert _copying.at_best_rates(runs) == {"LSTM": [runs[1], runs[3]]}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("study", [_copying, _speech_training])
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
    Trainer(network, torch.optim.SGD, 0.1, 0.01).step((W - before).abs().sqrt().sum())
    torch.testing.assert_close(W, before)


def test_a_run_that_diverges_is_reported(tmp_path):
    runs = [
        (
            settings := COPYING
            | {"model": "expRNN", "delay": delay, "rate": 1e30, "seed": 0, "stop": True}
        )
        | _copying.run(tmp_path / "state", **settings)
        for delay in (5, 6)
    ]
    assert [row[4] for row in report(runs).tables[0].rows] == ["1 of 1 diverged"] * 2
