"""Accepted findings, the settings in pyproject.toml, and SARIF."""

import json
import sys

import pytest

MODEL = """
    def scale(x):
        return x / x.max().item()
    def make():
        return scale, (torch.rand(3),)
"""
RACE = """
    x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    graph.replay()
    with torch.cuda.stream(torch.cuda.Stream()):
        y.sum()
"""


def test_a_comment_changes_the_status_and_not_the_verdict(here):
    here.write(MODEL.replace("item()", "item()  # graphstep: ignore[host-sync, dead-input, hostsync]"))
    done = here.run("check", "model.py", "--json", status=0)
    result = json.loads(done.stdout)
    assert (result["verdict"], result["findings"][0]["accepted"]) == ("not-replayable", "comment")
    assert "1 finding is accepted" in done.stderr
    assert "model.py:6: ignore[dead-input] is stale" in done.stderr
    assert "ignore[hostsync] is stale: there is no such rule" in done.stderr
    assert "host-sync" not in here.run("check", "model.py", status=0).stdout
    assert "accepted by a comment" in here.run("check", "model.py", "--show-accepted", status=0).stdout


def test_a_baseline_survives_edits_and_accepts_nothing_new(here):
    here.write(MODEL)
    options = ("--baseline", "known.json")
    here.run("check", "model.py", *options, "--update-baseline", status=0)
    here.run_program(RACE, *options, "--update-baseline", status=0)
    here.write("\n\n" + MODEL.replace("x / x.max()", "x/x.max( )"))
    assert "stale" not in here.run("check", "model.py", *options, status=0).stderr
    here.run_program("\n    import os" + RACE, *options, status=0)
    here.write(MODEL.replace("        return x /", "        x = x * x.min().item()\n        return x /"))
    assert "x.min()" in here.run("check", "model.py", *options, status=1).stdout
    here.write(MODEL.replace(".item()", ""))
    assert (
        "the entry for host-sync in scale of model.py is stale"
        in here.run("check", "model.py", *options).stderr
    )
    here.run("check", "model.py", *options, "--update-baseline", status=0)
    assert [entry["rule"] for entry in json.loads((here / "known.json").read_text())["findings"]] == [
        "stream-race"
    ]


def test_a_failed_program_still_fails_and_updates_nothing(here):
    here.run_program(RACE + "    raise KeyError", "--baseline=known.json", "--update-baseline", status=3)
    assert not (here / "known.json").exists()


@pytest.mark.parametrize("option", ["--sarif", "--baseline"])
def test_no_other_file_is_replaced(here, option):
    text = here.write(MODEL).read_text()
    assert (
        "model.py"
        in here.run(
            "check", "model.py", option, "model.py", *["--update-baseline"] * (option != "--sarif"), status=2
        ).stderr
    )
    assert (here / "model.py").read_text() == text


def test_settings_are_found_above_and_the_command_line_comes_first(here):
    (here / "src").mkdir()
    settings = '\ufeff[tool.graphstep]\r\nignore = ["host-sync"]\r\nretraces = 1\r\nsarif = "out.sarif"\r\n'
    (here / "pyproject.toml").write_text(settings)
    inner = type(here)(here / "src")
    inner.write(MODEL)
    for options, runs in (((), 4), (("--retraces", "2", "--ignore", "dead-input"), 5)):
        assert (
            len(json.loads(inner.run("check", "model.py", "--json", *options, status=0).stdout)["runs"])
            == runs
        )
    assert (here / "out.sarif").exists()


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ("baselin = 'x'", "unknown key baselin; did you mean baseline?"),
        ("ignore = ['hostsync']", "there is no rule hostsync"),
        ("ignore = 'host-sync'", "must be a list of strings"),
        ("retraces = -1", "retraces in [tool.graphstep]"),
        ("retraces = ", "line 2"),
    ],
)
def test_a_bad_setting_is_refused(here, setting, problem):
    (here / "pyproject.toml").write_text(f"[tool.graphstep]\n{setting}\n")
    error = here.run("run", "--", sys.executable, "-c", "", status=2).stderr
    assert "pyproject.toml" in error
    assert problem in error


def assert_fits_schema(value, kind):
    """sarif_om is generated from the SARIF 2.1.0 schema, and has its allowed and required properties."""
    import attr
    import sarif_om

    inner = {
        "runs": "Run", "tool": "Tool", "driver": "ToolComponent", "rules": "ReportingDescriptor",
        "shortDescription": "MultiformatMessageString", "defaultConfiguration": "ReportingConfiguration",
        "invocations": "Invocation", "toolConfigurationNotifications": "Notification", "results": "Result",
        "message": "Message", "locations": "Location", "relatedLocations": "Location", "region": "Region",
        "physicalLocation": "PhysicalLocation", "artifactLocation": "ArtifactLocation",
        "suppressions": "Suppression",
    }  # fmt: skip
    fields = {field.metadata["schema_property_name"]: field for field in attr.fields(getattr(sarif_om, kind))}
    assert (
        {name for name, field in fields.items() if field.default is attr.NOTHING}
        <= value.keys()
        <= fields.keys()
    )
    assert value.get("level", "note") in ("note", "warning", "error")
    for name in value.keys() & inner.keys():
        for item in value[name] if isinstance(value[name], list) else [value[name]]:
            assert_fits_schema(item, inner[name])


def test_sarif_fits_its_schema_and_keeps_text_as_text(here):
    pytest.importorskip("sarif_om")
    source = RACE.replace("y.sum()", "y.sum()  # graphstep: ignore[stream-race, dead-input]")
    here.write(source + "    raise KeyError('{0} [a](b)')", "my train.py")
    here.run("run", "--sarif", "out.sarif", "--", sys.executable, "my train.py", status=3)
    log = json.loads((here / "out.sarif").read_text())
    assert_fits_schema(log, "SarifLog")
    results = {result["ruleId"]: result for result in log["runs"][0]["results"]}
    race = results["stream-race"]
    place = race["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("my%20train.py", 10)
    assert (race["suppressions"][0]["kind"], bool(race["relatedLocations"])) == ("inSource", True)
    assert "{{0}} [a] (b)" in results["exception"]["message"]["text"]
