# Cross-compiles the core for Windows, and runs its tests under Wine against the golden vectors.
# Needs micromamba, and Debian 12's clang-19, lld-19, g++-mingw-w64-x86-64-posix, wine and wine64.
source checks/common.sh

work=$PWD/build/windows
root=$work/root packages=$work/root/Lib/site-packages
rm -rf "$work"
CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$root" --platform win-64 \
  --override-channels --channel conda-forge python=3.11
# pip reads markers as on Linux, so colorama and tzdata, which only Windows needs, are named.
.venv/bin/python -m pip install --quiet --target "$packages" --only-binary :all: \
  --python-version 3.11 --platform win_amd64 \
  numpy scipy scikit-learn threadpoolctl lazy_loader narwhals pandas pytest hypothesis \
  colorama tzdata

# Wine's own C runtime lacks complex functions that NumPy calls, so Python's copy is used.
export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
trap 'wineserver --wait' EXIT
wine winecfg -v win10

# MinGW's sine and cosine lose accuracy at large arguments. These are the ones that clang-cl links.
printf '%s\n' 'LIBRARY ucrtbase.dll' EXPORTS sin sinf cos cosf >"$work/sines.def"
x86_64-w64-mingw32-dlltool --input-def "$work/sines.def" --output-lib "$work/libsines.a"

new_environment "$work/tools" cmake ninja 'nanobind>=3.1,<4'
PATH=$work/tools/bin:$PATH
# Clang compiles, since MinGW's GCC does not align the stack for the AVX vectors that it spills.
cmake -S . -B "$work/core" -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 \
  -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_COMPILER_TARGET=x86_64-w64-mingw32 \
  -DCMAKE_LINKER_TYPE=LLD -DCMAKE_MODULE_LINKER_FLAGS="-static -pthread -L'$work' -lsines" \
  -DCMAKE_CROSSCOMPILING_EMULATOR=wine -DPython_EXECUTABLE="$root/python.exe" \
  -DPython_INCLUDE_DIR="$root/include" -DPython_LIBRARY="$root/libs/python311.lib" \
  -Dnanobind_DIR="$(python -m nanobind --cmake_dir)" -DNB_SUFFIX=.pyd -DNB_SUFFIX_S=.pyd
cmake --build "$work/core"
cp -r src/orthogon .venv/lib/*/site-packages/orthogon-*.dist-info "$packages"
cp "$work/core/_orthogon_core.pyd" "$packages/orthogon"

# Under Wine, Python cannot start if its output is a file, so it goes through a pipe.
for isa in $(instruction_sets); do
  echo "Wine, $isa"
  ORTHOGON_ISA=$isa OPENBLAS_NUM_THREADS=1 wine "$root/python.exe" -m pytest --quiet \
    -m 'not any_isa' "${CORE_TESTS[@]}" tests/_utils </dev/null 2>&1 | cat
done
