"""Fast orthogonal transforms, and the machine-learning methods built on them."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from orthogon._runtime import get_num_threads, set_num_threads, show_config
from orthogon._storage import load, save
from orthogon.transforms._base import Transform
from orthogon.transforms._butterfly import Butterfly
from orthogon.transforms._fwht import fwht
from orthogon.transforms._givens import Givens
from orthogon.transforms._haar import Haar
from orthogon.transforms._hadamard_chain import HadamardChain
from orthogon.transforms._kac import Kac
from orthogon.transforms._multi_rademacher import MultiRademacher

__all__ = [
    "Butterfly",
    "CrossPolytopeHasher",
    "EvolutionStrategy",
    "GaussianEnsemble",
    "Givens",
    "Haar",
    "HadamardChain",
    "Kac",
    "MaternSampler",
    "MultiRademacher",
    "OrthogonalRandomProjection",
    "PointwiseSampler",
    "RBFSampler",
    "RandomFeatureClassifier",
    "RandomFeatureRidge",
    "SignHasher",
    "SoftmaxSampler",
    "Transform",
    "fwht",
    "get_num_threads",
    "givens_descent",
    "load",
    "minimize",
    "mmd",
    "mmd_test",
    "orthogonal_gain",
    "pointwise_kernel",
    "projected_wasserstein",
    "save",
    "set_num_threads",
    "show_config",
    "sliced_wasserstein",
]

# These need SciPy or scikit-learn, which take far longer to import than the rest.
_LAZY = {
    "GaussianEnsemble": "orthogon.ensembles._gaussian",
    "RBFSampler": "orthogon.features._rbf",
    "MaternSampler": "orthogon.features._matern",
    "OrthogonalRandomProjection": "orthogon.features._projection",
    "PointwiseSampler": "orthogon.features._pointwise",
    "RandomFeatureClassifier": "orthogon.linear._classifier",
    "RandomFeatureRidge": "orthogon.linear._ridge",
    "SoftmaxSampler": "orthogon.features._softmax",
    "orthogonal_gain": "orthogon.features._theory",
    "pointwise_kernel": "orthogon.features._theory",
    "SignHasher": "orthogon.hashing._sign",
    "CrossPolytopeHasher": "orthogon.hashing._cross_polytope",
    "mmd": "orthogon.distances._mmd",
    "mmd_test": "orthogon.distances._mmd",
    "sliced_wasserstein": "orthogon.distances._wasserstein",
    "projected_wasserstein": "orthogon.distances._wasserstein",
    "EvolutionStrategy": "orthogon.optimize._evolution",
    "minimize": "orthogon.optimize._minimize",
    "givens_descent": "orthogon.optimize._descent",
    # These are reached only through `load`.
    "Actor": "orthogon._actor",
    "TableModel": "orthogon.linear._table_model",
}

if TYPE_CHECKING:
    from orthogon.distances._mmd import mmd, mmd_test
    from orthogon.distances._wasserstein import projected_wasserstein, sliced_wasserstein
    from orthogon.ensembles._gaussian import GaussianEnsemble
    from orthogon.features._matern import MaternSampler
    from orthogon.features._pointwise import PointwiseSampler
    from orthogon.features._projection import OrthogonalRandomProjection
    from orthogon.features._rbf import RBFSampler
    from orthogon.features._softmax import SoftmaxSampler
    from orthogon.features._theory import orthogonal_gain, pointwise_kernel
    from orthogon.hashing._cross_polytope import CrossPolytopeHasher
    from orthogon.hashing._sign import SignHasher
    from orthogon.linear._classifier import RandomFeatureClassifier
    from orthogon.linear._ridge import RandomFeatureRidge
    from orthogon.optimize._descent import givens_descent
    from orthogon.optimize._evolution import EvolutionStrategy
    from orthogon.optimize._minimize import minimize
else:

    def __getattr__(name: str) -> object:
        if name in ("nn", "rl"):
            return _import_module(f"orthogon.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'orthogon' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(_LAZY[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
