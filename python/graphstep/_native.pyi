from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import torch

from graphstep._errors import Raised
from graphstep._program import Program

def serve(requests: int, replies: int) -> None:
    """Speaks the engine protocol on two descriptors until the client closes its end."""

def time_recorded_calls(
    program: Program, target: str, calls: int, go_on: Callable[[], bool]
) -> list[tuple[int, int]]:
    """Records some calls each time `go_on()` is true, and returns the last's nanoseconds and op count."""

def watch_module_calls(call_impl: Callable[..., Any]) -> Any:
    """A replacement for `Module._call_impl` that tells the recorder of each call."""

def recording() -> bool:
    """Whether this thread's ops are being recorded. The functions below do nothing special otherwise."""

def call_placed(
    on_host: bool, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Calls `function`, whose new tensors count as being on the host, or on the device."""

def call_cpu_checked(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a function that reads values on the host in its CPU version only."""

def call_unrecorded(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
def is_on_host(tensor: torch.Tensor) -> bool: ...
def set_on_host(tensor: torch.Tensor, on_host: bool) -> None: ...
def note_transfer(to_host: bool, call: str, tensor: torch.Tensor | None) -> None: ...
def note_rebinding(name: str, tensor: torch.Tensor, stack: list[tuple[str, int, str]]) -> None: ...
def note_event(kind: str, detail: str, position: tuple[int, int], stack: list[tuple[str, int, str]]) -> None:
    """A `HostEvent` from an earlier `recorder_position`. The stack begins inside the call."""

def inside_custom_op() -> bool: ...
def recorder_position() -> tuple[int, int]:
    """How many ops have been recorded, and the module call that is running."""

def is_pinned(tensor: torch.Tensor) -> bool: ...
def was_drawn_on_host(tensor: torch.Tensor, first_op: int) -> bool:
    """Whether it is on the host, and an op from `first_op` on has drawn random numbers."""

class RecorderHandover:
    """Lets another thread record while the one that made this waits."""

    def run(self, work: Callable[[], Any]) -> Any: ...
    def is_in_op(self) -> bool: ...
    def take_back(self) -> None: ...

def note_unrecorded_ops(where: str) -> None: ...
def call_watching_threads(call: Callable[[], None]) -> None:
    """Tells the recorder if meanwhile another thread runs an op on the run's tensors."""

def frame_slots(frame: FrameType, first: int, count: int) -> tuple[Any, ...]:
    """Some of a running frame's variables and stack values, which must be in use. Empty ones are left out."""

def same_value(then: Any, now: Any) -> bool:
    """The very same object, or an equal number, string or tuple of such."""

class Guards:
    """See core/engine/python/guards.cpp."""

    def __init__(self, entries: Sequence[tuple[Any, tuple[Any, ...], Any, Any]], absent: object) -> None: ...
    def changed(self) -> list[int]: ...
    def expect(self, index: int, value: Any) -> None: ...

def note_capture_query() -> None: ...
def recorded_ops() -> int:
    """How many ops this thread's recorder has seen."""

class Check:
    """The `Checker` of core/engine/check/checker.h. `options` are its `CheckOptions`, as JSON."""

    def __init__(self, program: Program, options: str, file: str) -> None: ...
    def run(self) -> None: ...
    def load(self) -> None: ...
    def wants_call(self) -> bool: ...
    def make_run(self) -> None: ...
    def commit(self) -> bool: ...
    def take_last_run_as_capture(self) -> None: ...
    def add_error(self, rule: str, message: str, fix: str) -> None: ...
    def has_committed(self) -> bool: ...
    def json(self) -> str: ...
    def text(self) -> str: ...
    def save(self, file: str) -> None: ...

class SavedValues: ...

class PreparedModel:
    """See core/engine/launch/prepared_model.h."""

    def __init__(
        self,
        check: Check,
        outputs: int,
        gradients: int,
        backward_op: int,
        seeds: list[torch.Tensor],
        fold_batch_norm: bool,
        streams: int,
        copy_outputs: bool,
    ) -> None: ...
    def forward(self, inputs: Sequence[torch.Tensor]) -> tuple[list[torch.Tensor], SavedValues]: ...
    def backward(
        self, given: Sequence[torch.Tensor | None], saved: SavedValues, retained: bool
    ) -> list[torch.Tensor | None]: ...
    def state_storage(self, tensor: torch.Tensor) -> int: ...
    def move_state(self, moves: list[tuple[int, torch.Tensor]]) -> None: ...
    def input_storage(self, port: int) -> int: ...
    def output_storage(self, port: int) -> int: ...
    def backward_reads(self, storage: int) -> bool: ...
    def forward_writes(self, storage: int) -> bool: ...
    def folded_storages(self) -> list[int]: ...
    def folded_norms(self) -> int: ...
    def save_rewritten(self, file: str) -> None: ...

def install_virtual_kernels(adapter: object, why: str) -> None:
    """`adapter` is `_virtual.adapter()`, and `why` says why there is no real GPU."""

def virtual_gpu_limits(first: int) -> list[str]:
    """The messages for what the virtual GPU was asked to do and could not, as `Driver::limits` gives them."""

def record_virtual_gpu_limit(message: str) -> None:
    """Makes the call that is being recorded, if any, `not-checked`."""

def note_virtual_gpu_limit(what: str) -> str:
    """Adds to those, and returns the message. `what` completes "cannot"."""

def virtual_gpu_limit_behind(error: str) -> str | None:
    """The message for the limit that has caused an error on the virtual GPU, if one has."""

def interception_key() -> int:
    """The dispatch key that a thread includes while its ops are watched."""

def default_cuda_generator(device: int) -> torch.Generator: ...
def reset_rnn_state(generator: torch.Generator) -> bool:
    """Whether a generator of the virtual GPU's has been seeded or set since this was last asked."""

# The rest is described in core/engine/live.

def watch_this_thread() -> None: ...

class GraphRecording:
    def __init__(self, program: Program, options: str) -> None: ...
    def stop(self) -> None: ...
    def finish(
        self, raised: Raised | None, inputs: list[str], file: str
    ) -> tuple[
        list[tuple[torch.Tensor, str, int, str]],
        list[torch.Tensor],
        str | None,
        str,
        str,
    ]:
        """Returns a `RecordedGraph`, with stacks and findings as JSON."""

class OutputWatch:
    def __init__(
        self,
        outputs: list[torch.Tensor],
        current_place: Callable[[], int],
        on_stale_read: Callable[[int], None],
    ) -> None: ...
    def note_replay(self) -> None: ...

def note_view(view: torch.Tensor, taken_at: int) -> None: ...
def is_taken_view(tensor: torch.Tensor) -> bool: ...
def forget_view(view: torch.Tensor) -> None: ...
def note_read(tensor: torch.Tensor) -> None: ...

class RankJournal:
    """Appends each collective to a rank's log, and the signal that ends the process."""

    def __init__(self, file: str) -> None: ...
    def calls(self) -> int: ...

def watch_collectives(imitating: bool, journal: RankJournal | None) -> None:
    """Lets collectives be recorded. When `imitating`, none reaches its back end, and results are made up."""

def collective_is_pending() -> bool | None:
    """Whether the latest one in the journal is still under way, or None if its back end does not say."""

def forget_latest_collective() -> None: ...
def torchrun_variables(rank: int, world_size: int) -> dict[str, str]: ...
def fingerprint(tensors: Sequence[torch.Tensor]) -> int: ...
def intercept_this_thread(on: bool) -> bool:
    """Whether a recorder could see this thread's ops. Returns what it was before."""

class StepRecording:
    """See core/engine/live/step_recording.h."""

    def __init__(self, program: Program, options: str) -> None: ...
    def stop(self) -> None: ...
    def finish(self, raised: Raised | None, file: str) -> None: ...
    def save_if_waiting(self, file: str) -> bool: ...
