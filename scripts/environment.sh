# Creates the pinned conda-forge environment in the user's cache folder. Sourced by ./dev.

cache=${GRAPHSTEP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/graphstep}

fail() {
    echo "dev: $*" >&2
    exit 2
}

# The manual installation that micromamba's documentation describes. It edits no shell profile.
install_micromamba() {
    local platform url staging
    case $(uname -sm) in
        "Linux x86_64") platform=linux-64 ;;
        "Linux aarch64") platform=linux-aarch64 ;;
        *) fail "graphstep builds on Linux only, and this is $(uname -sm)" ;;
    esac
    url=${GRAPHSTEP_MICROMAMBA_URL:-https://micro.mamba.pm/api/micromamba}/$platform/latest
    echo "dev: installing micromamba from $url" >&2
    staging=$(mktemp -d "$cache/download.XXXXXX")
    if ! curl -LsSf "$url" | tar -xj -C "$staging" bin/micromamba; then
        rm -rf "$staging"
        fail "could not download micromamba from $url (this needs curl, tar and bzip2)." \
            "Put micromamba, mamba or conda on PATH and try again."
    fi
    mkdir -p "$cache/bin"
    mv "$staging/bin/micromamba" "$cache/bin/micromamba"
    rm -rf "$staging"
}

create_environment() {
    local tool
    tool=$(type -P micromamba mamba conda | head -n 1) || true
    if [[ -z $tool ]]; then
        tool=$cache/bin/micromamba
        [[ -x $tool ]] || install_micromamba
    fi
    echo "dev: installing $2 in $prefix, once" >&2
    rm -rf "$prefix"
    if [[ ${tool##*/} == micromamba ]]; then
        MAMBA_ROOT_PREFIX=$cache/mamba "$tool" create --yes --quiet --prefix "$prefix" --file "$1"
    else
        CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$prefix" --file "$1"
    fi || fail "${tool##*/} could not create the environment from $1"
    touch "$prefix/.complete"
}

# pip's CUDA build of PyTorch, on the Python of the environment in $prefix. Sets $cuda_prefix.
ensure_cuda_torch() {
    cuda_prefix=$cache/torch-$(cat "$1" <(echo "$prefix") | sha256sum | cut -c1-12)
    [[ -f $cuda_prefix/.complete ]] && return
    (
        flock 9
        [[ -f $cuda_prefix/.complete ]] || create_pip_environment "$cuda_prefix" -r "$1"
    ) 9>"$cache/.lock"
}

# The same for a given release of PyTorch.
ensure_pip_torch() {
    if grep -qxF "torch==$1" "$root/scripts/cuda/requirements.txt"; then
        prefix=$GRAPHSTEP_DEV_PREFIX ensure_cuda_torch "$root/scripts/cuda/requirements.txt"
        return
    fi
    cuda_prefix=$cache/pip-torch-$1
    [[ -f $cuda_prefix/.complete ]] || create_pip_environment "$cuda_prefix" "torch==$1" torchvision timm \
        transformers==5.17.0 safetensors pytest pytest-xdist expecttest
}

# Takes the folder, and then what pip should install there.
create_pip_environment() {
    echo "dev: installing pip's PyTorch in $1 (about 6 GB), once" >&2
    rm -rf "$1"
    python -m venv "$1" && "$1/bin/pip" install --quiet --no-cache-dir "${@:2}" ||
        fail "pip could not install ${*:2}"
    # pip's PyTorch would load the system's C++ library, which may be older than the compiler of the engine.
    echo "import ctypes; ctypes.CDLL('$GRAPHSTEP_DEV_PREFIX/lib/libstdc++.so.6')" \
        >"$(echo "$1"/lib/python3.*/site-packages)/newer_libstdcxx.pth"
    touch "$1/.complete"
}

# Takes a file and the words for what it lists, and sets $prefix.
# The folder is named after the file's contents, so checkouts with the same pins share it.
ensure_environment() {
    prefix=$cache/env-$(sha256sum <"$1" | cut -c1-12)
    [[ -f $prefix/.complete ]] && return
    mkdir -p "$cache"
    (
        flock 9
        [[ -f $prefix/.complete ]] || create_environment "$@"
    ) 9>"$cache/.lock"
}
