"""Triton's kernels against a copy, dense products, compiled torch and fast-hadamard-transform."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from timing import describe_machine, duration, header, race, row, times
from torch import Tensor

import orthogon
import orthogon.nn as onn
from orthogon.nn.backends import _givens_layered, _operators, _plain

DEVICE = "cuda"
ENTRIES = 2**26  # of an input: several times a GPU's cache
WIDTHS = (256, 1024, 4096, 16384)
DTYPES = (torch.float32, torch.float16, torch.bfloat16)
REPEATS = 10  # calls between waits, so that the GPU is not left idle
HAS_RIVAL = find_spec("fast_hadamard_transform") is not None

Layer = Callable[[Tensor], Any]


def compare(d: int, dtype: torch.dtype, ours: Layer, peers: Mapping[str, Layer | None]) -> None:
    """Print a row with our time, and each peer's time as a multiple of it."""
    x = torch.randn(ENTRIES // d, d, device=DEVICE, dtype=dtype)

    def repeat(layer: Layer) -> None:
        for _ in range(REPEATS):
            layer(x)
        torch.cuda.synchronize()

    layers = {"ours": ours, "copy": torch.clone, **peers}
    seconds = race({name: partial(repeat, layer) for name, layer in layers.items() if layer})
    own = seconds["ours"]
    ratios = [times(seconds[name] / own) if layer else "–" for name, layer in peers.items()]
    name = str(dtype).removeprefix("torch.")
    row(f"{d:,}", name, duration(own / REPEATS), times(own / seconds["copy"]), *ratios)


def table(title: str, *peers: str) -> None:
    header(title, "d", "dtype", "time", "over a copy", *(f"speed over {peer}" for peer in peers))


def compiled(layer: Layer) -> Layer:
    torch.compiler.reset()
    return torch.compile(layer, fullgraph=True, dynamic=False)


def dense(d: int, dtype: torch.dtype, then: Layer = torch.positive) -> dict[str, Layer | None]:
    matrix = torch.randn(d, d, device=DEVICE, dtype=dtype) / d**0.5

    def product(precision: str, x: Tensor) -> Any:
        torch.set_float32_matmul_precision(precision)
        return then(x @ matrix)

    tf32 = partial(product, "high") if dtype == torch.float32 else None
    return {"dense": partial(product, "highest"), "TF32": tf32}


def rival(d: int, signs: list[Tensor]) -> Layer | None:
    """Return fast-hadamard-transform as a chain with these signs, or bare if there are none."""
    if not HAS_RIVAL or d.bit_count() > 1:
        return None
    from fast_hadamard_transform import hadamard_transform

    def chain(x: Tensor) -> Any:
        for own in signs:
            x = hadamard_transform(x * own, d**-0.5)
        return x

    return chain if signs else partial(hadamard_transform, scale=d**-0.5)


def transforms() -> None:
    peers = "dense", "dense in TF32", "compiled torch", "fast-hadamard-transform"
    table("`fwht`", *peers)
    for d, dtype in ((d, dtype) for dtype in DTYPES for d in WIDTHS):
        plain = compiled(partial(_plain.hadamard, scale=d**-0.5))
        compare(d, dtype, onn.fwht, dense(d, dtype) | {"plain": plain, "rival": rival(d, [])})
    table("`HadamardChain`, three rounds", *peers)
    for d, dtype in ((d, dtype) for dtype in DTYPES for d in (*WIDTHS, 784, 3000)):
        chain, signs = orthogon.HadamardChain(d), torch.randn(3, d).sign().to(DEVICE, dtype)
        others = {
            "plain": compiled(_plain.compile_transform(chain, signs)),
            "rival": rival(d, list(signs)),
        }
        compare(d, dtype, onn.Rotation(chain), dense(d, dtype) | others)


def features() -> None:
    table("`RandomFeatures`, 2·d outputs", "dense, cos and sin", "the same in TF32")
    for d, dtype in ((d, dtype) for dtype in DTYPES for d in WIDTHS):
        sampler = orthogon.RBFSampler(gamma=1 / d, n_components=2 * d).fit(np.eye(1, d))
        fourier = compiled(partial(_fourier_features, amplitude=d**-0.5))
        compare(d, dtype, onn.RandomFeatures(sampler), dense(d, dtype, fourier))


def _fourier_features(a: Tensor, amplitude: float) -> Tensor:
    return amplitude * torch.cat([a.cos(), a.sin()], 1)


def rotations() -> None:
    table("`GivensLinear`, one butterfly, forward and backward", "`nn.Linear`", "compiled torch")
    for d in WIDTHS[:3]:
        layer = onn.GivensLinear(d, d, d // 2 * (d.bit_length() - 1), device=DEVICE)
        linear, plain = torch.nn.Linear(d, d, device=DEVICE), compiled(partial(_by_layers, layer))
        peers = {
            "dense": partial(_forward_and_backward, linear),
            "plain": partial(_forward_and_backward, plain),
        }
        compare(d, torch.float32, partial(_forward_and_backward, layer), peers)


def _by_layers(layer: Any, x: Tensor) -> Tensor:
    pairs, angles = layer.pairs[layer._order], layer.angles[layer._order]
    return _givens_layered.in_torch(x, pairs, angles, layer.scale, layer.bias, layer._sizes)


def _forward_and_backward(layer: Layer, x: Tensor) -> None:
    layer(x.detach().requires_grad_()).backward(x)


if __name__ == "__main__":
    if not torch.cuda.is_available() or not _operators.takes_triton(torch.ones(1, device=DEVICE)):
        sys.exit("This needs a CUDA build of torch, a GPU, Triton, and ORTHOGON_TRITON=1.")
    describe_machine(["torch", "triton", *["fast_hadamard_transform"] * HAS_RIVAL])
    print("GPU             ", torch.cuda.get_device_name())
    transforms()
    features()
    torch.set_float32_matmul_precision("highest")
    rotations()
