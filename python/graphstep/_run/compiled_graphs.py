"""The CUDA graphs that `torch.compile` records: their captures, outputs and re-recordings."""

import contextlib
import threading
from typing import Any

import torch

from graphstep import _native
from graphstep._compat import compiler, cudagraph_trees
from graphstep._compiled import watch
from graphstep._errors import Raised
from graphstep._run import compiled, log, stacks
from graphstep._run.capture_recording import CaptureRecording, RunningProgram
from graphstep._run.capture_tracer import FOLLOW_PYTHON, CaptureTracer
from graphstep._run.compiled import Decision, Phase
from graphstep._run.custom_op_inputs import CustomOpInputs
from graphstep._run.replays import WatchedGraph, watched_graph
from graphstep._run.steering_values import SteeringValues
from graphstep._run.variables import users_frames, variables_of
from graphstep._slots import Slot, walk
from graphstep._state import tensor_slots

NO_GRAPH = -1


class _Thread(threading.local):
    parent = NO_GRAPH
    sizes: tuple[int, ...] = ()
    is_backward = False
    # By input of the graph that is being recorded, the program's name for the tensor that was copied there.
    input_names: tuple[str, ...] = ()
    capture: "CompiledCapture | None" = None


_thread = _Thread()
# By region, the most sizes that any of its partitions has run with.
_most_sizes: dict[str, int] = {}


def _id_of(owner: Any) -> int:
    graph = watched_graph(owner) if owner is not None else None
    return graph.id if graph else NO_GRAPH


def _sizes_text(sizes: tuple[int, ...]) -> str:
    return f"size{'s' * (len(sizes) > 1)} {', '.join(map(str, sizes))}"


def _programs_variables() -> list[Slot]:
    return [slot for slot in variables_of(users_frames()) if not compiler.is_own_variable(slot.name)]


class CompiledCapture:
    """A capture by cudagraph trees. PyTorch guards the graph's inputs, but not what its custom ops read."""

    def __init__(self, graph: WatchedGraph) -> None:
        self.graph, graph.is_compiled = graph, True
        region = compiled.current_region()
        function = (
            compiled.names[region.function] if region.function != compiled.NO_FUNCTION else "compiled code"
        )
        name = f"the {'backward ' * _thread.is_backward}graph of {function}"
        name += f" after line {region.start.line}" if region.start and region.follows_break else ""
        name += f", for {_sizes_text(_thread.sizes)}" if _thread.sizes else ""
        log.current().compiled_recording(graph.id, region.function, _thread.parent, name)
        self._program = RunningProgram()
        self.recording = CaptureRecording(self._program, "compile", name)
        self._tracer = CaptureTracer(graph.id)
        self._tensors: list[Slot] = []
        _thread.capture = self

    def call(self, model: cudagraph_trees.Run, inputs: list[Any], names: list[str]) -> Any:
        for n, value in enumerate(inputs):
            known = [*_thread.input_names[n : n + 1], *names[n : n + 1], f"input{n}"]
            self._tensors.append(Slot(next(filter(None, known)), value))
        with log.best_effort(FOLLOW_PYTHON):
            self._tracer.start_in_compiled_code()
        try:
            outputs = model(inputs)
        finally:
            self._tracer.stop()
        self._tensors.append(Slot("result", outputs))
        return outputs

    def stop(self) -> None:
        _thread.capture = None
        self.recording.stop()

    def finish(self, owner: object, error: BaseException | None) -> dict[str, Any] | None:
        """It lets go of every tensor, since cudagraph trees reuses the memory of dead ones."""
        tensors, self._tensors = self._tensors, []
        variables = _programs_variables()
        # The graph's copy of an input comes first, so that it gets the name of the program's tensor.
        known = {id(slot.value) for slot in walk(variables)}
        copies = [
            slot for slot in tensors if slot.name in _thread.input_names and id(slot.value) not in known
        ]
        held = tensor_slots(self._program.look_at([*copies, *variables, *tensors]))
        raised = Raised.of(error) if isinstance(error, Exception) else None
        file, memory, refusal = self.recording.save(held, error, raised)
        self.graph.has_ended = True
        made = [used.tensor for used in memory if not used.is_input]
        log.current().keep_pool_outputs(self.graph.id, made)
        # Cudagraph trees sees to it that the inputs are in place, so they are only named.
        memory = [
            _native.UsedMemory(used.tensor, used.name, is_input=False) if used.is_input else used
            for used in memory
        ]
        if error is None and not refusal:
            with log.best_effort(FOLLOW_PYTHON):
                self._watch_custom_ops()
        self._tracer.release()
        self.recording.log_end(self.graph.id, file, raised, bool(refusal), memory)
        return refusal

    def _watch_custom_ops(self) -> None:
        if self._tracer.gap:
            log.note_unchecked(FOLLOW_PYTHON, self._tracer.gap)
        elif self._tracer.reads.all:
            self.graph.custom_op_inputs = CustomOpInputs(self.graph.id, self._tracer.reads)
            steering = SteeringValues(self.graph.id, self._tracer, stacks.current_frames(), range(0), False)
            self.graph.values = steering.values


