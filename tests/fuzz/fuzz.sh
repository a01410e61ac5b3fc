# usage: fuzz.sh BUILD [TARGET...] [--seconds N]. `./dev fuzz` calls this. It stops at the first find.
set -euo pipefail

build=$1
shift
seconds=600
targets=()
while [[ $# -gt 0 ]]; do
    case $1 in
        --seconds) seconds=${2:-}; shift; shift || true ;;
        *) targets+=("$1"); shift ;;
    esac
done
[[ $seconds =~ ^[1-9][0-9]*$ ]] || { echo "dev: --seconds takes a whole number above 0, not '$seconds'" >&2; exit 2; }
[[ ${#targets[@]} -gt 0 ]] || targets=(capture migration events protocol trace nsight snapshot dot slice breakpoint small)

# libFuzzer ends without running destructors, which would remove the targets' files.
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
# Stacks of allocations cost time. Running a find again gives them.
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=malloc_context_size=0

mkdir -p "$build/finds"
for target in "${targets[@]}"; do
    # The corpus stays, so a later run goes on from this one.
    corpus=$build/corpus/$target log=$build/$target.log
    mkdir -p "$corpus"
    if ! "$build/bin/fuzzer" --target="$target" --seeds="$corpus" --cpu-seconds="$seconds" -timeout=60 \
        -print_funcs=0 -print_final_stats=1 -artifact_prefix="$build/finds/$target-" "$corpus" 2>"$log"; then
        tail -n 100 "$log" | grep -v '^#[0-9]' >&2
        exit 1
    fi
    executions=$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")
    edges=$(grep -o ' cov: [0-9]*' "$log" | tail -n 1)
    echo "$target: $executions executions, ${edges##* } edges, no find in $seconds s"
done
