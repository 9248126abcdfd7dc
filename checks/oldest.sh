# The tests, with each dependency at the oldest release that is declared. There are two parts,
# without_torch and with_torch, and an argument chooses one: torch's CUDA build takes gigabytes.
source checks/common.sh

export OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

# oldest NAME...: prints what these extras require, or for `core` the library, pinned at its floor.
oldest() {
  "$PYTHON" -c '
import sys, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
needs = {"core": project["dependencies"], **project["optional-dependencies"]}
for name in sys.argv[1:]:
    print(*(need.replace(">=", "==") for need in needs[name] if ">=" in need), sep="\n")' "$@"
}

without_torch() {
  new_environment build/oldest '.[cli,dask]' -r <(oldest core files cli dask) \
    pytest hypothesis pandas polars pot faiss-cpu distributed
  # These come from scikit-learn's parametrize_with_checks, from matplotlib's use of pyparsing, and
  # from NumPy's savez, which leaves its archive open when the disk is full.
  local warnings='error
    ignore:Passing a non-Collection iterable
    ignore::pyparsing.warnings.PyparsingDeprecationWarning
    ignore:Exception ignored in. <function ZipFile.__del__'
  # The studies that are left out need torch.
  build/oldest/bin/python -m pytest --quiet --override-ini "filterwarnings=$warnings" \
    -k 'not (test_study.py and (zas or parity or policies or copying) or speech)' \
    tests/{_utils,transforms,directions,features,estimator,linear,distances,hashing,optimize} \
    tests/{search,data,boosting,drift,ridge_table,cli} \
    tests/test_{seeds,package,concurrency,limits}.py \
    tests/stored/test_{released,damage,saving}.py
}

with_torch() {
  new_environment build/oldest-torch '.[rl]' -r <(oldest torch rl) \
    pytest hypothesis pot onnx onnxruntime onnxscript peft safetensors transformers
  # The kernels are tested only with the Triton of the test group, and this torch pins an older one.
  build/oldest-torch/bin/python -m pytest --quiet --ignore tests/nn/backends tests/nn tests/rl \
    tests/stored/test_state_dicts.py
}

for part in ${1:-without_torch with_torch}; do "$part"; done
