# The tests that need no extra, with each dependency at the oldest release that is declared.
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
