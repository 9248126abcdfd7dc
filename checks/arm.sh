# Cross-compiles the core for aarch64, and runs its tests under qemu against the golden vectors.
# Needs Debian 12's g++-aarch64-linux-gnu, qemu-user and mmdebstrap.
source checks/common.sh

root=$PWD/build/arm/root packages=$PWD/build/arm/packages
rm -rf build/arm
mkdir -p build/arm
mmdebstrap --quiet --variant=extract --architectures=arm64 \
  --include=python3.11,libpython3.11-dev,libstdc++6,libgomp1 bookworm "$root"
.venv/bin/python -m pip install --quiet --target "$packages" --only-binary :all: \
  --python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
  numpy scipy scikit-learn threadpoolctl lazy_loader narwhals pandas pytest hypothesis

new_environment build/arm/tools cmake ninja 'nanobind>=3.1,<4'
PATH=$PWD/build/arm/tools/bin:$PATH
cmake -S . -B build/arm/core -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include" \
  -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$root" \
  -DPython_EXECUTABLE="$root/usr/bin/python3.11" \
  -DPython_INCLUDE_DIR="$root/usr/include/python3.11" \
  -Dnanobind_DIR="$(python -m nanobind --cmake_dir)"
cmake --build build/arm/core
cp -r src/orthogon "$packages"
cp build/arm/core/_orthogon_core*.so "$packages/orthogon/_orthogon_core.so"

OPENBLAS_NUM_THREADS=1 PYTHONPATH=$packages qemu-aarch64 -cpu cortex-a72 -L "$root" \
  "$root/usr/bin/python3.11" -m pytest --quiet -m 'not any_isa' tests/transforms \
  tests/test_seeds.py tests/stored/test_released.py tests/features/test_{rbf,samplers}.py \
  tests/directions/test_kerdock.py tests/features/test_sparse_projection.py \
  tests/boosting/test_kernels.py tests/search/test_{scan,trellis}.py
