"""The check that an extra is installed."""

from importlib.util import find_spec


def require(user: str, extra: str, *packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise ModuleNotFoundError(
            f'{user} needs {", ".join(missing)}: pip install "orthogon[{extra}]"', name=missing[0]
        )
