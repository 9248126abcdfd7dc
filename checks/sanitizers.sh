# The core's tests under AddressSanitizer with UBSan, and under ThreadSanitizer. Needs GCC on Linux.
source checks/common.sh

packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
export OPENBLAS_NUM_THREADS=1
unset OMP_NUM_THREADS

# sanitized NAME SANITIZERS: makes an environment with a sanitized core, and all else from .venv.
sanitized() {
  new_environment "build/$1" --no-deps . \
    -Ccmake.build-type=RelWithDebInfo -Cinstall.strip=false \
    -Ccmake.define.CMAKE_CXX_FLAGS_RELWITHDEBINFO="-O1 -g1 -fsanitize=$2 -fno-sanitize-recover=all"
  echo "$packages" >"$(echo build/"$1"/lib/*/site-packages)/rest.pth"
}

# The sanitizer's runtime must be loaded before Python, with libstdc++ so that it can intercept
# exceptions. It reports straight to file descriptor 2, so pytest must not capture that descriptor.
test_with() {
  LD_PRELOAD="$(g++ -print-file-name="lib$1.so") $(g++ -print-file-name=libstdc++.so)" \
    "build/$1/bin/python" -m pytest --quiet --capture=sys "${@:2}"
}

sanitized asan address,undefined
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 # CPython leaks at exit
for isa in $(instruction_sets); do
  echo "AddressSanitizer and UBSan, $isa"
  ORTHOGON_ISA=$isa test_with asan -m 'not any_isa' "${CORE_TESTS[@]}" tests/hashing \
    tests/_utils/test_runtime.py tests/nn/{structured,recurrent,manifold/test_householder.py}
done
# loky mistakes the sanitizer's memory for a leak, and stops its workers. GCC 12's sanitizer can
# leave its allocator locked in a child that is forked while another thread allocates.
test_with asan -k 'not loky and not forked_during' tests/test_concurrency.py \
  tests/stored/test_damage.py tests/distances/test_wasserstein.py

sanitized tsan thread
echo "ThreadSanitizer"
export TSAN_OPTIONS=halt_on_error=1
export -f test_with
# ThreadSanitizer fails under the address randomisation of recent kernels, so that is turned off.
test_threads() { setarch --addr-no-randomize bash -c 'test_with "$@"' - tsan "$@"; }
test_threads -m 'not processes' tests/test_concurrency.py tests/_utils/test_runtime.py \
  tests/transforms tests/boosting/test_kernels.py tests/search/test_{index,lists,scan}.py \
  tests/search/test_quantizer.py::test_threads_change_no_byte \
  tests/distances/test_wasserstein.py::test_threads_pieces_and_layouts_change_nothing \
  --deselect tests/_utils/test_runtime.py::test_threads_start_only # counts the sanitizer's thread

# torch's threads synchronise through OpenMP, which the sanitizer cannot see, so torch's own calls
# are ignored. That hides where it takes some of its locks, and so misuse of locks is not reported.
echo called_from_lib:libtorch_cpu.so >build/tsan/ignored
TSAN_OPTIONS+=:suppressions=build/tsan/ignored:report_mutex_bugs=0
test_threads -k threads tests/nn/{structured,recurrent,manifold/test_householder.py}
