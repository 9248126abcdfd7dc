"""Replace a dense PCA basis by a few Givens rotations, and plot the error against their number.

    python compress_rotation.py [plot.png]

A dense 64 × 64 rotation takes 2,016 factors. Far fewer give nearly the same leading components.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from orthogon import Givens, givens_descent


def main(path: str) -> None:
    pca = PCA().fit(load_digits().data)
    basis, shares = pca.components_.T, pca.explained_variance_ratio_
    dim = len(basis)

    # Each component counts as much as the variance that it explains. The error runs from 0 to 4.
    result = givens_descent(
        lambda M: ((M - basis) ** 2).sum(axis=0) @ shares,
        dim,
        gradient=lambda M: 2 * (M - basis) * shares,
        max_steps=1000,
    )

    covariance, best = pca.get_covariance(), pca.explained_variance_[:10].sum()
    pairs, angles = result.transform.pairs, result.transform.angles
    for count in (100, 300, 1000):
        # The first steps are the last factors to act.
        leading = Givens(dim, pairs[-count:], angles[-count:]).matrix()[:, :10]
        kept = np.trace(leading.T @ covariance @ leading) / best
        print(f"{count:4} rotations: error {result.history[count]:.3f}; ", end="")
        print(f"ten components keep {kept:.1%} of what PCA's do")

    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.semilogy(result.history)
    axes.set(xlabel="Givens rotations", ylabel="squared error, weighted by variance")
    axes.set_title("The digits' PCA basis, which has 2,016 factors")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}.")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "compress_rotation.png")
