#!/usr/bin/env bash
# Installs graphstep as a user does, into fresh environments outside the checkout, and checks a zoo model with it.
# `./dev routes` calls it, and docs/building.md describes the routes. PYTHON names another interpreter than python3.
# usage: install_routes.sh BUILD_FOLDER [sdist|git|uv|conda]...
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=$1
shift
python=${PYTHON:-python3} oldest=2.11.0
zoo_packages=(torchvision timm transformers==5.17.0)
work=$(mktemp -d -t graphstep-routes.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$root/tests/models/zoo.py" .
cat >program.py <<'END'
import copy, functools, graphstep, torch
model, x = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Tanh()).cuda(), torch.randn(3, 2, device="cuda")
expected = model(x).detach()
for graphed in functools.partial(graphstep.prepare, training=True), torch.cuda.make_graphed_callables:
    call = graphed(copy.deepcopy(model), (x * 2,))
    assert torch.equal(output := call(x), expected)
    output.sum().backward()
END
unset PYTHONPATH LD_LIBRARY_PATH LD_PRELOAD GRAPHSTEP_PYTHON
export GRAPHSTEP_CACHE=$work/cache
passed=0

fail() {
    echo "routes: $*" >&2
    exit 1
}

step() {
    local title=$1 began=$SECONDS
    shift
    # Not as a condition, where a failure inside a function would be ignored.
    set +e
    (set -e; "$@") >step.log 2>&1
    local status=$?
    set -e
    ((status == 0)) || { tail -n 60 step.log; fail "failed: $title"; }
    passed=$((passed + 1))
    printf '%5d s  %s\n' $((SECONDS - began)) "$title"
}

new_venv() {
    "$python" -m venv "$1"
    "$1/bin/pip" install --no-compile "$2" "${zoo_packages[@]}"
}

torch_version() {
    "$1/bin/python" -c "import torch; print(torch.__version__)"
}

files_of() {
    find "$1" -name __pycache__ -prune -o -type f -printf '%P %s %T@\n' | sort
}

# Runs an installer, which may add graphstep to the environment and change nothing that was there.
install_into() {
    local environment=$1
    shift
    files_of "$environment" >before.txt
    mkdir -p builds
    TMPDIR=$work/builds "$@"
    files_of "$environment" >after.txt
    if comm -3 before.txt after.txt | grep -v graphstep; then
        fail "the install changed the files above"
    fi
    if grep -rlF "$work/builds" "$environment"/lib/python3.*/site-packages/graphstep{,.app}; then
        fail "the files above name a temporary folder"
    fi
}

check_zoo() {
    "$@" check zoo.py:resnet50 --json -o zoo.gstep | grep '"verdict": "replayable"'
}

use() {
    PATH=$work/$1/bin:$PATH check_zoo graphstep
    "$1/bin/graphstep" check --help | grep -E '^  TARGET '
    "$1/bin/graphstep" doctor | grep -F "in $work/$1/bin/python"
    "$1/bin/python" -c "import graphstep, importlib.resources as r; assert (r.files(graphstep) / 'py.typed').is_file()"
    "$1/bin/graphstep" run -o "$1-run" -- "$1/bin/python" program.py
}

uninstall() {
    "$1/bin/python" -m pip uninstall --yes graphstep
    if find "$1" -ipath "$1/*graphstep*" | grep .; then
        fail "the files above were left"
    fi
}

source_package() {
    [[ -d dist ]] && return
    "$python" -m venv tools
    tools/bin/pip install build uv
    tools/bin/python -B -m build --sdist --outdir dist "$root"
}

refused_after_upgrade() {
    local status=0
    "$1/bin/graphstep" check zoo.py:resnet50 2>refusal.txt || status=$?
    cat refusal.txt
    ((status == 2))
    grep -q "Rebuild graphstep with: " refusal.txt
}

install_app() {
    "$(sed -n 's/^CMAKE_COMMAND:INTERNAL=//p' "$build/CMakeCache.txt")" --install "$build" --prefix "$work/first place"
    mv "first place" app
}

app_drives() {
    check_zoo app/bin/graphstep --python "$1/bin/python"
    [[ $(compgen -G 'cache/engines/*/built_for.json' | wc -l) == "$2" ]]
    app/bin/graphstep export zoo.gstep --view graph -o graph.png
}

sdist_route() {
    step "make a virtual environment with PyTorch $oldest" new_venv sdist "torch==$oldest"
    step "pip install the source package" install_into sdist sdist/bin/pip install --no-cache-dir dist/*.tar.gz
    step "check, on PyTorch $(torch_version sdist)" use sdist
    step "upgrade PyTorch" sdist/bin/pip install --no-compile --upgrade torch torchvision
    step "be told to rebuild" refused_after_upgrade sdist
    step "rebuild as told" install_into sdist bash -c "$(sed -n 's/.*Rebuild graphstep with: //p' refusal.txt)"
    step "check, on PyTorch $(torch_version sdist)" use sdist
    step "pip uninstall" uninstall sdist
}

git_route() {
    step "make a virtual environment with the newest PyTorch" new_venv git torch
    step "pip install the git URL" install_into git git/bin/pip install "git+file://$root"
    step "check, on PyTorch $(torch_version git)" use git
    step "cmake --install the app, and move it" install_app
    step "check with the app, on the engine that pip installed" app_drives git 0
    step "pip uninstall" uninstall git
    step "check with the app, on an engine that it builds" app_drives git 1
}

uv_route() {
    step "make an environment with uv" tools/bin/uv venv --python "$python" uv
    step "install the newest PyTorch" tools/bin/uv pip install --no-cache --python uv torch "${zoo_packages[@]}"
    step "uv pip install the source package" install_into uv tools/bin/uv pip install --no-cache --python uv dist/*.tar.gz
    step "check, on PyTorch $(torch_version uv)" use uv
}

conda_route() {
    step "make a conda environment with PyTorch and Qt" "$(type -P micromamba mamba conda | head -n 1)" create --yes \
        --prefix "$work/conda" --override-channels --channel conda-forge python=3.12 pip pytorch-cpu=2.13.0 \
        "${zoo_packages[@]}" qt6-main=6.12 libgl-devel graphviz
    step "pip install the source package, without build isolation" \
        install_into conda conda/bin/python -m pip install --no-cache-dir --no-build-isolation dist/*.tar.gz
    step "check, on PyTorch $(torch_version conda)" use conda
    step "draw with the window's program" conda/bin/graphstep export zoo.gstep --view graph -o graph.png
    step "pip uninstall" uninstall conda
}

(($#)) || set -- sdist git uv conda
for route; do
    declare -F "${route}_route" >/dev/null || fail "there is no route $route; there are sdist, git, uv and conda"
done
for route; do
    echo "== $route"
    [[ $route == git ]] || step "build the source package" source_package
    "${route}_route"
    rm -rf "$route"
done
echo "$passed passed, 0 failed"
