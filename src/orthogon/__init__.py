"""Fast orthogonal transforms, and the machine-learning methods built on them."""

import lazy_loader as _lazy_loader

# These two register hooks: the thread pool with threadpoolctl, and the names that old pickles use.
from orthogon._utils import _runtime  # noqa: F401
from orthogon.storage import _moved  # noqa: F401

__getattr__, _, _names = _lazy_loader.attach_stub(__name__, __file__)

# The subpackages need extras, so `from orthogon import *` and `inspect` must not import them.
__all__ = [name for name in _names if name not in ("nn", "rl")]


def __dir__() -> list[str]:
    return __all__
