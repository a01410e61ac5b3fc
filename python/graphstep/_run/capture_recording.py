"""Recording the ops of a CUDA graph capture, the program's own or `torch.compile`'s, and saving them."""

import json
import os
import sys
from typing import Any

import torch

from graphstep import _native, _virtual_gpu
from graphstep._errors import FAILED_CAPTURE, Raised
from graphstep._program import Program
from graphstep._run import log, messages
from graphstep._slots import Slot, walk
from graphstep._state import named_state


class RunningProgram(Program):
    """It makes its own calls, so there is nothing to load or to prepare."""

    def __init__(self) -> None:
        super().__init__()
        self.on_gpu, self.gpu_index = True, torch.cuda.current_device()

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        pass

    def look_at(self, variables: list[Slot]) -> list[Slot]:
        self._roots, self._slots = variables, walk(variables)
        return self._slots

    def prepare(self, run: int, is_capture: bool) -> list[Any]:
        return []


def _is_loose(slot: Slot) -> bool:
    """Whether the tensor belongs to no module or optimizer, and so counts as an input."""
    owners = (torch.nn.Module, torch.optim.Optimizer)
    return not isinstance(slot.value, torch.nn.Parameter) and not any(
        issubclass(type(step.value), owners) for step in slot.lineage()
    )


class CaptureRecording:
    """It records from when it is made."""

    def __init__(self, program: RunningProgram, made_by: str, target: str) -> None:
        self._program = program
        self._handled_before = sys.exc_info()[1]
        self._earlier_limits = len(_native.virtual_gpu_limits(0))
        options = {
            "made_by": made_by,
            "target": target,
            "folder": os.getcwd(),
            "device": "cuda",
            "warm_ups": 0,
            "retraces": 0,
            "timing": False,
            "save_tensors": messages.settings()["save_tensors"],
        }
        self._ops = _native.GraphRecording(program, json.dumps(options))

    def error_in_block(self) -> BaseException | None:
        """What a `with` block is being left for."""
        error = sys.exc_info()[1]
        return None if error is self._handled_before else error

    def stop(self) -> None:
        _virtual_gpu.record_limits(self._earlier_limits)
        self._ops.stop()

    def save(
        self, held: list[Slot], error: BaseException | None, raised: Raised | None
    ) -> tuple[str, list[_native.UsedMemory], dict[str, Any] | None]:
        """`held` are the program's tensors, and `raised` describes `error`.

        Returns the file's id, the memory that the graph uses, and the finding for which CUDA would refuse it.
        """
        is_loose = {id(slot.value): _is_loose(slot) for slot in reversed(held)}
        loose = [entry.name for entry in named_state(held) if is_loose.get(id(entry.tensor))]
        file = messages.CaptureFile("graph")
        try:
            memory, refusal, found, problem = self._ops.finish(raised, loose, file.path)
        finally:
            self._program.look_at([])
        file.announce(findings=json.loads(found), problem=problem)
        if error is not None:
            log.mark_reported(error)
            vars(error)[FAILED_CAPTURE] = file.id
        return file.id, memory, json.loads(refusal) if refusal else None

    def log_end(
        self, graph: int, file: str, raised: Raised | None, is_refused: bool, memory: list[_native.UsedMemory]
    ) -> None:
        """From here on, the graph's replays are kept."""
        log.current().end_capture(graph, file, raised.message if raised else "", is_refused, memory)
        log.current().keep_replays_of(graph, file, self._ops)
