"""Hooks into cudagraph trees, which warms up, records and replays the graphs of `torch.compile`."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import torch

from graphstep._compat import hooks
from graphstep._frames import Frame, owner_of

_TREES = "torch._inductor.cudagraph_trees"
_FILE = "/_inductor/cudagraph_trees.py"
_MANAGER = "CUDAGraphTreeManager"
Run = Callable[[list[Any]], Any]


class Mismatch(NamedTuple):
    """Why no earlier recording could be replayed. Without a tensor, an output has lived too long."""

    tensor: torch.Tensor | None = None
    name: str = ""
    is_static: bool = False


class Listener(Protocol):
    def warming_up(self) -> AbstractContextManager[None]: ...
    def recording(
        self, parent: Any, mismatch: Mismatch | None, inputs: list[Any]
    ) -> AbstractContextManager[None]:
        """`parent` is the `CUDAGraph` that has run just before, in the same step."""

    def replaying(self) -> AbstractContextManager[None]: ...
    def call_captured(self, model: Run, inputs: list[Any], names: list[str]) -> Any: ...
    def uses_in_place(self, inputs: list[torch.Tensor]) -> None: ...
    def has_run(self, device: int, graph: Any, outputs: list[torch.Tensor], is_backward: bool) -> None:
        """`graph` is None for a warm-up. The outputs are those in the pool."""

    def ends_step(self, device: int, raises: bool) -> None: ...
    def awaits_backward(self) -> None: ...


def around_functions(wrap: Callable[[Run, Run, bool], Run]) -> None:
    """`wrap` is given each function with and without its graphs, and whether it is a backward pass."""

    @hooks.wrap(_TREES, "cudagraphify_impl")
    def cudagraphify(original: hooks.Function, model: Run, *args: Any, **kwargs: Any) -> Run:
        return wrap(original(model, *args, **kwargs), model, bool(kwargs.get("is_backward")))


def on_graphs_without_trees(listener: Callable[[], None]) -> None:
    @hooks.wrap("torch._inductor.compile_fx", "cudagraphify_impl")
    def cudagraphify(original: hooks.Function, *args: Any, **kwargs: Any) -> Any:
        listener()
        return original(*args, **kwargs)


def records_sizes(sizes: tuple[int, ...]) -> bool:
    wanted = torch._inductor.config.triton.cudagraph_capture_sizes
    return wanted is None or (sizes[0] if len(sizes) == 1 else sizes or None) in wanted


def is_recording(frames: list[Frame]) -> bool:
    """A custom op that compiled code calls may capture a graph of its own."""
    callers = (frame.file for frame in reversed(frames))
    return next((file for file in callers if owner_of(file) == "user" or file.endswith(_FILE)), "").endswith(
        _FILE
    )


def is_keeping_pool_alive(frames: list[Frame]) -> bool:
    """The manager's first capture is an empty one, which only owns the pool."""
    inside = [frame.function for frame in frames if frame.file.endswith(_FILE)]
    return inside[-2:] == ["get_tree_manager", "__init__"]


def _mismatch(node: Any, inputs: list[Any]) -> Mismatch:
    for index, address in enumerate(node.static_input_data_ptrs):
        if (
            address is not None
            and isinstance(inputs[index], torch.Tensor)
            and inputs[index].untyped_storage().data_ptr()
            + inputs[index].storage_offset() * inputs[index].element_size()
            != address
        ):
            placeholders = node.wrapped_function.placeholders
            name = placeholders[index].name if index < len(placeholders) else f"input {index}"
            return Mismatch(inputs[index], name, index not in node.cudagraph_managed_idxs)
    return Mismatch()


def listen(listener: Listener) -> None:
    refused = threading.local()

    def finish(manager: Any, outputs: Any) -> Any:
        node = manager.current_node
        # With `cudagraph_trees_generation_cloning`, these are moved out of the pool in time.
        cloned = getattr(node, "user_visible_output_idxs", ())
        pairs = enumerate(zip(outputs, node.outputs_weakrefs, strict=True))
        own = [
            output for index, (output, reference) in pairs if reference is not None and index not in cloned
        ]
        listener.has_run(manager.device_index, vars(node).get("graph"), own, manager.mode.name == "BACKWARD")
        return outputs

    def tensors_at(inputs: list[Any], indexes: Any) -> list[torch.Tensor]:
        return [inputs[index] for index in indexes if isinstance(inputs[index], torch.Tensor)]

    @hooks.wrap(_TREES, f"{_MANAGER}.run_eager")
    def run_eager(original: hooks.Function, manager: Any, inputs: list[Any], function: Any) -> Any:
        with listener.warming_up():
            return finish(manager, original(manager, inputs, function))

    @hooks.wrap(_TREES, f"{_MANAGER}.record_function")
    def record_function(original: hooks.Function, manager: Any, inputs: list[Any], function: Any) -> Any:
        earlier = vars(refused).pop("node", None)
        is_again = earlier is not None and earlier.wrapped_function.id == function
        listener.uses_in_place(tensors_at(inputs, manager.ids_to_funcs[function].static_input_idxs))
        parent = manager.current_node and manager.current_node.graph
        recording = listener.recording(parent, _mismatch(earlier, inputs) if is_again else None, inputs)
        with recording:
            return finish(manager, original(manager, inputs, function))

    @hooks.wrap(_TREES, f"{_MANAGER}.execute_node")
    def execute_node(original: hooks.Function, manager: Any, node: Any, inputs: list[Any]) -> Any:
        vars(refused).clear()
        listener.uses_in_place(tensors_at(inputs, node.static_input_idxs))
        with listener.replaying():
            return finish(manager, original(manager, node, inputs))

    @hooks.wrap(_TREES, "CUDAGraphNode.check_invariants")
    def check_invariants(original: hooks.Function, node: Any, inputs: list[Any]) -> Any:
        result = original(node, inputs)
        if result[0].name != "SUCCESS":
            refused.node = node
        return result

    @hooks.wrap(_TREES, "CUDAGraphNode._record")
    def record(original: hooks.Function, node: Any, model: Run, inputs: list[Any]) -> Any:
        names = [placeholder.name for placeholder in node.wrapped_function.placeholders]
        return original(node, lambda given: listener.call_captured(model, given, names), inputs)

    @hooks.wrap(_TREES, "CUDAGraphNode._initialize_cached_tensors")
    def cache_outputs(original: hooks.Function, node: Any) -> None:
        """Each replay then returns new tensors on the same memory, so old outputs can be told apart."""
        node.cached_tensor_outputs.extend([None] * len(node.outputs_metadata))

    @hooks.wrap(_TREES, f"{_MANAGER}.dealloc_current_path_weakrefs")
    def poison_outputs(original: hooks.Function, manager: Any) -> None:
        listener.ends_step(manager.device_index, raises=True)
        original(manager)

    @hooks.wrap(_TREES, f"{_MANAGER}.clear_current_path_state_and_set_to_none")
    def end_path(original: hooks.Function, manager: Any, **options: bool) -> None:
        original(manager, **options)
        listener.ends_step(manager.device_index, raises=False)

    @hooks.wrap(_TREES, f"{_MANAGER}.check_warn_on_unable_to_start_executing")
    def cannot_start(original: hooks.Function, manager: Any, function: Any) -> None:
        if manager.in_new_torch_compile_invocation() and manager.mode.name != "BACKWARD":
            listener.awaits_backward()
        original(manager, function)
