"""On a CPU, the places in compiled code where a GPU run would use the host. No kernel shows them."""

import linecache
import re
from collections.abc import Callable

import torch

from graphstep import _native, _patches, _placement
from graphstep._compat import inductor
from graphstep._frames import Frame

_UNKNOWN = (
    "Compiled code makes a tensor on the host here. Whether Inductor would move it to the GPU cannot be seen "
    "on a CPU. Give it device=, or check with --device cuda."
)


def _names_the_host(node: torch.fx.Node, frames: list[Frame]) -> bool:
    """As for eager code, a device from a setting is the GPU."""
    is_cpu = any(str(value) == "cpu" for value in (*node.args[1:], node.kwargs.get("device")))
    return is_cpu and any(
        re.search("""['"]cpu['"]""", linecache.getline(file, line)) for file, line, _ in frames[-1:]
    )


def _event(node: torch.fx.Node, frames: list[Frame]) -> tuple[str, str] | None:
    if node.op == "call_method" and (
        node.target == "cpu" or (node.target == "to" and _names_the_host(node, frames))
    ):
        return "read", f"{node.target}()"
    name = getattr(node.target, "__name__", "")
    if name == "to_numpy_helper" or getattr(node.target, "__qualname__", "").startswith("numpy_"):
        return "read", "numpy()"
    value = node.meta.get("example_value")
    is_factory = name in (*_placement.FACTORIES, "tensor") and node.target is getattr(torch, name)
    is_placed = node.kwargs.get("device") is not None and not _names_the_host(node, frames)
    takes_tensor = any(
        isinstance(source.meta.get("example_value"), torch.Tensor) for source in node.all_input_nodes
    )
    if (
        is_factory
        and not is_placed
        and not takes_tensor
        and isinstance(value, torch.Tensor)
        and value.dim() > 0
    ):
        return "unseen-launch", _UNKNOWN
    return None


def before_each_call(graph: torch.fx.Graph) -> Callable[[], None] | None:
    """`graph` is Dynamo's. The function tells the recorder of those places, if there are any."""
    stacks = (
        (node, inductor.frames_in(node.stack_trace)) for node in graph.nodes if _patches.predicts_placement()
    )
    events = [(*event, frames) for node, frames in stacks if (event := _event(node, frames))]

    def note() -> None:
        for kind, detail, frames in events if _patches.predicts_placement() else ():
            _native.note_event(kind, detail, _native.recorder_position(), list(frames))

    return note if events else None
