#!/usr/bin/env bash
# Installs graphstep as a user does, into fresh environments outside the checkout, and finds a stream race with it.
# `./dev routes` calls it, and docs/building.md describes the routes. PYTHON names another interpreter than python3.
# BORROW_TORCH names an environment whose packages the wheel route sees, in place of installing them.
# WHEELS names another folder of wheels than build/wheels.
# usage: install_routes.sh BUILD_FOLDER [wheel|prebuilt|sdist|git|uv|conda]...
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=$1
shift
python=${PYTHON:-python3} oldest=2.11.0
zoo_packages=(torchvision timm transformers==5.17.0 pytest)
routes=(wheel prebuilt sdist git uv conda) wheels=${WHEELS:-$root/build/wheels}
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
cat >test_streams.py <<'END'
import pytest, torch

@pytest.mark.parametrize("waits", [False, True])
def test_reading_on_a_side_stream(waits):
    x, graph, side = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        y = x * 2
    graph.replay()
    if waits:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y.sum()
    torch.cuda.synchronize()

if __name__ == "__main__":
    test_reading_on_a_side_stream(waits=False)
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

# Takes the exit status that a command must have. Its output goes to output.txt too.
exits_with() {
    local status=0
    "${@:2}" >output.txt 2>&1 || status=$?
    cat output.txt
    ((status == $1))
}

use() {
    PATH=$work/$1/bin:$PATH check_zoo graphstep
    "$1/bin/graphstep" check --help | grep -E '^  TARGET '
    "$1/bin/graphstep" doctor | grep -F "in $work/$1/bin/python"
    "$1/bin/python" -c "import graphstep, importlib.resources as r; assert (r.files(graphstep) / 'py.typed').is_file()"
    "$1/bin/graphstep" run -o "$1-run" -- "$1/bin/python" program.py
    exits_with 1 "$1/bin/graphstep" run -o "$1-run" -- "$1/bin/python" test_streams.py
    grep -E 'test_streams.py:12: error: stream-race' output.txt
    exits_with 1 "$1/bin/python" -m pytest --graphstep test_streams.py
    grep -F 'FAILED test_streams.py::test_reading_on_a_side_stream[False]' output.txt
    grep -F '1 failed, 1 passed' output.txt
}

