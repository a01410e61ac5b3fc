#!/usr/bin/env bash
# Packs the sources and all that on_gpu_host.sh needs beyond the host's own tools. `./dev gpu-bundle` calls it.
# usage: make_bundle.sh LIBRARIES_PREFIX OUT.tar.gz
set -euo pipefail

libraries=$1 archive=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
most_bytes=60000000
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
bundle=$staging/graphstep-gpu
extras=$bundle/bundled
mkdir -p "$extras"/{include,lib/cmake}

git -C "$root" ls-files -z --cached --others --exclude-standard -- . ':!docs/images' ':!tests/ground_truth' |
    tar -C "$root" --null --ignore-failed-read -T - -c | tar -C "$bundle" -x

# The C++ libraries go as headers, since the host's libstdc++ may be older than conda-forge's.
cp -RL "$libraries"/include/{spdlog,fmt,CLI,nlohmann,sqlite3.h,xxhash.h,simdjson.h,z*-ng.h} "$extras/include"
cp -P "$libraries"/lib/lib{sqlite3,xxhash,simdjson,z-ng}.so* "$extras/lib"
for package in spdlog nlohmann_json CLI11; do
    mkdir "$extras/lib/cmake/$package"
    cat >"$extras/lib/cmake/$package/${package}Config.cmake" <<END
add_library($package::$package INTERFACE IMPORTED)
target_include_directories($package::$package INTERFACE \${CMAKE_CURRENT_LIST_DIR}/../../../include)
target_compile_definitions($package::$package INTERFACE FMT_HEADER_ONLY)
END
done

# PyTorch's OpInfo database imports this, and PyTorch does not depend on it.
python -m pip install --quiet --no-compile --no-deps --root-user-action=ignore --target "$extras/site" expecttest==0.3.0

tar -C "$staging" -czf "$staging/bundle.tar.gz" graphstep-gpu
bytes=$(stat -c %s "$staging/bundle.tar.gz")
((bytes < most_bytes)) || { echo "The bundle would be $bytes bytes, and may have $most_bytes." >&2; exit 1; }
mkdir -p "$(dirname "$archive")"
mv "$staging/bundle.tar.gz" "$archive"
echo "Wrote $archive ($((bytes / 1000000)) MB). On the host:"
echo "  tar xf ${archive##*/} && graphstep-gpu/scripts/cuda/on_gpu_host.sh RESULTS truth build"
