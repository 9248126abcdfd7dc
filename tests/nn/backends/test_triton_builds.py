"""The kernels compile for real GPUs, and the switch chooses them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize("capability", ["80", "90"])
def test_every_kernel_compiles_and_fits(capability, tmp_path):
    pytest.importorskip("triton")
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), capability]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(command, env=environment, text=True, timeout=600)
    kernels = [json.loads(line) for line in printed.splitlines()]
    assert {k["kernel"] for k in kernels} == {"_run_chains", "_run_steps", "_pull_back"}
    assert {k["dtype"] for k in kernels} == {"torch.float32", "torch.float16", "torch.bfloat16"}
    for kernel in kernels:
        assert kernel["target"] == capability
        assert not kernel["tensor cores"]  # whose TF32 error the interpreter would not show
        assert kernel["shared"] <= 2**16
        assert kernel["registers"] <= 2**16
        assert kernel["stack"] <= 128  # a few words, and no tile spilt from the registers


def test_the_switch_is_off_by_default_and_info_tells(run_python):
    show = "import orthogon; orthogon.show_config()"
    assert "plain torch (ORTHOGON_TRITON=1 turns on" in run_python(show, ORTHOGON_TRITON="")
    absent = f"import sys; sys.modules['triton'] = None; {show}"
    assert "Triton is not installed" in run_python(absent, ORTHOGON_TRITON="1")
    error = run_python(show, check=False, ORTHOGON_TRITON="maybe")
    assert "ORTHOGON_TRITON must be 1 or 0, got 'maybe'" in error


@pytest.mark.parametrize(("value", "expected"), [("1", "True False False"), ("0", "False " * 3)])
def test_only_cuda_tensors_of_at_most_32_bits_take_the_kernels(run_python, value, expected):
    pytest.importorskip("triton")
    code = """
import torch, orthogon
from torch._subclasses import FakeTensorMode
from orthogon.nn.backends._operators import takes_triton
with FakeTensorMode():
    x = torch.empty(1, device="cuda")
    tensors = x, torch.empty(1, device="cuda", dtype=torch.float64), torch.empty(1)
print(*map(takes_triton, tensors))
orthogon.show_config()
"""
    printed = run_python(code, ORTHOGON_TRITON=value)
    assert printed.startswith(expected.strip())
    assert ("CUDA tensors     Triton kernels" in printed) == (value == "1")
