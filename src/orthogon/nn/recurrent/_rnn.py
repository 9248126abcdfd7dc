"""A recurrent network whose hidden-to-hidden matrix is orthogonal."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from orthogon._utils._checks import MAX_DIM, MAX_LAYERS, check_count, check_matrix_size
from orthogon.nn.backends._givens_recurrence import recur_givens, rotations_are_faster
from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._recurrence import recur
from orthogon.nn.backends._tensors import cast, check_tensor, full_precision, real_dtypes
from orthogon.nn.manifold._stiefel import check_map
from orthogon.nn.manifold._weights import BakedWeight
from orthogon.nn.recurrent._weights import INITS, RECURRENT_WEIGHTS, GivensWeight


class _Layer(nn.Module):
    def __init__(
        self, n_inputs: int, size: int, map: str, device: Any, dtype: torch.dtype | None
    ) -> None:
        super().__init__()
        self.input_weight = nn.Parameter(torch.empty(size, n_inputs, device=device, dtype=dtype))
        self.bias = nn.Parameter(self.input_weight.new_empty(size))
        self.recurrent = RECURRENT_WEIGHTS[map](size, device, dtype)

    @property
    def recurrent_weight(self) -> Tensor:
        with full_precision(self.bias):
            return cast(self.recurrent(), self.bias.dtype)

    def forward(self, x: Tensor, first: Tensor) -> Tensor:
        T, bias, weight = cast(self.input_weight, x.dtype), cast(self.bias, x.dtype), self.recurrent
        with full_precision(x):
            if isinstance(weight, GivensWeight) and rotations_are_faster(first):
                return recur_givens(x, T, first, weight.pairs, cast(weight.angles, x.dtype), bias)
            return recur(x, T, first, cast(weight(), x.dtype), bias)


class OrthogonalRNN(TracingLeaf):
    """A recurrent network hₜ = modReLU(W·hₜ₋₁ + T·xₜ), in which W stays orthogonal.

    Here modReLU(z) = sign(z)·max(|z| + b, 0). The network is called as `nn.RNN` is, on batched,
    unbatched or packed input. It has first derivatives only.

    Parameters
    ----------
    input_size : int
        The width of the input at each step.
    hidden_size : int
        The width of the state.
    num_layers : int, default=1
        The number of stacked layers. Each takes the states of the one before as its input.
    map : {"exp", "cayley", "givens", "riemannian"}, default="exp"
        How W is kept orthogonal: by the matrix exponential (expRNN), by the scaled Cayley transform
        (scoRNN), as a product of rotations (EURNN), or by the optimiser (RGD). The references are
        in that order. With "riemannian", W must be trained by `RiemannianSGD`.
    init : {"henaff", "cayley"}, default="henaff"
        The initial angles of W's 2 × 2 blocks, or of its rotations. "henaff" draws them uniformly
        from (−π, π), and "cayley" draws them near zero.
    batch_first : bool, default=False
        Whether a batched input and output have the batch axis before the time axis.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default.

    Attributes
    ----------
    layers : torch.nn.ModuleList
        Each layer has T as `input_weight`, b as `bias`, and W as `recurrent_weight`, which is
        computed on every read.

    See Also
    --------
    param_groups : Give the parameters of W their own learning rate.
    bake : Compute W once, for inference.
    RiemannianSGD : The optimiser for the "riemannian" map.

    References
    ----------
    .. [1] M. Lezcano-Casado and D. Martínez-Rubio, "Cheap orthogonal constraints in neural
       networks: a simple parametrization of the orthogonal and unitary group", ICML, 2019.
    .. [2] K. Helfrich, D. Willmott and Q. Ye, "Orthogonal recurrent neural networks with scaled
       Cayley transform", ICML, 2018.
    .. [3] L. Jing et al., "Tunable efficient unitary neural networks (EUNN) and their application
       to RNNs", ICML, 2017.
    .. [4] S. Wisdom et al., "Full-capacity unitary recurrent neural networks", NIPS, 2016.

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
    ) -> None:
        super().__init__()
        self.input_size = check_count("input_size", input_size, MAX_DIM)
        self.hidden_size = check_count("hidden_size", hidden_size, MAX_DIM)
        self.num_layers = check_count("num_layers", num_layers, MAX_LAYERS)
        check_matrix_size(hidden_size, max(input_size, hidden_size), "Use fewer units.")
        if init not in INITS:
            raise ValueError(f"init must be one of {INITS}, got {init!r}.")
        self.map = check_map(map, tuple(RECURRENT_WEIGHTS))
        self.init, self.batch_first = init, batch_first
        widths = [input_size] + [hidden_size] * (num_layers - 1)
        self.layers: Any = nn.ModuleList(_Layer(n, hidden_size, map, device, dtype) for n in widths)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw T, b and W again in every layer. This is an error after `bake`."""
        if isinstance(self.layers[0].recurrent, BakedWeight):
            raise RuntimeError("A baked OrthogonalRNN has no map to start again. Make a new one.")
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.input_weight, nonlinearity="relu")
            layer.bias.uniform_(-0.01, 0.01)
            layer.recurrent.reset(self.init)

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        """Run the network over a sequence, or a batch of sequences.

        Parameters
        ----------
        input : Tensor or PackedSequence
            One or more steps, of shape (steps, batch, input_size) or (steps, input_size). With
            `batch_first`, a batch has shape (batch, steps, input_size).
        hx : Tensor of shape (num_layers, batch, hidden_size) or None, default=None
            The initial state of each layer, with no batch axis if `input` has none. None is zeros.

        Returns
        -------
        output : Tensor or PackedSequence
            The last layer's state at every step, laid out as `input` is but `hidden_size` wide.
        h_n : Tensor of shape (num_layers, batch, hidden_size)
            Each layer's state at the end of each sequence, with no batch axis if `input` has none.
        """
        if isinstance(input, PackedSequence):
            return self._forward_packed(input, hx)
        check_tensor("The input", input, self.input_size)
        swapped = self.batch_first and input.ndim == 3
        if input.ndim not in (2, 3) or input.shape[int(swapped)] == 0:
            raise ValueError(
                "The input must be one or more steps, with or without a batch axis; got shape "
                f"{tuple(input.shape)}."
            )
        states = self._run(input.transpose(0, 1) if swapped else input, hx)
        output = states[-1].transpose(0, 1) if swapped else states[-1]
        return output, torch.stack([layer[-1] for layer in states])

    def _forward_packed(self, packed: PackedSequence, hx: Tensor | None) -> tuple[Any, Tensor]:
        x, lengths = pad_packed_sequence(packed)
        check_tensor("The input", x, self.input_size)
        states = self._run(x, hx)
        last = torch.stack([layer[lengths - 1, torch.arange(len(lengths))] for layer in states])
        output, order = states[-1], packed.sorted_indices
        if order is not None:
            output, lengths = output[:, order], lengths[order.cpu()]
        return PackedSequence(pack_padded_sequence(output, lengths).data, *packed[1:]), last

    def _run(self, x: Tensor, hx: Tensor | None) -> list[Tensor]:
        """Return each layer's states, for input whose first axis is time."""
        working, returned = real_dtypes(x, self.layers[0].bias)
        shape = (self.num_layers, *x.shape[1:-1], self.hidden_size)
        if hx is None:
            hx = x.new_zeros(shape)
        check_tensor("hx", hx)
        if hx.shape != shape:
            raise ValueError(f"hx must have shape {shape}, got {tuple(hx.shape)}.")
        batched, states = x.ndim == 3, []
        x, hx = (cast(t if batched else t.unsqueeze(1), working) for t in (x, hx))
        for index, layer in enumerate(self.layers):
            x = layer(x, hx[index])
            states.append(cast(x if batched else x.squeeze(1), returned))
        return states

    def extra_repr(self) -> str:
        """Describe the network for `repr`.

        Returns
        -------
        str
            The sizes and options that it was made with.
        """
        return (
            f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}, "
            f"map={self.map!r}, init={self.init!r}, batch_first={self.batch_first}"
        )
