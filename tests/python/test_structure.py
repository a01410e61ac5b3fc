"""What docs/architecture.md promises of the sources."""

import ast
import collections
import graphlib
import re

import pytest
from commands import ROOT


def folder_of(path):
    """The engine's folders count singly, and those inside any other as that one."""
    parts = path.split("/")[:-1]
    return "/".join(parts[: 3 if parts[:2] == ["core", "engine"] else 2])


def folder_includes():
    includes = collections.defaultdict(set)
    for file in (file for top in ("app", "core", "views") for file in (ROOT / top).rglob("*.[hc]*")):
        own = folder_of(str(file.relative_to(ROOT)))
        includes[own] |= set(map(folder_of, re.findall(r'#include "(\w+/.*)"', file.read_text()))) - {own}
    return includes


def test_no_folders_include_each_other():
    includes = folder_includes()
    assert "core/log" in includes["core/engine/session"]
    graphlib.TopologicalSorter(includes).prepare()


def test_a_folder_includes_only_those_before_it_in_the_manual():
    rows = re.findall(r"^\| (`(?:core|views|app).*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    listed = [(folder, row) for row, text in enumerate(rows) for folder in re.findall(r"`(.*?)`", text)]

    def row_of(folder):
        return next(row for name, row in listed if f"{folder}/".startswith(f"{name}/"))

    pairs = [(folder, other) for folder, others in folder_includes().items() for other in others]
    assert [pair for pair in pairs if row_of(pair[0]) < row_of(pair[1])] == []


def private_torch_names(source):
    nodes = (ast.Attribute, ast.Import, ast.ImportFrom)
    texts = [ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, nodes)]
    return [text for text in texts if re.match(r"(from |import )?torch\b[\w. ,]*\b_[^_]", text)]


@pytest.mark.parametrize("source", ["torch._C", "torch.cuda._lazy_call", "from torch.utils import _pytree"])
def test_a_private_name_is_recognised(source):
    assert private_torch_names(source)


def test_private_names_of_pytorch_are_only_in_compat():
    package = ROOT / "python/graphstep"
    files = [file for file in package.rglob("*.py") if file.parent.name not in ("_compat", "_virtual_gpu")]
    assert {file.name: names for file in files if (names := private_torch_names(file.read_text()))} == {}
