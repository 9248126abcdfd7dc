# Every target makes what it needs in .venv. Building takes Python 3.11+ and GCC or Clang.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile
NATIVE := $(shell find native -name '*.h' -o -name '*.cpp')

# Only the modules that are imported get compiled, and only once for the tests' many processes.
unexport PYTHONDONTWRITEBYTECODE

# The instruction sets that can run here, other than the one that is chosen by default.
OTHER_ISAS := from orthogon import _orthogon_core as c; \
	print(*(name for name in c.runnable_instruction_sets if name != c.instruction_set))

ifeq ($(shell grep -os -m 1 avx512vl /proc/cpuinfo),avx512vl)
# OpenBLAS gives a processor that it does not know AVX2, which would halve the peers' speed.
bench bench-search: export OPENBLAS_CORETYPE ?= SkylakeX
EMULATE := OFF
else
# The 512-bit source is then tested by compiling it for AVX2.
EMULATE := ON
endif

# A process for each core. The thread pools of BLAS and torch would spin against each other.
PYTEST := OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

CHECKS := check-sanitizers check-arm check-windows check-oldest check-installs

.PHONY: demo test test-gpu lint format docs bench bench-accuracy bench-tables bench-search bench-gpu
.PHONY: clean
.PHONY: $(CHECKS) check-huge check-fuzz

demo: .venv/.orthogon
	$(BIN)/python examples/demo.py demo.png

test: lint docs
	$(PYTEST)
	@set -e; isas=$$($(BIN)/python -c '$(OTHER_ISAS)'); for isa in $$isas; do \
		echo "ORTHOGON_ISA=$$isa"; \
		ORTHOGON_ISA=$$isa $(PYTEST) --quiet -m 'not any_isa' --ignore tests/cli --ignore tests/rl; \
	done

test-gpu: .venv/.test
	TRITON_INTERPRET=0 $(BIN)/pytest tests/nn/backends/test_triton.py

$(CHECKS): check-%: .venv/.test
	PYTHON=$(PYTHON) bash checks/$*.sh

check-huge: .venv/.orthogon
	$(BIN)/python checks/huge.py

check-fuzz: .venv/.test
	$(PYTEST) --hypothesis-profile thorough -m hypothesis --ignore tests/nn

docs: .venv/.test
	$(BIN)/mkdocs build --strict

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports
	$(BIN)/python checks/docstrings.py
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/.test
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(NATIVE)

bench: .venv/.bench
	$(BIN)/python benchmarks/transforms.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/shapes.py
	$(BIN)/python benchmarks/ridge.py
	$(BIN)/python benchmarks/tables.py $(if $(DATA),"$(DATA)")
	$(if $(DATA),$(BIN)/python benchmarks/commands.py "$(DATA)")
	$(BIN)/python benchmarks/distances.py $(if $(DATA),"$(DATA)")
	$(BIN)/python benchmarks/hashing.py $(if $(DATA),"$(DATA)")
	$(BIN)/python benchmarks/evolution.py
	$(BIN)/python benchmarks/bbob.py
	$(if $(DATA),$(BIN)/python benchmarks/hyperparameters.py "$(DATA)")
	$(BIN)/python benchmarks/layers.py
	$(BIN)/python benchmarks/reflections.py
	$(BIN)/python benchmarks/instruction_sets.py
	$(if $(DATA),$(BIN)/python benchmarks/deep_network.py "$(DATA)")
	$(BIN)/python benchmarks/actors.py

bench-accuracy: .venv/.orthogon
	$(if $(DATA),,$(error Name the folder that docs/measurements/index.md describes: make $@ DATA=folder))
	$(BIN)/python benchmarks/accuracy.py "$(DATA)"

bench-tables: .venv/.bench
	$(if $(DATA),,$(error Name the folder that docs/measurements/tables.md describes: make $@ DATA=folder))
	$(BIN)/python benchmarks/table_models.py "$(DATA)" $(PARTS)

bench-search: .venv/.orthogon .venv/.torch
	$(if $(DATA),,$(error Name the folder that docs/measurements/index.md describes: make $@ DATA=folder))
	$(PIP) --group bench-search
	$(BIN)/python benchmarks/search_large.py
	$(BIN)/python benchmarks/search.py "$(DATA)"

bench-gpu: .venv/.orthogon .venv/.torch
	@$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no GPU.")'
	$(PIP) setuptools wheel ninja
	$(PIP) --no-build-isolation fast-hadamard-transform || echo "It is left out of the tables."
	ORTHOGON_TRITON=1 $(BIN)/python benchmarks/gpu.py

clean:
	rm -rf .venv build dist

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	@touch $@

.venv/.orthogon: .venv/.pip pyproject.toml CMakeLists.txt $(NATIVE)
	$(PIP) --editable '.[cli]' --config-settings cmake.define.ORTHOGON_EMULATE_AVX512=$(EMULATE)
	@touch $@

# Before anything that depends on it, which would bring the newest release.
.venv/.torch: .venv/.pip
	$(PIP) torch==2.13.0
	@touch $@

.venv/.test: .venv/.orthogon .venv/.torch
	$(PIP) --group test --group docs 'orthogon[dask,rl]'
	@touch $@

.venv/.bench: .venv/.orthogon .venv/.torch
	$(PIP) --group bench 'orthogon[rl]'
	$(PIP) xGPR || echo "xGPR did not install, and is left out."
	$(PIP) pogo-torch || echo "pogo-torch did not install, and is left out."
	@touch $@
