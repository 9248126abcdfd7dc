import pytest
import torch

from orthogon.nn.backends import _operators


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def leave_the_core(monkeypatch):
    """After this is called, CPU tensors take the path that other devices do."""
    return lambda: monkeypatch.setattr(_operators, "is_native", lambda x: False)


@pytest.fixture(params=["native", "plain"])
def path(request, leave_the_core):
    if request.param == "plain":
        leave_the_core()
    return request.param


@pytest.fixture
def as_function():
    """Turn a module into a function of its input and parameters, and give values for them all."""

    def convert(module, x):
        names = [name for name, _ in module.named_parameters()]

        def call(x, *values):
            return torch.func.functional_call(module, dict(zip(names, values, strict=True)), x)

        return call, tuple(t.detach().clone().requires_grad_() for t in (x, *module.parameters()))

    return convert
