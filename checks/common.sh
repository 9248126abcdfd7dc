# Shared by the checks, which run from the repository's root and build under build/.
set -euo pipefail

PYTHON=${PYTHON:-python3}

# The tests of the core that need neither torch nor a peer library.
CORE_TESTS=(tests/transforms tests/directions tests/features tests/test_seeds.py
  tests/search/test_{index,lists,quantizer,scan,storing,trellis}.py
  tests/boosting/test_kernels.py tests/stored/test_released.py tests/stored/test_damage.py)

# new_environment FOLDER [pip's arguments]
new_environment() {
  "$PYTHON" -m venv --clear "$1"
  if (($# > 1)); then "$1/bin/python" -m pip install --quiet "${@:2}"; fi
}

# Prints the instruction sets that this processor can run.
instruction_sets() {
  .venv/bin/python -c 'from orthogon import _orthogon_core as core
print(*(name for name in core.runnable_instruction_sets if name != "avx512_emulated"))'
}
