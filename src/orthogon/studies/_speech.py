"""The plan of the speech task of the expRNN slides: predict a frame from its neighbours.

The authors' published recipe swaps input and target, which makes the task one of recalling the
previous frame. Whether their table came from it is not known, so both directions are run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from orthogon.studies._recurrent import MODELS, choose_units
from orthogon.studies._runs import Record
from orthogon.studies._spectra import BINS, Speech
from orthogon.studies._tuning import LADDER, Search, better, find, replay, validation, walk

DIRECTIONS = ("previous", "next")

# The epochs of a run in a search or an ablation.
_SHORT = 15
_FIRST = {"inputs": "white", "gain": 0.1, "optimizer": "Adam", "decay": 0.95, "rate": 1e-2}
_FIRST_ORTHOGONAL = {"orthogonal_rate": 3e-3, "init": "henaff"}

# The slide's largest size over its smallest, and how many models are trained at that size.
_LARGER, _FINALISTS = 200 / 83, 3

_ABLATED = ("expRNN", "scoRNN", "EURNN")


@dataclass
class Plan:
    """The runs of the study. A run's `stage` is "search", "final" or the name of an ablation."""

    speech: Speech
    parameters: int
    epochs: int
    seeds: int
    quick: bool

    def follow(self, runs: Sequence[Record]) -> list[Record]:
        """List the runs that the results so far call for, including some that are done."""
        wanted = []
        for direction in DIRECTIONS[:1] if self.quick else DIRECTIONS:
            finals = []
            for model in MODELS:
                settings, chosen = replay(self._search(model, direction), runs)
                if not chosen:
                    wanted.append(settings)
                    continue
                finals.append(self._seeded(settings | {"stage": "final", "epochs": self.epochs}))
                wanted += finals[-1]
                if direction == "previous" and model in _ABLATED[: 1 if self.quick else None]:
                    ablations = _ablations(settings, self.parameters)
                    wanted += [run for own in ablations for run in self._seeded(own)]
            if direction == "previous":
                wanted += self._larger(finals, runs)
        return wanted

    def _search(self, model: str, direction: str) -> Search:
        best = self.speech.settings | _FIRST | ({} if model == "LSTM" else _FIRST_ORTHOGONAL)
        best |= {
            "stage": "search",
            "model": model,
            "units": choose_units(model, self.parameters, BINS, BINS),
            "direction": direction,
            "frames": 20 if self.quick else 150,
            "batch": 16,
            "epochs": min(self.epochs, _SHORT),
            "seed": 0,
        }
        ladder = (3e-3, 1e-2) if self.quick else LADDER

        def rates(settings: Record) -> Search:
            settings = yield from walk(settings, "orthogonal_rate", ladder)
            return (yield from walk(settings, "rate", ladder))

        adam = yield from rates(best)
        if not self.quick:
            adam = yield from walk(adam, "inputs", ("white", "standard"))
            adam = yield from walk(adam, "gain")
            adam = yield from walk(adam, "init", ("henaff", "cayley"))
        rmsprop = yield from rates(adam | {"optimizer": "RMSprop"})
        return (yield from better(adam, rmsprop))

    def _seeded(self, settings: Record) -> list[Record]:
        return [settings | {"seed": seed} for seed in range(self.seeds)]

    def _larger(self, finals: list[list[Record]], runs: Sequence[Record]) -> list[Record]:
        """Once every model has its seeds, plan the best in validation at the larger size."""
        done = [[run for settings in own if (run := find(settings, runs))] for own in finals]
        if sum(map(len, done)) < len(MODELS) * self.seeds:
            return []
        losses = {own[0]["model"]: sum(map(validation, own)) for own in done}
        best = sorted((own[0] for own in finals), key=lambda s: losses[s["model"]])[:_FINALISTS]
        size = round(self.parameters * _LARGER)
        larger = [own | {"units": choose_units(own["model"], size, BINS, BINS)} for own in best]
        return [run for own in larger for run in self._seeded(own)]


def _ablations(chosen: Record, parameters: int) -> list[Record]:
    """Replace each choice of the search by the customary one, alone and then together.

    EURNN is wider than the others at equal parameters, so they also try each other's width.
    """
    changes: dict[str, Record] = {
        "a tenth of the rate": {"orthogonal_rate": float(f"{chosen['rate'] / 10:g}")},
        "standardised inputs": {"inputs": "standard", "gain": 1.0},
        "β₂ = 0.999": {"decay": 0.999},
        "small first angles": {"init": "cayley"},
    }
    changes["all four"] = {key: value for own in changes.values() for key, value in own.items()}
    other = "expRNN" if chosen["model"] == "EURNN" else "EURNN"
    changes["the other width"] = {"units": choose_units(other, parameters, BINS, BINS)}
    if chosen["model"] == "expRNN":
        changes |= {"single clips": {"frames": None}, "exp(A)·B": {"rebased": True}}
    changes = {"none": {}, **changes}
    return [chosen | own | {"stage": name} for name, own in changes.items()]