uninstall() {
    "$1/bin/python" -m pip uninstall --yes graphstep "${@:2}"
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
    exits_with 2 "$1/bin/graphstep" check zoo.py:resnet50
    grep "Rebuild graphstep with: " output.txt >refusal.txt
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

# With no PyTorch and no compiler, and no library of the machine's but glibc.
open_and_draw() {
    local graphstep=(env PATH=/nowhere "$1/bin/graphstep")
    echo '[{"ph": "X", "name": "kernel", "ts": 0, "dur": 5, "pid": 1, "tid": 1}]' | gzip >trace.json.gz
    "${graphstep[@]}" info trace.json.gz
    "${graphstep[@]}" export trace.json.gz --view timeline -o timeline.pdf
    gunzip <"$root/tests/formats/3.gstep.gz" >old.gstep
    "${graphstep[@]}" info old.gstep
    LD_DEBUG=libs "$1"/lib/python3.*/site-packages/graphstep.app/bin/graphstep \
        export old.gstep --view graph -o graph.png 2>libraries.txt
    [[ -s graph.png && -s timeline.pdf ]]
    if grep 'calling init: ' libraries.txt | grep -vE "$work/|/(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util)\.so\.[0-9]+)$"; then
        fail "the wheel needs the libraries above"
    fi
}

add_torch() {
    if [[ -n ${BORROW_TORCH:-} ]]; then
        echo "$BORROW_TORCH"/lib/python3.*/site-packages >"$(echo "$1"/lib/python3.*/site-packages)/borrowed.pth"
    else
        "$1/bin/pip" install --no-compile torch "${zoo_packages[@]}"
    fi
}

build_engine() {
    "$1/bin/python" -c "import graphstep; graphstep.prepare" 2>&1 | tee output.txt
    grep -F '100%' output.txt
}

wheel_route() {
    step "make a virtual environment" "$python" -m venv wheel
    step "pip install the binary wheel" install_into wheel wheel/bin/pip install --no-index "$wheels"/graphstep-*.whl
    step "open captures and traces, and draw figures" open_and_draw wheel
    step "add PyTorch" add_torch wheel
    step "build the engine on first use" build_engine wheel
    step "find a race, on PyTorch $(torch_version wheel)" use wheel
    step "pip uninstall" uninstall wheel
}

prebuilt_route() {
    local engine=graphstep_engine_torch_${oldest//./_}_cu130
    python=$GRAPHSTEP_DEV_PREFIX/bin/python step "make a virtual environment with PyTorch $oldest" new_venv prebuilt "torch==$oldest"
    step "pip install the binary wheel and its engine" \
        install_into prebuilt prebuilt/bin/pip install --no-index --find-links "$wheels" "$engine"
    GRAPHSTEP_BUILD_ENGINE=0 step "find a race, compiling nothing" use prebuilt
    step "pip uninstall" uninstall prebuilt "$engine"
}

sdist_route() {
    step "make a virtual environment with PyTorch $oldest" new_venv sdist "torch==$oldest"
    step "pip install the source package" install_into sdist sdist/bin/pip install --no-cache-dir dist/*.tar.gz
    step "find a race, on PyTorch $(torch_version sdist)" use sdist
    step "upgrade PyTorch" sdist/bin/pip install --no-compile --upgrade torch torchvision
    step "be told to rebuild" refused_after_upgrade sdist
    step "rebuild as told" install_into sdist bash -c "$(sed -n 's/.*Rebuild graphstep with: //p' refusal.txt)"
    step "find a race, on PyTorch $(torch_version sdist)" use sdist
    step "pip uninstall" uninstall sdist
}

git_route() {
    step "make a virtual environment with the newest PyTorch" new_venv git torch
    step "pip install the git URL" install_into git git/bin/pip install "git+file://$root"
    step "find a race, on PyTorch $(torch_version git)" use git
    step "cmake --install the app, and move it" install_app
    step "check with the app, on the engine that pip installed" app_drives git 0
    step "pip uninstall" uninstall git
    step "check with the app, on an engine that it builds" app_drives git 1
}

uv_route() {
    step "make an environment with uv" tools/bin/uv venv --python "$python" uv
    step "install the newest PyTorch" tools/bin/uv pip install --no-cache --python uv torch "${zoo_packages[@]}"
    step "uv pip install the source package" install_into uv tools/bin/uv pip install --no-cache --python uv dist/*.tar.gz
    step "find a race, on PyTorch $(torch_version uv)" use uv
}

conda_route() {
    step "make a conda environment with PyTorch and Qt" "$(type -P micromamba mamba conda | head -n 1)" create --yes \
        --prefix "$work/conda" --override-channels --channel conda-forge python=3.12 pip pytorch-cpu=2.13.0 \
        "${zoo_packages[@]}" qt6-main=6.12 libgl-devel graphviz
    step "pip install the source package, without build isolation" \
        install_into conda conda/bin/python -m pip install --no-cache-dir --no-build-isolation dist/*.tar.gz
    step "find a race, on PyTorch $(torch_version conda)" use conda
    step "draw with the window's program" conda/bin/graphstep export zoo.gstep --view graph -o graph.png
    step "pip uninstall" uninstall conda
}

(($#)) || set -- "${routes[@]}"
for route; do
    declare -F "${route}_route" >/dev/null || fail "there is no route $route; there are ${routes[*]}"
done
for route; do
    echo "== $route"
    [[ ! $route =~ sdist|uv|conda ]] || step "build the source package" source_package
    "${route}_route"
    rm -rf "$route"
done
echo "$passed passed, 0 failed"
