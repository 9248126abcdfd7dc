# Installs the sdist, the wheel, the last commit by its git URL, and each extra alone, each in a new
# environment, and runs the matching smoke test in jobs.py. Both happen outside the checkout.
source checks/common.sh

work=$PWD/build/installs
rm -rf "$work"
new_environment "$work/tools" build
"$work/tools/bin/python" -m build --outdir "$work" . >/dev/null
wheel=$(echo "$work"/*.whl)

trial=$(mktemp -d)
trap 'rm -rf "$trial"' EXIT

# try JOB [pip's arguments]
try() {
  new_environment "$trial" "${@:2}" # which also removes the last job's files
  cp checks/jobs.py README.md "$trial"
  (cd "$trial" && bin/python jobs.py "$1")
  echo "ok: ${*: -1}"
}

try core "$work"/*.tar.gz
try core "$wheel"
try train_and_index "orthogon[cli] @ git+file://localhost$PWD" # older pips demand a host
try cli "$wheel[cli]"
try files "$wheel[files]"
try dask "$wheel[dask]"
try torch torch==2.13.0 "$wheel[torch]"
try readme torch==2.13.0 pandas "$wheel[torch]"
try readme torch==2.13.0 pandas "orthogon[torch] @ git+file://localhost$PWD"
try rl torch==2.13.0 "$wheel[rl]"
