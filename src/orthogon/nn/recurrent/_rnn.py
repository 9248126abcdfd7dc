"""A recurrent network whose hidden-to-hidden matrix is orthogonal."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from orthogon._utils._checks import (
    MAX_DIM,
    MAX_LAYERS,
    check_count,
    check_flag,
    check_matrix_size,
    check_number,
)
from orthogon.nn.backends._computed import read_only
from orthogon.nn.backends._givens_recurrence import recur_givens, rotations_are_faster
from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._precision import as_autocast_gives, full_precision
from orthogon.nn.backends._recurrence import recur
from orthogon.nn.backends._tensors import cast, check_tensor, real_dtypes
from orthogon.nn.manifold._stiefel import check_map
from orthogon.nn.manifold._weights import BakedWeight
from orthogon.nn.recurrent._weights import INITS, RECURRENT_WEIGHTS, GivensWeight

_NONLINEARITIES = ("modrelu", "tanh", "relu")

# The options that a pickle of format 1 lacks.
_OLD_OPTIONS = {
    "nonlinearity": "modrelu",
    "mode": "RNN_MODRELU",
    "bias": True,
    "dropout": 0.0,
    "bidirectional": False,
    "proj_size": 0,
}


class _Layer(nn.Module):
    """One direction of one layer."""

    def __init__(
        self, n_inputs: int, size: int, bias: bool, map: str, device: Any, dtype: torch.dtype | None
    ) -> None:
        super().__init__()
        self.input_weight = nn.Parameter(torch.empty(size, n_inputs, device=device, dtype=dtype))
        self.bias = nn.Parameter(self.input_weight.new_empty(size)) if bias else None
        self.recurrent = RECURRENT_WEIGHTS[map](size, device, dtype)

    def reset_parameters(self) -> None:
        nn.init.kaiming_normal_(self.input_weight, nonlinearity="relu")
        if self.bias is not None:
            nn.init.uniform_(self.bias, -0.01, 0.01)

    @property
    def recurrent_weight(self) -> Tensor:
        with full_precision(self.input_weight):
            return read_only(cast(self.recurrent(), self.input_weight.dtype))

    def forward(self, x: Tensor, first: Tensor, kind: str) -> Tensor:
        T = cast(self.input_weight, x.dtype)
        weight = self.recurrent
        bias = T.new_zeros(T.shape[0]) if self.bias is None else cast(self.bias, x.dtype)
        if self.bias is None and kind == "modrelu":  # which then has a slope of 1 at zero too
            kind = "identity"
        with full_precision(x):
            rotates = kind == "modrelu" and isinstance(weight, GivensWeight)
            if rotates and rotations_are_faster(first):
                return recur_givens(x, T, first, weight.pairs, cast(weight.angles, x.dtype), bias)
            return recur(x, T, first, cast(weight(), x.dtype), bias, kind)


class OrthogonalRNN(TracingLeaf):
    """A recurrent network hₜ = modReLU(W·hₜ₋₁ + T·xₜ), in which W stays orthogonal.

    Here modReLU(z) = sign(z)·max(|z| + b, 0). The network is called as `nn.RNN` is, on batched,
    unbatched or packed input. In reverse mode it has first derivatives only.

    Parameters
    ----------
    input_size : int
        The width of the input at each step.
    hidden_size : int
        The width of the state.
    num_layers : int, default=1
        The number of stacked layers. Each takes the states of the one before as its input.
    map : {"exp", "cayley", "givens", "riemannian", "householder"}, default="exp"
        How W is kept orthogonal: by the matrix exponential (expRNN), by the scaled Cayley transform
        (scoRNN), as a product of rotations (EURNN), by the optimiser (RGD), or as a product of
        reflections. The references are in that order. With "riemannian", W must be trained by
        `RiemannianSGD`.
    init : {"henaff", "cayley"}, default="henaff"
        The initial angles of W's 2 × 2 blocks, or of its rotations. "henaff" draws them uniformly
        from (−π, π), and "cayley" draws them near zero.
    batch_first : bool, default=False
        Whether a batched input and output have the batch axis before the time axis.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default.
    nonlinearity : {"modrelu", "tanh", "relu"}, default="modrelu"
        With "tanh" or "relu", hₜ = f(W·hₜ₋₁ + T·xₜ + b), as in `nn.RNN`.
    bias : bool, default=True
        Whether to train b. Without it, modReLU is the identity.
    dropout : float, default=0.0
        In training, the probability of dropping each output of every layer but the last.
    bidirectional : bool, default=False
        Whether each layer also runs backward in time, with parameters of its own. The output then
        has the forward states followed by the backward ones, along its last axis.

    Attributes
    ----------
    layers : torch.nn.ModuleList
        Each layer has T as `input_weight`, b as `bias`, and W as `recurrent_weight`, which is
        computed on every read. If bidirectional, each forward layer is followed by its reverse.
    mode : str
        "RNN_MODRELU", or as in `nn.RNN` "RNN_TANH" or "RNN_RELU".
    proj_size : int
        0, as in `nn.RNN`.

    See Also
    --------
    param_groups : Give the parameters of W their own learning rate.
    bake : Compute W once, for inference.
    RiemannianSGD : The optimiser for the "riemannian" map.

    Notes
    -----
    With "exp", W = exp(A), and the skew-symmetric A itself starts as the 2 × 2 blocks, as in [1]_.

    Tuning matters more than the map. Search the learning rate of W apart from the others. An
    orthogonal W forgets nothing, so scale the inputs to a standard deviation of 0.1 or less, and
    try whitening them. Adam may do much better with β₂ = 0.95 than with its default.

    References
    ----------
    .. [1] M. Lezcano-Casado and D. Martínez-Rubio, "Cheap orthogonal constraints in neural
       networks: a simple parametrization of the orthogonal and unitary group", ICML, 2019.
    .. [2] K. Helfrich, D. Willmott and Q. Ye, "Orthogonal recurrent neural networks with scaled
       Cayley transform", ICML, 2018.
    .. [3] L. Jing et al., "Tunable efficient unitary neural networks (EUNN) and their application
       to RNNs", ICML, 2017.
    .. [4] S. Wisdom et al., "Full-capacity unitary recurrent neural networks", NIPS, 2016.
    .. [5] Z. Mhammedi et al., "Efficient orthogonal parametrisation of recurrent neural networks
       using Householder reflections", ICML, 2017.

    Examples
    --------
    >>> output, h_n = OrthogonalRNN(3, 16)(torch.ones(100, 8, 3))
    >>> output.shape, h_n.shape
    (torch.Size([100, 8, 16]), torch.Size([1, 8, 16]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        map: str = "exp",
        init: str = "henaff",
        batch_first: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
        nonlinearity: str = "modrelu",
        bias: bool = True,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__()
        self.input_size = check_count("input_size", input_size, MAX_DIM)
        self.hidden_size = check_count("hidden_size", hidden_size, MAX_DIM)
        self.num_layers = check_count("num_layers", num_layers, MAX_LAYERS)
        check_matrix_size(hidden_size, max(input_size, hidden_size), "Use fewer units.")
        if init not in INITS:
            raise ValueError(f"init must be one of {INITS}, got {init!r}.")
        self.map = check_map(map, tuple(RECURRENT_WEIGHTS))
        self.init = init
        self.batch_first = batch_first
        if nonlinearity not in _NONLINEARITIES:
            raise ValueError(
                f"nonlinearity must be one of {_NONLINEARITIES}, got {nonlinearity!r}."
            )
        self.nonlinearity = nonlinearity
        self.mode = f"RNN_{nonlinearity.upper()}"
        self.bias = check_flag("bias", bias)
        self.proj_size = 0
        self.dropout = check_number("dropout", dropout)
        if self.dropout > 1:
            raise ValueError(f"dropout must be a probability from 0 to 1, got {dropout!r}.")
        self.bidirectional = check_flag("bidirectional", bidirectional)
        sides = 2 if self.bidirectional else 1
        widths = [input_size] * sides + [sides * hidden_size] * (sides * (num_layers - 1))
        self.layers: Any = nn.ModuleList(
            _Layer(n, hidden_size, bias, map, device, dtype) for n in widths
        )
        self.reset_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_OLD_OPTIONS | state)  # type: ignore[no-untyped-call]

    def flatten_parameters(self) -> None:
        """Do nothing. Code for `nn.RNN` calls this to pack weights for cuDNN, which is not used."""

    def reset_parameters(self) -> None:
        """Draw T, b and W again in every layer. This is an error after `bake`."""
        if isinstance(self.layers[0].recurrent, BakedWeight):
            raise RuntimeError("A baked OrthogonalRNN has no map to start again. Make a new one.")
        for layer in self.layers:
            layer.reset_parameters()
            layer.recurrent.init = self.init
            layer.recurrent.reset_parameters()

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        """Run the network over a sequence, or a batch of sequences.

        Parameters
        ----------
        input : Tensor or PackedSequence
            One or more steps, of shape (steps, batch, input_size) or (steps, input_size). With
            `batch_first`, a batch has shape (batch, steps, input_size).
        hx : Tensor of shape (directions * num_layers, batch, hidden_size) or None, default=None
            The initial state of each layer, with no batch axis if `input` has none. None is zeros.

        Returns
        -------
        output : Tensor or PackedSequence
            The last layer's state at every step, laid out as `input` is but `hidden_size` wide for
            each direction.
        h_n : Tensor of shape (directions * num_layers, batch, hidden_size)
            Each layer's state at the end of each sequence, with no batch axis if `input` has none.
        """
        if isinstance(input, PackedSequence):
            return self._forward_packed(input, hx)
        check_tensor("The input", input, self.input_size)
        swapped = self.batch_first and input.ndim == 3
        time_axis = 1 if swapped else 0
        if input.ndim not in (2, 3) or input.shape[time_axis] == 0:
            raise ValueError(
                "The input must be one or more steps, with or without a batch axis; got shape "
                f"{tuple(input.shape)}."
            )
        output, last = self._run(input.transpose(0, 1) if swapped else input, hx, None)
        return output.transpose(0, 1) if swapped else output, last

    def _forward_packed(self, packed: PackedSequence, hx: Tensor | None) -> tuple[Any, Tensor]:
        x, lengths = pad_packed_sequence(packed)
        check_tensor("The input", x, self.input_size)
        output, last = self._run(x, hx, lengths)
        order = packed.sorted_indices
        if order is not None:
            output = output[:, order]
            lengths = lengths[order.cpu()]
        return PackedSequence(pack_padded_sequence(output, lengths).data, *packed[1:]), last

    def _run(self, x: Tensor, hx: Tensor | None, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the output and the last states, for input whose first axis is time."""
        working, returned = real_dtypes(x, self.layers[0].input_weight)
        shape = (len(self.layers), *x.shape[1:-1], self.hidden_size)
        if hx is None:
            hx = x.new_zeros(shape)
        check_tensor("hx", hx)
        if hx.shape != shape:
            raise ValueError(f"hx must have shape {shape}, got {tuple(hx.shape)}.")
        batched = x.ndim == 3
        sides = 2 if self.bidirectional else 1
        last = []
        x, hx = (cast(t if batched else t.unsqueeze(1), working) for t in (x, hx))
        for index in range(0, len(self.layers), sides):
            if index and self.dropout:
                x = nn.functional.dropout(x, self.dropout, self.training)
            states = self.layers[index](x, hx[index], self.nonlinearity)
            last.append(_last(states, lengths))
            if self.bidirectional:
                back = self.layers[index + 1](_flip(x, lengths), hx[index + 1], self.nonlinearity)
                last.append(_last(back, lengths))
                states = torch.cat([states, _flip(back, lengths)], -1)
            x = states
        output, h_n = (as_autocast_gives(cast(t, returned)) for t in (x, torch.stack(last)))
        return (output, h_n) if batched else (output.squeeze(1), h_n.squeeze(1))

    def extra_repr(self) -> str:
        """Describe the network for `repr`.

        Returns
        -------
        str
            The sizes and options that it was made with.
        """
        changed = [
            f", {name}={getattr(self, name)!r}"
            for name in ("nonlinearity", "bias", "dropout", "bidirectional")
            if getattr(self, name) != _OLD_OPTIONS[name]
        ]
        return (
            f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}, "
            f"map={self.map!r}, init={self.init!r}, batch_first={self.batch_first}"
        ) + "".join(changed)


def _last(states: Tensor, lengths: Tensor | None) -> Tensor:
    return states[-1] if lengths is None else states[lengths - 1, torch.arange(len(lengths))]


def _flip(x: Tensor, lengths: Tensor | None) -> Tensor:
    """Reverse each sequence in time, and leave its padding at the end."""
    if lengths is None:
        return x.flip(0)
    steps = torch.arange(len(x))[:, None]
    return x[torch.where(steps < lengths, lengths - 1 - steps, steps), torch.arange(len(lengths))]
