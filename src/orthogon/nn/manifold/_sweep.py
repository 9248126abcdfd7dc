"""x @ Q or x @ Q.T for a few real rows x, a block of reflections at a time, and its gradients.

A block takes x to x − c·U for c = x·UᵀT, and a gradient g back to g − e·U for e = g·UᵀTᵀ. The
gradient of its U is −cᵀg − eᵀx + S·U, where S is a triangle of ±(cᵀe − eᵀc). Here x and g may both
be taken before the block or both after it, which only changes the triangle. So two blocks share the
x and g between them. Keeping those x is faster than recomputing them, and blocks grow with the
batch so that they take about the memory of U, at most twice over.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from orthogon.nn.manifold._reflections import couplings

# Smaller blocks make slow products, and larger ones spend more on U·Uᵀ.
BLOCK = 64


class Trace(NamedTuple):
    """Each block's U, T and cᵀ, and the rows inside each pair of blocks if U needs a gradient."""

    blocks: Tensor
    couplings: Tensor
    coefficients: Tensor
    between: Tensor | None


def forward(x: Tensor, U: Tensor, transpose: bool, for_U: bool) -> tuple[Tensor, Trace]:
    k, n = U.shape
    n_rows = len(x)
    count = 2 * -(-k // (2 * max(BLOCK, n_rows // 4)))
    size = -(-k // count)
    if count * size > k:  # vectors of zeros reflect nothing
        U = nn.functional.pad(U, (0, 0, 0, count * size - k))
    blocks = U.reshape(count, size, n)
    T = couplings(blocks @ blocks.mT)
    T = T.mT if transpose else T
    c = x.new_empty(count, size, n_rows)
    between = x.new_empty(count // 2, n_rows, n) if for_U else None
    y = x.clone(memory_format=torch.contiguous_format)
    steps = list(enumerate(zip(blocks, T.mT, c, strict=True)))
    for j, (V, Tt, ct) in steps[::-1] if transpose else steps:
        y.addmm_(torch.mm(Tt, V @ y.T, out=ct).T, V, alpha=-1)
        if between is not None and j % 2 == transpose:
            between[j // 2] = y
    return y, Trace(blocks, T, c, between)


def backward(gradient: Tensor, trace: Trace, transpose: bool) -> tuple[Tensor, Tensor | None]:
    """Return the gradient of x, and that of U with its padding if the trace allows."""
    blocks, T, c, between = trace
    count, size, n = blocks.shape
    paired = count // 2, 2 * size, len(gradient)
    g = gradient.clone(memory_format=torch.contiguous_format)
    e = torch.empty_like(c)
    for_U = g.new_empty(count // 2, 2 * size, 0 if between is None else n)
    c_pairs = c.view(paired)
    steps = list(enumerate(zip(blocks, T, e, strict=True)))
    for j, (V, Tj, et) in steps if transpose else steps[::-1]:
        g.addmm_(torch.mm(Tj, V @ g.T, out=et).T, V, alpha=-1)
        if between is not None and j % 2 != transpose:
            torch.mm(c_pairs[j // 2], g, out=for_U[j // 2])
    if between is None:
        return g, None
    for_U.baddbmm_(e.view(paired), between, beta=-1, alpha=-1)
    K = c @ e.mT
    S = K - K.mT
    S[::2].triu_()
    S[1::2].tril_().neg_()
    for_U.view(count, size, n).baddbmm_(S, blocks, alpha=-1 if transpose else 1)
    return g, for_U.view(count * size, n)
