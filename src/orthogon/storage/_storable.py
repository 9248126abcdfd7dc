"""The base class of all that a file can hold, and the search for a class by its tag."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, ClassVar, Self

# Where stored classes are defined, lightest first: a transform or an actor loads without SciPy.
_PLACES = (
    *("transforms", "_actor", "directions", "search._index", "boosting._fitted"),
    *("features", "hashing", "linear", "ridge_table._model"),
)

CLASSES: dict[str, type["Storable"]] = {}


class Storable:
    """An object that `save` can write.

    A subclass declares the `_tag` that names it in a file, and the `_fields` of its state unless
    it inherits them. Both belong to the file format, so they stay as they are when the class is
    renamed or moved. By default the fields are attributes, and the constructor's keywords.

    A class with no tag of its own, or from outside this package, is neither written nor read.
    """

    _tag: ClassVar[str]
    _fields: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "_tag" in vars(cls) and cls.__module__.startswith("orthogon."):
            owner = CLASSES.get(cls._tag, cls)
            if owner.__module__ != cls.__module__:
                raise TypeError(f"The tag {cls._tag!r} already names {owner}. Choose another.")
            CLASSES[cls._tag] = cls

    def _to_save(self) -> "Storable":
        """What a file of this object alone holds. It raises if that would surely be a mistake."""
        return self

    def _to_use(self) -> "Storable":
        """What `load` returns for a file that holds this, such as an estimator around it."""
        return self

    def _state(self) -> dict[str, Any]:
        """The fields, as plain values, lists, dicts, arrays and other storables."""
        return {name: getattr(self, name) for name in self._fields}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        """Rebuild from `_state`, trusting none of its values."""
        return cls(**state)

    @classmethod
    def _field_names(cls, state: dict[str, Any]) -> list[str]:
        """The names in `state` that must be the declared fields."""
        return list(state)

    @classmethod
    def _checked(cls, state: dict[str, Any]) -> dict[str, Any]:
        names = cls._field_names(state)
        if sorted(names) != sorted(cls._fields):
            raise ValueError(f"a {cls._tag} has the fields {list(cls._fields)}, got {names}")
        return state


def has_tag(cls: object) -> bool:
    """Whether a file can name this very class, and not only one of its bases."""
    return CLASSES.get(getattr(cls, "_tag", "")) is cls


def find_class(tag: str) -> type[Storable] | None:
    """Import our modules until one declares the tag. Nothing in a file chooses what is imported."""
    modules = _modules()
    while tag not in CLASSES and (name := next(modules, None)):
        import_module(name)
    return CLASSES.get(tag)


def _modules() -> Iterator[str]:
    for place in _PLACES:
        name = f"orthogon.{place}"
        yield name
        for module in pkgutil.iter_modules(getattr(import_module(name), "__path__", [])):
            yield f"{name}.{module.name}"
