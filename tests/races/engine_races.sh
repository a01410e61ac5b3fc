#!/usr/bin/env bash
# Runs threaded replays in an engine that was built with ThreadSanitizer, and fails on any report.
# PyTorch is not instrumented, so what happens inside its kernels is not checked.
set -euo pipefail

build=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cat >"$scratch/python" <<END
#!/bin/sh
LD_PRELOAD='$GRAPHSTEP_DEV_PREFIX/lib/libtsan.so' exec python "\$@"
END
chmod +x "$scratch/python"
export OMP_NUM_THREADS=1 TSAN_OPTIONS="ignore_noninstrumented_modules=1 log_path=$scratch/report"

for sample in branchy_cnn transformer training_step; do
    "$build/bin/graphstep" check "$root/sample_models/$sample.py:make" --python "$scratch/python" -o "$scratch/model.gstep" |
        grep "Gain from streams"
    "$build/bin/graphstep" replay "$scratch/model.gstep" --python "$scratch/python" --streams 2 --save "$scratch/out"
done
if compgen -G "$scratch/report*" >/dev/null; then
    cat "$scratch"/report*
    exit 1
fi
echo "ThreadSanitizer found nothing."