def _names_of(values: list[Any]) -> tuple[str, ...]:
    """The program's name for each tensor, or an empty one."""
    names = {id(slot.value): slot.name for slot in reversed(tensor_slots(walk(_programs_variables())))}
    return tuple(names.get(id(value), "") for value in values)


def _mismatch_text(mismatch: cudagraph_trees.Mismatch) -> str:
    if mismatch.tensor is None:
        return "an earlier output is still alive, which was not when the graph was recorded"
    name = _names_of([mismatch.tensor])[0] or mismatch.name
    role = "a static input" if mismatch.is_static else "the output of an earlier graph"
    return f"{name}, {role}, has another address"


class _Listener:
    def warming_up(self) -> contextlib.AbstractContextManager[None]:
        return compiled.working(Phase.WARM_UP)

    def recording(
        self, parent: Any, mismatch: cudagraph_trees.Mismatch | None, inputs: list[Any]
    ) -> contextlib.AbstractContextManager[None]:
        _thread.parent, _thread.input_names = _id_of(parent), ()
        with log.optional("name the inputs of a compiled graph"):
            _thread.input_names = _names_of(inputs)
        if mismatch:
            with log.best_effort("say why a graph is recorded again"):
                compiled.decide(Decision.RERECORDING, _mismatch_text(mismatch))
        return compiled.working(Phase.COPYING_INPUTS)

    def replaying(self) -> contextlib.AbstractContextManager[None]:
        return compiled.working(Phase.COPYING_INPUTS)

    def call_captured(self, model: cudagraph_trees.Run, inputs: list[Any], names: list[str]) -> Any:
        return _thread.capture.call(model, inputs, names) if _thread.capture else model(inputs)

    def uses_in_place(self, inputs: list[torch.Tensor]) -> None:
        log.current().use_compiled_outputs(inputs, _thread.is_backward, True)

    def has_run(self, device: int, graph: Any, outputs: list[torch.Tensor], is_backward: bool) -> None:
        log.current().overwrite_compiled_outputs(device)
        log.current().compiled_outputs(outputs, _id_of(graph), is_backward, compiled.call_stack())

    def ends_step(self, device: int, raises: bool) -> None:
        log.current().end_compiled_step(device, compiled.call_stack(), raises)

    def awaits_backward(self) -> None:
        compiled.decide(
            Decision.PENDING_BACKWARD,
            "an earlier call's outputs are alive and await a backward pass, so no new step begins",
        )


def _wrap(graphed: cudagraph_trees.Run, is_backward: bool) -> cudagraph_trees.Run:
    region, known = compiled.current_region(), set[tuple[int, ...]]()
    title = region.title

    def run(inputs: list[Any]) -> Any:
        _thread.sizes = sizes = tuple(value for value in inputs if isinstance(value, int))
        _thread.is_backward = is_backward
        with compiled.running(region, is_backward):
            if not cudagraph_trees.records_sizes(sizes):
                compiled.decide(Decision.UNLISTED_SIZE, "its sizes are not in cudagraph_capture_sizes")
            elif sizes not in known and not is_backward:
                known.add(sizes)
                if len(known) > 1 and len(known) > _most_sizes.get(title, 1):
                    _most_sizes[title] = len(known)
                    compiled.decide(
                        Decision.NEW_SHAPE, "each new size is warmed up and recorded anew", title=title
                    )
            return graphed(inputs)

    return run


def install() -> None:
    watch.graphed_function_wrappers.append(_wrap)
    cudagraph_trees.listen(_Listener())
    cudagraph_trees.on_graphs_without_trees(
        lambda: log.note_unchecked("follow this function's outputs", "triton.cudagraph_trees is switched off")
    )
