"""Optimiser groups for orthogonal parameters, and gradient descent on the orthogonal group."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from orthogon._utils._checks import check_number
from orthogon.nn.backends._interfaces import HasOrthogonalParameters
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.backends._tensors import widened
from orthogon.nn.manifold import _stiefel, _taylor


def param_groups(module: nn.Module, lr: float, orthogonal_lr: float) -> list[dict[str, Any]]:
    """Split a module's parameters into ordinary and orthogonal ones, with a learning rate each.

    The orthogonal parameters are those from which an orthogonal weight is computed, and the angles
    of a `GivensLinear`.

    Parameters
    ----------
    module : torch.nn.Module
        The model, including its submodules.
    lr : float
        The learning rate of the ordinary parameters.
    orthogonal_lr : float
        The learning rate of the orthogonal parameters. Search it apart from `lr`. expRNN's authors
        use a tenth of `lr`, but the best ratio depends on the task: we found 1 for recalling the
        previous step, and 0.01 for a delay of 2,000.

    Returns
    -------
    list of dict
        Two parameter groups for any optimiser, the ordinary one first. Either may be empty.

    See Also
    --------
    RiemannianSGD : An optimiser for parameters that are themselves orthogonal matrices.

    Examples
    --------
    >>> from orthogon.nn import OrthogonalLinear
    >>> optimizer = torch.optim.Adam(param_groups(OrthogonalLinear(4, 4), 1e-3, 1e-4))
    """
    chosen: set[Tensor] = set()
    for part in module.modules():
        if isinstance(part, HasOrthogonalParameters):
            chosen.update(part._orthogonal_parameters())
    rates = check_number("lr", lr), check_number("orthogonal_lr", orthogonal_lr)
    return [
        {"params": [p for p in module.parameters() if (p in chosen) == special], "lr": rate}
        for special, rate in enumerate(rates)
    ]


class RiemannianSGD(torch.optim.Optimizer):
    """Gradient descent that keeps orthogonal matrices orthogonal.

    With A = G·Wᴴ − W·Gᴴ for the gradient G, a step is W ← (I + lr·A/2)⁻¹(I − lr·A/2)·W, followed by
    a correction of rounding error. This applies to each matrix whose rows or columns are
    orthonormal at its first step. Any other parameter takes a plain step of gradient descent.

    Parameters
    ----------
    params : iterable of Tensor or of dict
        The parameters, or groups of them, as for any torch optimiser.
    lr : float
        The learning rate of each group that does not set its own.

    See Also
    --------
    OrthogonalRNN : Needs this optimiser if its map is "riemannian".
    orthogonal : Keep a weight orthogonal under any optimiser.
    param_groups : Give the orthogonal parameters their own learning rate.

    References
    ----------
    .. [1] S. Wisdom et al., "Full-capacity unitary recurrent neural networks", NIPS, 2016.

    Examples
    --------
    >>> from orthogon.nn import OrthogonalRNN
    >>> rnn = OrthogonalRNN(3, 16, map="riemannian")
    >>> optimizer = RiemannianSGD(param_groups(rnn, 1e-2, 1e-3), lr=1e-2)
    """

    def __init__(self, params: Any, lr: float) -> None:
        super().__init__(params, {"lr": check_number("lr", lr)})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient.

        Parameters
        ----------
        closure : callable or None, default=None
            A function that recomputes the loss and its gradients, and returns the loss.

        Returns
        -------
        Tensor, float or None
            What `closure` returned, or None if there is no closure.
        """
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        self._move(parameter, parameter.grad, group["lr"])
        return loss

    def _move(self, W: Tensor, G: Tensor, lr: float) -> None:
        state = self.state[W]
        if W.ndim == 2 and W.shape[0] < W.shape[1]:
            W, G = W.T, G.t()
        if "orthogonal" not in state:
            state["orthogonal"] = W.ndim == 2 and _stiefel.is_orthonormal(W)
        if not state["orthogonal"]:
            W.sub_(G, alpha=lr)
            return
        with full_precision(W):
            base, X = widened(W), widened(G.to_dense()) * (-2 * lr)
            if base.shape[0] == base.shape[1]:
                X = X @ base.mH
            W.copy_(_taylor.newton_schulz_step(_stiefel.retract(base, X, "cayley")))
