"""`open`: a saved capture's ops, tensors and searches."""

import functools
import json
import os
import re
import struct
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from graphstep._api import command
from graphstep._api.engine_client import EngineClient
from graphstep._api.html import report_html
from graphstep._finding import Finding, Verdict

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Op:
    """One op of a capture. `file` and `line` are the user's; a backward op has those of its forward op."""

    id: int
    name: str
    module: str
    file: str | None
    line: int | None
    _operands: dict[str, Any] = field(repr=False, compare=False)
    _capture: "Capture" = field(repr=False)
    # For an op that a search has found: what it found, and the replays that it went through to get there.
    message: str = field(default="", repr=False, compare=False)
    _scenario: tuple[dict[str, Any], int] | None = field(default=None, repr=False, compare=False)

    def inputs(self) -> "list[torch.Tensor]":
        """Copies on the CPU of its tensor arguments, in order, as they were before it ran."""
        return [self._capture._tensor(entry, self.id, self._scenario) for entry in self._operands["inputs"]]

    def outputs(self) -> "list[torch.Tensor]":
        """Copies on the CPU of its results, and of the arguments that it writes, as they were after it."""
        return [
            self._capture._tensor(entry, self.id + 1, self._scenario) for entry in self._operands["outputs"]
        ]


@dataclass(frozen=True)
class Comparison:
    """What `graphstep diff` finds. `differences` and `values` are as in its JSON."""

    different: bool
    differences: list[dict[str, Any]]
    values: dict[str, Any]


