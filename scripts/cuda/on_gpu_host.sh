#!/usr/bin/env bash
# Builds the engine and the command line from an unpacked bundle, with no network, and then runs the GPU tests and the
# comparison with torch.cuda.graph. It needs Python 3.12 with CUDA PyTorch and pybind11, nvcc's headers and C++ compiler,
# CMake and Ninja. PYTHON names another interpreter than python3.
# usage: on_gpu_host.sh RESULTS_FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
extras=$root/bundled build=$root/build/gpu
[[ $# == 1 ]] || { echo "usage: $0 RESULTS_FOLDER" >&2; exit 2; }
[[ -d $extras ]] || { echo "This is not an unpacked bundle; make one with ./dev gpu-bundle." >&2; exit 2; }
mkdir -p "$1" "$build/site"
results=$(cd "$1" && pwd)
python=$(command -v "${PYTHON:-python3}")
failures=0

# A step that fails does not stop the later ones, since a GPU may be to hand only once.
step() {
    local name=$1 began=$SECONDS status=0
    shift
    "$@" 2>&1 | tee "$results/$name.log" | tail -n 60 || status=$?
    echo "== $name: exit status $status, $((SECONDS - began)) s" | tee -a "$results/steps.log"
    failures=$((failures + (status != 0)))
}

unpack_missing_packages() {
    "$python" - "$extras/wheels" "$build/site" <<'END'
import importlib.metadata, pathlib, sys, zipfile
for wheel in pathlib.Path(sys.argv[1]).glob("*.whl"):
    if not list(importlib.metadata.distributions(name=wheel.name.split("-")[0])):
        zipfile.ZipFile(wheel).extractall(sys.argv[2])
END
}

build_product() {
    cmake -S "$root" -B "$build" --preset headless -DGRAPHSTEP_CUDA=ON -DPython_EXECUTABLE="$python" \
        -DGRAPHSTEP_FETCH=NONE -DCMAKE_PREFIX_PATH="$extras" -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" &&
        cmake --build "$build" --parallel "$(nproc)" --target product -- -k 0
}

: >"$results/steps.log"
unpack_missing_packages
export PATH=$build/bin:$PATH PYTHONUNBUFFERED=1 GRAPHSTEP_REQUIRE_GPU=1
export PYTHONPATH=$build/lib/graphstep/python:$build/site${PYTHONPATH:+:$PYTHONPATH}
cd "$root"
step build build_product
((failures == 0)) || exit 1
step doctor graphstep doctor
step tests "$python" -m pytest -q -n auto --maxprocesses 12 --tb=short tests/python/gpu
step comparison "$python" benchmarks/gpu/compare.py "$results"
echo "== $failures of 4 steps failed, in $SECONDS s" | tee -a "$results/steps.log"
((failures == 0))
