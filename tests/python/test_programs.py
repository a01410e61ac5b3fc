"""Each program in tests/programs has one fault, and none with `--fixed`. One of the kind `clean` has none."""

import pytest
from batches import run_batch, without_labels
from commands import ROOT, Workspace, needs_cuda_build

SOURCES = {
    path.stem: path.read_text()
    for path in sorted((ROOT / "tests/programs").glob("*.py"))
    if not path.stem.startswith(("compiled", "triton"))
}
PROGRAMS_IN_BATCH = 10
SWITCH = 'fixed = "--fixed" in sys.argv'
NO_CAUSE = {"exception", "not-recorded", "not-checked", "no-capture"}


def fault_of(source, outcome):
    blamed = {number for number, text in enumerate(source.splitlines(), 1) if text.endswith("# blame")}
    causes = [finding for finding in outcome.findings if finding["rule"] not in NO_CAUSE]
    may_warn = "# a warning will do" in source
    if not any(f["line"] in blamed and (may_warn or f["severity"] == "error") for f in causes):
        return f"no cause at lines {sorted(blamed)}"
    return "one cause has several findings" if len({(f["rule"], f["line"]) for f in causes}) > 1 else None


@needs_cuda_build
@pytest.mark.parametrize("first", range(0, len(SOURCES), PROGRAMS_IN_BATCH))
def test_each_fault_is_named_once_and_each_right_program_passes(tmp_path, first):
    chosen = dict(list(SOURCES.items())[first : first + PROGRAMS_IN_BATCH])
    forms = {
        f"{name}_fixed" if fixed else name: without_labels(source).replace(SWITCH, f"fixed = {fixed}")
        for name, source in chosen.items()
        for fixed in (False, True)
        if fixed or SWITCH in source
    }
    problems = []
    for name, outcome in run_batch(Workspace(tmp_path), forms).items():
        if name in chosen:
            problem = fault_of(chosen[name], outcome)
        else:
            problem = (
                "a false alarm" if outcome.findings else None if outcome.is_correct else "a wrong result"
            )
        problems += [f"{name}: {problem}\n{outcome}"] if problem else []
    assert not problems, "\n\n".join(problems)
