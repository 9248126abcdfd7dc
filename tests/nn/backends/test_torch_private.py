import ast
import re
from pathlib import Path

import pytest
import torch
from torch import nn

import orthogon

PACKAGE = Path(orthogon.__file__).parent
HOME = PACKAGE / "nn" / "backends" / "_torch_private.py"


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_"


# The type of a variable is not in the syntax, so members are known by their names alone.
SPECIMENS = (
    torch.zeros(1),
    nn.Linear(1, 1),
    nn.RNN(1, 1),
    nn.MultiheadAttention(1, 1),
    torch.optim.SGD([torch.zeros(1)]),
    torch.ops.aten.add.Tensor,
    torch.autograd.Function,
)
MEMBERS = {name for specimen in SPECIMENS for name in dir(specimen) if is_private(name)}


def is_torchs(name):
    """Whether a member's name, a dotted path or a string is private to torch."""
    if name in MEMBERS or name.startswith("_dynamo"):
        return True
    is_path = re.fullmatch(r"torch(\.\w+)+", name)
    return bool(is_path) and any(map(is_private, name.split(".")))


def imports(tree):
    """Yield each imported path, the name that it binds, and the path that this name stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                path = f"{node.module}.{alias.name}"
                yield path, alias.asname or alias.name, path
        elif isinstance(node, ast.Import):
            for alias in node.names:
                meaning = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.name, alias.asname or meaning, meaning


def private_names(source):
    tree = ast.parse(source)
    names = {path for path, _, _ in imports(tree)}
    meanings = {bound: meaning for _, bound, meaning in imports(tree)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            names |= {node.attr, f"{meanings.get(root, root)}.{rest}"}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
        elif isinstance(node, ast.ClassDef):
            names |= {member.name for member in node.body if isinstance(member, ast.FunctionDef)}
    return sorted(filter(is_torchs, names))


def may_hold_tensors(path, source):
    if path.relative_to(PACKAGE).parts[0] in ("nn", "rl"):
        return True
    return any(name.partition(".")[0] == "torch" for name, _, _ in imports(ast.parse(source)))


def test_private_names_of_torch_are_in_one_file():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if may_hold_tensors(path, source) and (names := private_names(source)):
            found[path] = names
    assert found.pop(HOME)
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        "import torch._dynamo",
        "from torch import _C",
        "from torch.utils._python_dispatch import TorchDispatchMode",
        "import torch as t; t._C.TensorBase",
        "from torch import nn; nn.modules.conv._ConvNd",
        "from torch.autograd import forward_ad as ad; ad._current_level",
        "sys.modules['torch._functorch.config']",
        "x._version",
        "layer()._parameters",
        "state['_flat_weights']",
        "function._dynamo_marked_constant = True",
        "class Layer(Base):\n def _apply(self, fn): ...",
    ],
)
def test_each_way_to_reach_a_private_name_is_found(source):
    assert private_names(source)


def test_public_names_and_our_own_are_not_found():
    assert not private_names("import torch; torch.__version__; torch.nn.Linear; self._packed")
