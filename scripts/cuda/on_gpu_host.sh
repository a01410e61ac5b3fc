#!/usr/bin/env bash
# Runs scripts/gpu_host from an unpacked bundle, with no network. docs/building.md gives the commands, and --help the
# options. PYTHON names another interpreter than python3.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
export PYTHONPATH=$root/scripts${PYTHONPATH:+:$PYTHONPATH}
exec "${PYTHON:-python3}" -m gpu_host "$@"
