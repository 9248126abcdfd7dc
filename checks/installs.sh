# Installs the sdist, the wheel, the last commit by its git URL, and each extra alone, each in a new
# environment, and runs the matching smoke test in jobs.py.
source checks/common.sh

work=$PWD/build/installs
rm -rf "$work"
new_environment "$work/tools" build
"$work/tools/bin/python" -m build --outdir "$work" . >/dev/null
wheel=$(echo "$work"/*.whl)

# try JOB [pip's arguments]
try() {
  new_environment "$work/trial" "${@:2}"
  (cd "$work" && trial/bin/python "$OLDPWD/checks/jobs.py" "$1")
  echo "ok: ${*: -1}"
}

try core "$work"/*.tar.gz
try core "$wheel"
try core "git+file://$PWD"
try cli "$wheel[cli]"
try dask "$wheel[dask]"
try torch torch==2.13.0 "$wheel[torch]"
try rl torch==2.13.0 "$wheel[rl]"
