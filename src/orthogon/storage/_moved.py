"""The modules that released pickles name and that no longer exist.

A pickle names each class and function by its module. When a module goes, add it to `RENAMED`, or
the names that it held to `MOVED`. Importing it then gives a module that finds them where they are.
"""

import pkgutil
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

# Old package: the new one, in which its modules have their old names.
RENAMED = {"ensembles": "directions", "tables": "data", "tabular.boosting": "boosting"}

# Old module: {old name: "new module:new name"}, with modules counted from `orthogon`.
MOVED: dict[str, dict[str, str]] = {
    "_runtime": {
        "get_num_threads": "_utils._runtime:get_num_threads",
        "set_num_threads": "_utils._runtime:set_num_threads",
        "show_config": "_utils._runtime:show_config",
    },
    "_storage": {"load": "storage._file:load", "save": "storage._file:save"},
    "transforms._givens": {"Givens": "transforms._base:Givens"},
    "linear._table_model": {
        "Encoding": "data._encoding:Encoding",
        "TableModel": "ridge_table._model:TableModel",
    },
    "tabular._classifier": {"TableClassifier": "boosting._classifier:TableClassifier"},
    "tabular._drift": {name: f"drift._test:{name}" for name in ("DriftResult", "drift_test")},
    "tabular._regressor": {"TableRegressor": "boosting._regressor:TableRegressor"},
    "tabular._ridge_model": {"TableModel": "ridge_table._model:TableModel"},
    "nn._constrain": {
        "OrthogonalLinear": "nn.manifold._constrain:OrthogonalLinear",
        "_Constrained": "nn.manifold._constrain:_Constrained",
        "_blank": "nn.manifold._constrain:_new_constrained",
        "bake": "nn.manifold._constrain:bake",
        "orthogonal": "nn.manifold._constrain:orthogonal",
    },
    "nn._features": {"RandomFeatures": "nn.fixed._features:RandomFeatures"},
    "nn._givens_linear": {"GivensLinear": "nn.structured._givens_linear:GivensLinear"},
    "nn._losses": {
        "mmd_loss": "nn.fixed._losses:mmd_loss",
        "sliced_wasserstein_loss": "nn.fixed._losses:sliced_wasserstein_loss",
    },
    "nn._maps": {
        "SamplerMap": "nn.backends._maps:SamplerMap",
        "TransformMap": "nn.backends._maps:TransformMap",
    },
    "nn._nonlinear": {"Feature": "nn.backends._nonlinearity:Feature"},
    "nn._optim": {
        "RiemannianSGD": "nn.manifold._optim:RiemannianSGD",
        "param_groups": "nn.manifold._optim:param_groups",
    },
    "nn._recurrent_weights": {
        "CayleyWeight": "nn.recurrent._weights:CayleyWeight",
        "ExpWeight": "nn.recurrent._weights:ExpWeight",
        "GivensWeight": "nn.recurrent._weights:GivensWeight",
        "RiemannianWeight": "nn.recurrent._weights:RiemannianWeight",
    },
    "nn._residual": {"DeepResidual": "nn.init._residual:DeepResidual"},
    "nn._rnn": {
        "OrthogonalRNN": "nn.recurrent._rnn:OrthogonalRNN",
        "_Layer": "nn.recurrent._rnn:_Layer",
    },
    "nn._rotation": {"Rotation": "nn.fixed._rotation:Rotation", "fwht": "nn.fixed._rotation:fwht"},
    "nn._svd_linear": {"SVDLinear": "nn.manifold._svd_linear:SVDLinear"},
    "nn._toeplitz": {"ToeplitzLinear": "nn.structured._toeplitz:ToeplitzLinear"},
    "nn._weights": {
        "BakedWeight": "nn.manifold._weights:BakedWeight",
        "MappedWeight": "nn.manifold._weights:MappedWeight",
    },
    "nn._zas": {"zas_": "nn.init._zas:zas_"},
}


def _renamed(module: str) -> str | None:
    package, _, name = module.rpartition(".")
    return f"orthogon.{RENAMED[package]}.{name}" if package in RENAMED else None


class _MovedModules:
    """An import finder and loader, which Python asks only after it has found no such file."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        if package != "orthogon":
            return None
        is_package = any(f"{old}.".startswith(f"{module}.") for old in (*MOVED, *RENAMED))
        renamed = _renamed(module)
        if is_package or (renamed and find_spec(renamed)):
            return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("orthogon.")
        if old not in MOVED and (renamed := _renamed(old)):
            vars(module)["__getattr__"] = import_module(renamed).__getattribute__
        for name, place in MOVED.get(old, {}).items():
            setattr(module, name, pkgutil.resolve_name(f"orthogon.{place}"))


sys.meta_path.append(_MovedModules())
