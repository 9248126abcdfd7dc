"""What `save` writes, `load` opens: for every kind, down to the smallest and emptiest."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import orthogon as og
from orthogon.data._choice import choose_columns
from orthogon.data._frames import FrameTable
from orthogon.ridge_table._features import fit_features
from orthogon.ridge_table._training import Settings, train
from orthogon.storage._file import from_bytes, to_bytes

pytestmark = pytest.mark.any_isa

SIZES = st.sampled_from([1, 2, 3, 17, 64, 129])
SEEDS = st.integers(0, 99)
METHODS = st.sampled_from(["auto", "hadamard", "kac", "haar", "butterfly", "iid"])
few = settings(max_examples=settings().max_examples // 4)


def assert_round_trip(obj, use):
    """The loaded object gives the same results, and the same file again."""
    loaded = from_bytes(data := to_bytes(obj), "The file")
    assert type(loaded) is type(obj)
    assert_array_equal(use(loaded), use(obj))
    assert len(to_bytes(loaded)) == len(data)
    if hasattr(obj, "get_params"):
        assert repr(loaded) == repr(obj)


@st.composite
def matrices(draw, rows=SIZES):
    X = np.random.default_rng(draw(SEEDS)).normal(size=(draw(rows), draw(SIZES))) / 16
    if draw(st.booleans()):
        X[:] = X[0]
    return X.astype(draw(st.sampled_from([np.float32, np.float64])))


@given(
    X=matrices(),
    kind=st.sampled_from(["Kac", "Haar", "HadamardChain", "Butterfly", "MultiRademacher"]),
)
def test_transforms(X, kind):
    transform = getattr(og, kind)(X.shape[1], random_state=0)
    no_rotations = og.Givens(X.shape[1], np.empty((0, 2), int), [])
    for one in (transform, transform.T, transform @ transform, no_rotations):
        assert_round_trip(one, lambda obj: obj.apply(X))


@given(X=matrices(), count=SIZES, method=METHODS)
def test_ensembles(X, count, method):
    ensemble = og.GaussianEnsemble(X.shape[1], count, method=method, random_state=0)
    assert_round_trip(ensemble, lambda obj: obj.project(X))


TRANSFORMERS = [
    lambda n, **more: og.RBFSampler(gamma="scale", n_components=n, **more),
    lambda n, **more: og.MaternSampler(n_components=n, **more),
    lambda n, **more: og.SoftmaxSampler(n_components=n, **more),
    lambda n, **more: og.PointwiseSampler(n_components=n, **more),
    lambda n, **more: og.OrthogonalRandomProjection(n, **more),
    lambda n, **more: og.SignHasher(n_bits=n, center=True, **more),
    lambda n, method, **more: og.CrossPolytopeHasher(n_hashes=n, **more),
    lambda n, method, **more: og.VectorQuantizer(bits=max(n % 9, 0.25), **more),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataDimensionalityWarning")
@pytest.mark.filterwarnings("ignore:X has a row of norm")
@pytest.mark.parametrize("make", TRANSFORMERS)
@few
@given(X=matrices(), count=SIZES, method=METHODS, framed=st.booleans())
def test_transformers(make, X, count, method, framed):
    X = pd.DataFrame(X) if framed else X
    assert_round_trip(make(count, method=method, random_state=0).fit(X), lambda t: t.transform(X))


@pytest.mark.parametrize(
    ("transformer", "width"),
    [
        (og.OrthogonalRandomProjection(8, method="sparse"), 16),
        (og.RBFSampler(n_components=1, method="simplex"), 1),
        (og.RBFSampler(n_components=1, method="kerdock"), 1),
    ],
    ids=repr,
)
def test_the_smallest_of_the_methods_that_suit_only_some_uses(transformer, width):
    X = np.ones((1, width))
    assert_round_trip(transformer.fit(X), lambda obj: obj.transform(X))


@given(X=matrices(), count=SIZES, n_targets=SIZES)
def test_ridge(X, count, n_targets):
    features = og.RBFSampler(n_components=count)
    regressor = og.RandomFeatureRidge(features=features, random_state=0)
    assert_round_trip(regressor.fit(X, X[:, :1].repeat(n_targets, 1)), lambda m: m.predict(X))
    classifier = og.RandomFeatureClassifier(features=features, random_state=0)
    classifier.partial_fit(X, np.zeros(len(X), int), classes=range(n_targets + 1))
    assert_round_trip(classifier, lambda model: model.decision_function(X))


@given(X=matrices(), metric=st.sampled_from(["cosine", "ip", "l2"]), n_removed=SIZES)
def test_indexes_before_and_after_they_are_emptied(X, metric, n_removed):
    index = og.VectorIndex(og.VectorQuantizer(metric=metric, random_state=0))
    for change in (lambda: None, lambda: index.add(X), lambda: index.remove(range(n_removed))):
        change()
        assert_round_trip(index, lambda obj: obj.search(X[:2], 3))


COLUMNS = {
    "constant": lambda rng, n: np.ones(n),
    "word": lambda rng, n: ["same"] * n,
    "lone": lambda rng, n: [1.5] + [None] * (n - 1),
    "noise": lambda rng, n: rng.normal(size=n),
    "huge": lambda rng, n: rng.choice([-1e150, 0, 1e150], n),
    "rare": lambda rng, n: [f"w{i // 2}" for i in range(n)],
    "day": lambda rng, n: rng.integers(400, size=n).astype("M8[D]"),
    "vector": lambda rng, n: rng.integers(2, size=(n, 2)),
}


@st.composite
def tables(draw, n_rows):
    rng = np.random.default_rng(draw(SEEDS))
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=2, unique=True))
    return {name: COLUMNS[name](rng, n_rows) for name in names}


@few
@given(data=st.data(), n_rows=st.sampled_from([3, 4, 30]), constant=st.booleans())
def test_table_regressors(data, n_rows, constant):
    X, y = data.draw(tables(n_rows)), np.arange(n_rows) * (not constant)
    assert_round_trip(og.TableRegressor(random_state=0).fit(X, y), lambda model: model.predict(X))


@few
@given(data=st.data(), n_classes=st.sampled_from([2, 3, 129]))
def test_table_classifiers(data, n_classes):
    X, y = data.draw(tables(2 * n_classes)), np.arange(2 * n_classes) % n_classes
    assert_round_trip(og.TableClassifier(random_state=0).fit(X, y), lambda m: m.predict_proba(X))


@pytest.mark.parametrize(("n_classes", "width"), [(129, 5), (1000, 0)])
def test_table_classifiers_of_many_classes(n_classes, width, tmp_path):
    y = np.arange(1290) % n_classes
    X = np.random.default_rng(0).normal(size=(n_classes, width))[y]
    X = np.column_stack([X + np.random.default_rng(1).normal(size=X.shape) / 9, np.ones(1290)])
    og.save(model := og.TableClassifier(random_state=0).fit(X, y), tmp_path / "model.npz")
    assert_array_equal(og.load(tmp_path / "model.npz").predict_proba(X), model.predict_proba(X))


@few
@given(X=tables(30))
def test_the_models_of_fit_and_features(X):
    assume(list(X) != ["word"])  # which is refused
    table = FrameTable(X | {"y": np.arange(30) / 7}, "The table")
    choice = choose_columns(table, target=table.find("y"))
    ridge = train(choice, Settings(n_components=4, gamma=1.0)).model
    assert_round_trip(ridge, lambda model: model.predict(X))
    features = fit_features(choice, "rbf", 1.0, 1.5, True, n_components=1)
    assert_round_trip(features, lambda model: model.transform(X))
