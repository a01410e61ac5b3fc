"""Logs when a tensor that a custom op has read, without being given it, is replaced by another."""

from graphstep._frames import Frame
from graphstep._run import log
from graphstep._run.assignments import stack_of_assignment
from graphstep._run.capture_reads import CaptureReads, HeldTensors, without_tensors
from graphstep._run.rereading import getter_of


class CustomOpInputs:
    """It keeps no tensor alive."""

    def __init__(self, graph: int, reads: CaptureReads) -> None:
        self._graph = graph
        self._watched = [(read.name, getter_of(read, reads), read.value[0]) for read in reads.in_custom_ops]

    def __bool__(self) -> bool:
        return bool(self._watched)

    def log_changes(self, replay: list[Frame]) -> None:
        for entry in list(self._watched):
            name, getter, captured = entry
            now = without_tensors(getter.read())
            if type(now) is HeldTensors and len(now) == 1 and now[0].address != captured.address:
                self._watched.remove(entry)
                log.current().variable_rebound(
                    self._graph,
                    name,
                    captured.allocation,
                    now[0].allocation,
                    now[0].form == captured.form,
                    False,
                    stack_of_assignment(name, replay, after=False),
                )
