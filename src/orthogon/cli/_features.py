"""`orthogon features`: from a table to its random features."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon._utils._files import replacing
from orthogon.cli._options import (
    Exclude,
    File,
    Keep,
    Method,
    Seed,
    TableOutput,
    check_output,
    parse_gamma,
    reads_tables,
)
from orthogon.cli._reading import choose_columns, console, stream
from orthogon.cli.tables import Kind, ReadOptions, open_table
from orthogon.storage._file import save as save_model


@reads_tables
def features(
    file: File,
    *,
    output: TableOutput = Path("features.npy"),
    kernel: Annotated[
        str, typer.Option(help="'rbf', 'matern', 'softmax', or an activation such as 'relu'.")
    ] = "rbf",
    n_components: Annotated[int, typer.Option(min=1, help="The number of features.")] = 1024,
    gamma: Annotated[
        str, typer.Option(help="A number, 'median' or 'scale'. Matérn's length is 1/√(2 gamma).")
    ] = "median",
    nu: Annotated[float, typer.Option(help="Matérn's smoothness.")] = 1.5,
    method: Method = "auto",
    seed: Seed = 0,
    standardize: Annotated[bool, typer.Option(help="Scale numbers to unit variance.")] = True,
    save: Annotated[Path | None, typer.Option(help="Also write the map, for --model.")] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="Reuse a map from --save or `fit`, in place of all the above."),
    ] = None,
    keep: Keep = None,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Write the random features of each row of a table."""
    # These are slow to import.
    from orthogon.cli._applying import apply_model, load_model
    from orthogon.cli._survey import Survey
    from orthogon.features._sampler import feature_map_of
    from orthogon.tabular._ridge_model import TableModel

    check_output(output, file, model, save)
    if save:
        check_output(save, file)
    with replacing(save) if save else nullcontext() as saved, open_table(file, reading) as table:
        if model:
            mapping = load_model(model)
        else:
            kept = table.find_all(keep or [])
            survey = Survey(table, choose_columns(table, [Kind.NUMBER, Kind.TEXT], exclude, kept))
            for chunk in stream("Reading", table, survey.numbers, survey.texts):
                survey.add(chunk)
            encoding = survey.encoding(standardize=standardize)
            X = encoding.encode(survey.sample.numbers, survey.sample.texts)
            sampler = _sampler(kernel, parse_gamma(gamma), nu, X)
            sampler.set_params(n_components=n_components, method=method, random_state=seed)
            mapping = TableModel(encoding, sampler.fit(X))
        if saved:
            save_model(mapping, saved)
        sampler = mapping._sampler
        names = sampler.get_feature_names_out().tolist()
        apply_model(
            mapping, feature_map_of(sampler), names, table, keep, output, announce=bool(model)
        )
    if save:
        console.print(f"Wrote {save}.")


def _sampler(kernel: str, gamma: float | str, nu: float, X: Any) -> Any:
    from orthogon.ensembles._activations import ACTIVATIONS
    from orthogon.features._bandwidth import resolve_gamma
    from orthogon.features._matern import MaternSampler
    from orthogon.features._pointwise import PointwiseSampler
    from orthogon.features._rbf import RBFSampler
    from orthogon.features._softmax import SoftmaxSampler

    if kernel == "rbf":
        return RBFSampler(gamma=gamma)
    if kernel == "matern":
        if (value := resolve_gamma(gamma, X)) == 0:
            raise ValueError("--gamma must be above 0 for the Matérn kernel.")
        return MaternSampler(nu=nu, length_scale=(2 * value) ** -0.5)
    if kernel == "softmax":
        return SoftmaxSampler()
    if kernel in ACTIVATIONS:
        return PointwiseSampler(activation=kernel)
    raise ValueError(
        f"--kernel must be one of {('rbf', 'matern', 'softmax', *ACTIVATIONS)}, got {kernel!r}."
    )
