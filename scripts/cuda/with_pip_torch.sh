#!/usr/bin/env bash
# Builds against one of pip's CUDA releases of PyTorch, in an environment of its own, and runs the Python tests there.
# Those for a GPU run if there is one. `./dev cuda` calls it.
# usage: with_pip_torch.sh VERSION
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/scripts/environment.sh"
ensure_pip_torch "$1"
environment=$cuda_prefix package=$root/build/dev/lib/graphstep/python/graphstep build=$root/build/pip-torch-$1

GRAPHSTEP_CUDA_TORCH_PREFIX=$environment cmake -S "$root" -B "$build" --preset dev-cuda --log-level=WARNING \
    -DGRAPHSTEP_ENGINE_DIR="$package/engines/pip-torch-$1"
cmake --build "$build" --parallel "$(nproc)" --target graphstep_engine graphstep_cuda graphstep_virtual

export PATH=$root/build/dev/bin:$environment/bin:$PATH GRAPHSTEP_PYTHON=$environment/bin/python
cd "$root"
graphstep doctor
python -m pytest -q -n auto --maxprocesses 8
