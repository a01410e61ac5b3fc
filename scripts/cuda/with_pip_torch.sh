#!/usr/bin/env bash
# Builds against one of pip's CUDA releases of PyTorch, in an environment of its own, and runs the Python tests there.
# Those for a GPU run if there is one. `./dev cuda` calls it.
# usage: with_pip_torch.sh CACHE_FOLDER VERSION
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
environment=$1/pip-torch-$2 build=$root/build/pip-torch-$2
if [[ ! -f $environment/.complete ]]; then
    echo "dev: installing PyTorch $2 in $environment (about 6 GB, once)" >&2
    python -m venv "$environment"
    "$environment/bin/pip" install --quiet --no-cache-dir "torch==$2" torchvision timm transformers==5.17.0 \
        safetensors pytest pytest-xdist
    touch "$environment/.complete"
fi

cmake -S "$root" -B "$build" --preset dev --log-level=WARNING -DPython_EXECUTABLE="$environment/bin/python" \
    -DGRAPHSTEP_CUDA=ON -DGRAPHSTEP_WINDOW=OFF -DGRAPHSTEP_TESTS=OFF
cmake --build "$build" --parallel "$(nproc)" --target product

cmake -S "$root/tests/fake_gpu/idle_runtime" -B "$build/idle_runtime" -G Ninja --log-level=WARNING \
    -DCMAKE_CXX_COMPILER="$GRAPHSTEP_DEV_PREFIX/bin/x86_64-conda-linux-gnu-g++" \
    -DCUDA_13_INCLUDE_DIR="$(echo "$GRAPHSTEP_CUDA_13_PREFIX"/targets/*/include)"
cmake --build "$build/idle_runtime"
export IDLE_RUNTIME=$build/idle_runtime/libcuda.so.1

# Without the development build, whose fake GPU belongs to another PyTorch.
PATH=$build/bin:$environment/bin:${PATH#"$root/build/dev/bin:"}
export PYTHONPATH=$build/lib/graphstep/python
# pip's PyTorch would load the system's C++ library, which may be older than the compiler that built the engine.
export LD_PRELOAD=$GRAPHSTEP_DEV_PREFIX/lib/libstdc++.so.6
cd "$root"
graphstep doctor
# Loading it at once binds every symbol, which linking a module leaves unchecked.
python -c "import os, sys, torch; sys.setdlopenflags(os.RTLD_NOW); import graphstep._cuda"
python -m pytest -q -n auto --maxprocesses 8
