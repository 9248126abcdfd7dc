"""Run numpydoc's validator on every public name, and on its public methods and properties.

Arguments, if any, are prefixes of the names to check:

    python checks/docstrings.py orthogon.nn orthogon.RBFSampler.fit
"""

import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator

from numpydoc.validate import validate  # type: ignore[import-untyped]

MODULES = ("orthogon", "orthogon.nn", "orthogon.rl")

# Users meet these classes only as results of `load`, so no module exports them.
LOADED_CLASSES = ("orthogon._actor.Actor", "orthogon.ridge_table._model.TableModel")

OPERATORS = ("__call__", "__matmul__", "__rmatmul__")

ALLOWED = {
    "ES01",  # No extended summary: the first line may say it all.
    "GL01",  # The summary follows the opening quotes here, which older validators reject.
}
ALLOWED_ON_MEMBERS = ALLOWED | {
    "SA01",  # No See Also: the class has one.
    "EX01",  # No example: the class has one.
}


def public_names(prefixes: tuple[str, ...]) -> Iterator[str]:
    """The exported names. A module that no prefix can match is not imported."""
    for module in MODULES:
        if any(module.startswith(prefix) or prefix.startswith(module) for prefix in prefixes):
            yield from (f"{module}.{name}" for name in pkgutil.resolve_name(module).__all__)
    yield from LOADED_CLASSES


def public_members(cls: type) -> Iterator[str]:
    """The methods and properties that this library defines on a class or on its bases."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        is_public = not name.startswith("_") or name in OPERATORS
        # scikit-learn writes these into each subclass.
        is_ours = owner.__module__.startswith("orthogon.") and not re.match("set_.+_request", name)
        if is_public and is_ours and hasattr(vars(owner)[name], "__get__"):
            yield name


def names_to_check(prefixes: tuple[str, ...]) -> Iterator[tuple[str, set[str]]]:
    """Each name that starts with a prefix, and the validator's codes that it is allowed."""
    for name in public_names(prefixes):
        if name.startswith(prefixes):
            yield name, ALLOWED
        elif not any(prefix.startswith(f"{name}.") for prefix in prefixes):
            continue
        if inspect.isclass(obj := pkgutil.resolve_name(name)):
            members = (f"{name}.{member}" for member in public_members(obj))
            yield from ((one, ALLOWED_ON_MEMBERS) for one in members if one.startswith(prefixes))


def main(prefixes: tuple[str, ...]) -> int:
    names = dict(names_to_check(prefixes))
    if not names:
        sys.exit(f"No public name starts with {' or '.join(prefixes)}. Begin with 'orthogon.'.")
    faults = [
        f"{name}: {code} {message}"
        for name, allowed in names.items()
        for code, message in validate(name)["errors"]
        if code not in allowed
    ]
    print(*faults, f"Checked {len(names)} docstrings, and found {len(faults)} faults.", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(tuple(sys.argv[1:]) or ("orthogon",)))