class Capture:
    """What `graphstep.open` gives. Values come from replaying it, which begins on first use."""

    def __init__(self, name: str, imports: Sequence[str], run_kernels: bool) -> None:
        self._name, self._imports, self._run_kernels = os.path.abspath(name), list(imports), run_kernels
        parts = None if os.path.exists(name) else re.fullmatch(r"(.*)@([\w-]+)", self._name, re.S)
        file, run = parts.groups() if parts else (self._name, "")
        self._info = json.loads(
            command.output_of("info", self._name if run.startswith("replay-") else file, "--json")
        )
        if self._info.get("kind") != "capture":
            raise command.ReplayError(f"{name} is not a capture; graphstep info describes it")
        self.path: Path = Path(file)
        self.verdict: Verdict = self._info["verdict"]
        self.findings: list[Finding] = [Finding.from_json(finding) for finding in self._info["findings"]]
        self.kept_replays: list[int] = [kept["replay"] for kept in self._info["kept_replays"]]
        self._replay = int(run.removeprefix("replay-")) if run.startswith("replay-") else 0
        self._inputs = (
            {"kept_replays": [self._replay]} if self._replay else {"run": self._run_named(run)} if run else {}
        )
        self._engine: EngineClient | None = None

    def _run_named(self, run: str) -> int:
        names = [entry["name"].replace(" ", "-") for entry in self._info["runs"]]
        if run not in names:
            raise command.ReplayError(f"{self.path} has no run {run}; it has {', '.join(names)}")
        return names.index(run)

    @functools.cached_property
    def ops(self) -> list[Op]:
        """In the order in which they ran. An op's `id` is its index."""
        rows = map(json.loads, command.output_of("info", self.path, "--ops").split("\n")[:-1])
        return [
            Op(row["id"], row["name"], row["module"], row["file"], row["line"], row, self) for row in rows
        ]

    def replay(self, number: int) -> "Capture":
        """One of `kept_replays`, with the inputs and the state that the program gave it."""
        return Capture(f"{self.path}@replay-{number}", self._imports, self._run_kernels)

    def first_nan(self) -> Op | None:
        """The first op that gives a NaN on these inputs. Its `message` says how."""
        found = self._search("first_nan", {})
        if found is None and self.kept_replays and not self._replay:
            warnings.warn(
                f"only the capture's inputs were searched; for the program's, use replay(n) "
                f"with n in {self.kept_replays}",
                stacklevel=2,
            )
        return found

    def first_mismatch(self, reference: "Capture | None" = None, tolerance: float | None = None) -> Op | None:
        """The first op whose result differs from the reference's by more than rounding, or by `tolerance`.

        The reference is another capture, on this one's inputs, or another kept replay of the same graph.
        By default it is the model's own calls, or for a compiled model PyTorch's eager ops.
        """
        scenario: dict[str, Any]
        if reference is not None and reference._replay:
            if reference.path != self.path:
                raise ValueError("a kept replay can be the reference only for its own graph; use compare()")
            scenario = {"reference": "replay", "reference_replay": reference._replay}
        elif reference is not None:
            scenario = {"reference": "file", "reference_file": str(reference.path)}
        elif self._info["has_kernels"] and self.verdict != "not-replayable":
            scenario = {"reference": "eager"}
        elif retraces := sum(run["kind"] == "retrace" for run in self._info["runs"]):
            in_turn = {} if self._inputs else {"inputs": {"in_turn": True}, "replays": retraces + 1}
            scenario = {"reference": "model", **in_turn}
        else:
            raise ValueError("this capture has no calls of the model to compare with, so give a reference")
        return self._search("first_mismatch", scenario, tolerance=tolerance)

    def compare(
        self, other: "Capture", *, rtol: float | None = None, atol: float | None = None
    ) -> Comparison:
        """Compares the ops and the values of the two, as `graphstep diff` does."""
        limits = [
            f"--{name}={value}" for name, value in (("rtol", rtol), ("atol", atol)) if value is not None
        ]
        result = json.loads(
            command.output_of("diff", self._name, other._name, "--json", *limits, *self._options())
        )
        return Comparison(result["different"], result["differences"], result["values"])

    def show(self) -> None:
        """Opens it in graphstep's window, and returns at once."""
        command.show(self._name if self._replay else str(self.path), self._options())

    def close(self) -> None:
        """Ends the process that replays it. Asking for a value starts another."""
        if self._engine:
            self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<graphstep.Capture {self._name}: {self.verdict}, {self._info['ops']:,} ops>"

    def _repr_html_(self) -> str:
        return report_html(self.verdict, f"{self._info['target']}, {self._info['ops']:,} ops.", self.findings)

    def _options(self) -> list[str]:
        return [f"--import={name}" for name in self._imports] + ["--run-kernels"] * self._run_kernels

    def _ask(self, kind: str, scenario: dict[str, Any], **parameters: Any) -> Any:
        if self._engine is None or not self._engine.close.alive:
            engine = EngineClient()
            engine.ask("open", file=str(self.path), imports=self._imports, kept_replay=self._replay)
            self._engine = engine
        whole = {"inputs": self._inputs, "runs_kernels": self._run_kernels} | scenario
        return self._engine.ask(kind, scenario=whole, **parameters)

    def _search(self, kind: str, scenario: dict[str, Any], **parameters: Any) -> Op | None:
        stop = self._ask(kind, scenario, **parameters)
        if stop["op"] >= 0:
            return replace(
                self.ops[int(stop["op"])],
                message=stop["message"],
                _scenario=(scenario, stop["cursor"]["replay"]),
            )
        if stop["untested"]:
            warnings.warn(f"{stop['untested']} of the ops could not be tested", stacklevel=3)
        return None

    def _tensor(
        self, operand: dict[str, Any], position: int, found_in: tuple[dict[str, Any], int] | None
    ) -> "torch.Tensor":
        scenario, replay = found_in or ({}, 0)
        query = {"replay": replay, "position": position, "tensor": operand["tensor"]}
        with tempfile.NamedTemporaryFile(prefix="graphstep-", suffix=".safetensors") as file:
            self._ask("save", scenario, query=query, key="tensor", staged=file.name, name=file.name)
            return _tensor_in(bytearray(Path(file.name).read_bytes()), operand)


def _tensor_in(data: bytearray, operand: dict[str, Any]) -> "torch.Tensor":
    """`data` is a safetensors file of that one tensor."""
    import torch

    start = 8 + struct.unpack_from("<Q", data)[0]
    # A quantized tensor is saved as its real values.
    dtype = torch.float32 if operand["dtype"].startswith("q") else vars(torch)[operand["dtype"]]
    flat = (
        torch.frombuffer(data, dtype=dtype, offset=start)
        if start < len(data)
        else torch.empty(0, dtype=dtype)
    )
    return flat.reshape(
        operand["shape"] if dtype == torch.complex128 else json.loads(data[8:start])["tensor"]["shape"]
    )


def open(path: str | os.PathLike[str], *, imports: Sequence[str] = (), run_kernels: bool = False) -> Capture:
    """Opens a `.gstep` file, or `FILE@replay-N` or `FILE@retrace-N`. Nothing that the file names is imported.

    Args:
        path: The capture.
        imports: Modules or files that register its custom ops.
        run_kernels: Allows its compiled kernels to run. They are code, so only for a file that you trust.

    Raises:
        ReplayError: It is no capture, or it is damaged.
    """
    return Capture(os.fspath(path), [imports] if isinstance(imports, str) else imports, run_kernels)
