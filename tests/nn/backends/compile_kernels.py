"""Compiles what the layers would launch for the compute capabilities named, with no GPU.

It prints a line of JSON for each kernel. Triton's interpreter must be off, so it runs in a process
of its own.
"""

import json
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

import orthogon
import orthogon.nn as onn
from orthogon.nn.backends import _operators
from orthogon.nn.backends._triton import _launch


class Driver:
    """All that Triton asks of a driver before it loads a kernel."""

    def __init__(self, capability):
        self.capability = capability

    def get_current_device(self):
        return self.capability  # Triton keeps a target for each device

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.capability, 32)


def compile_instead(kernel, like, programs, *arguments, warps):
    compiled = kernel.warmup(*arguments, grid=(programs,), num_warps=warps, num_stages=1)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.cubin")).write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", path]
        usage = re.search(r"REG:(\d+) STACK:(\d+)", subprocess.check_output(command, text=True))
    report = {
        "kernel": kernel.__name__,
        "target": re.search(r"\.target sm_(\d+)", compiled.asm["ptx"])[1],
        "dtype": str(like.dtype),
        "width": like.shape[1],
        "registers": int(usage[1]) * 32 * warps,
        "stack": int(usage[2]),
        "shared": compiled.metadata.shared,
        "tensor cores": "mma" in compiled.asm["ptx"],
    }
    print(json.dumps(report), flush=True)


def features(sampler, d):
    return onn.RandomFeatures(sampler.fit(np.eye(1, d)))


def launch_everything():
    """Each kernel at its narrowest and widest tiles, with every feature, flag and dtype."""
    half, brain, single = torch.float16, torch.bfloat16, torch.float32
    pointwise = partial(orthogon.PointwiseSampler, n_components=64)
    forward = [
        *[(onn.fwht, d, dtype) for d, dtype in [(1, single), (256, brain), (16384, half)]],
        (onn.Rotation(orthogon.HadamardChain(3)), 3, half),
        (onn.Rotation(orthogon.HadamardChain(20_000)), 20_000, single),
        (features(orthogon.RBFSampler(n_components=8192), 4096), 4096, single),
        (features(orthogon.RBFSampler(n_components=201), 100), 100, brain),
        (features(orthogon.SoftmaxSampler(method="iid"), 5), 5, single),
        *[
            (features(pointwise(activation=name), 64), 64, single)
            for name in ("sign", "step", "relu", "cos", "erf", "tanh")
        ],
    ]
    for call, d, dtype in forward:
        call(torch.zeros(2, d, dtype=dtype))
    both_ways = [
        (onn.Rotation(orthogon.HadamardChain(16384)), torch.zeros(16384, 2).T),
        (onn.GivensLinear(64, 50, 200), torch.zeros(2, 64, dtype=brain)),
        (onn.GivensLinear(1, 2, 1), torch.zeros(1, 1)),  # Triton makes a constant of each 1
    ]
    for call, x in both_ways:
        call(x.requires_grad_()).sum().backward()


if __name__ == "__main__":
    _launch.launch, _operators._TRITON_DEVICE = compile_instead, "cpu"
    _operators.is_native = lambda x: False
    for capability in sys.argv[1:]:
        triton.runtime.driver.set_active(Driver(int(capability)))
        launch_everything()
