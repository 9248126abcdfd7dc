# The tests that need no extra, and then those of the layers, with each dependency at the oldest
# release that is declared.
source checks/common.sh

mapfile -t oldest < <("$PYTHON" -c '
import tomllib
for need in tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]:
    print(need.replace(">=", "=="))')
new_environment build/oldest . "${oldest[@]}" pytest hypothesis pandas pot faiss-cpu \
  'dask[array,dataframe]' distributed
build/oldest/bin/python -m pip freeze | grep -iE '^(numpy|scipy|scikit-learn|threadpoolctl)='
# The warning is about scikit-learn's own parametrize_with_checks.
build/oldest/bin/python -m pytest --quiet -W 'ignore:Passing a non-Collection iterable' \
  "${CORE_TESTS[@]}" tests/distances tests/hashing \
  tests/linear tests/optimize tests/estimator tests/_utils/test_runtime.py tests/test_package.py \
  tests/test_concurrency.py tests/stored/test_saving.py

torch=$("$PYTHON" -c '
import tomllib
extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]
print(extras["torch"][0].replace(">=", "=="))')
new_environment build/oldest-torch "$torch" '.[rl]' pytest hypothesis pot onnx onnxruntime \
  onnxscript peft safetensors transformers
# The kernels are tested only with the Triton of the test group, and this torch pins an older one.
build/oldest-torch/bin/python -m pytest --quiet --ignore tests/nn/backends tests/nn tests/rl \
  tests/stored/test_state_dicts.py
