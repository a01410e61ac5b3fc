"""The user's model as the engine drives it. core/engine/session/program.h gives each method's contract."""

import contextlib
import inspect
import os
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from graphstep import _native, _rebinding, _virtual_gpu
from graphstep._compiled import watch
from graphstep._default_device import cuda_by_default
from graphstep._errors import InputError, Raised
from graphstep._guards.reads import Read
from graphstep._guards.steering import report_steering
from graphstep._guards.tracer import Tracer
from graphstep._inputs import Variation, run_inputs
from graphstep._patches import Patches
from graphstep._shapes import example_arguments
from graphstep._slots import Slot, reachable, roots_of, walk
from graphstep._state import NamedTensor, Snapshot, host_generators, named_state, tensor_slots
from graphstep._target import Target, as_args, as_target, describe_error, find_function
from graphstep._trees import leaves

before_recording: list[Callable[["Program"], object]] = []


def _require_parameters(function: Callable[..., Any], name: str, args: tuple[Any, ...], what: str) -> None:
    try:
        inspect.signature(function).bind(*args)
    except TypeError as error:
        raise InputError(f"{name} must take {what}: {error}") from None
    except ValueError:
        pass


class Program:
    def __init__(self) -> None:
        self.patches = Patches()
        self._exits = contextlib.ExitStack()
        self._snapshot: Snapshot | None = None
        self._input_source: tuple[str, Callable[..., Any]] | None = None
        self._roots: list[Slot] = []
        self._slots: list[Slot] = []
        self._inputs: list[NamedTensor] = []
        self._result: Any = None
        self._before_capture: _rebinding.Bindings | None = None
        self._traced: list[Slot] = []
        self._train = False
        self._variation = Variation.ALL_VALUES
        # What the call reads and leaves as it is, once a retrace has been traced.
        self.reads: list[Read] | None = None
        self.asks_for_strides = False
        self._tracer: Tracer | None = None
        self._is_captured = self._traces_reads = self._met_debugger = False
        self.on_gpu = False
        self.gpu_index = 0
        self.shapes: list[str] = []
        for make_way in before_recording:
            make_way(self)

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> Raised | None:
        self.on_gpu = device == "cuda" or (device == "auto" and not _virtual_gpu.is_active())
        if device == "cpu":
            self._exits.enter_context(_virtual_gpu.refusing_to_start())
        try:
            os.chdir(folder or ".")
        except OSError as error:
            raise InputError(f"cannot enter the folder {folder}: {error.strerror}") from None
        sys.argv = [target.rpartition(":")[0]]
        found = find_function(target, may_be_model=True)
        is_built = isinstance(found, torch.nn.Module)
        if not is_built:
            _require_parameters(found, target, (), "no arguments")
        if inputs:
            self._input_source = (inputs, find_function(inputs))
            _require_parameters(self._input_source[1], inputs, (0,), "the run's number")
        try:
            with self._default_device():
                returned = found if is_built else found()
        except ImportError as error:
            raise InputError(f"{target} failed: {describe_error(error)}") from None
        except BaseException as error:
            return Raised.of(error)
        if self.shapes:
            returned = self._with_shapes(returned, target, train)
        self._adopt(as_target(returned, target), train, device)
        return None

    def _with_shapes(self, model: Any, target: str, train: bool) -> Any:
        if not callable(model):
            raise InputError(f"--shape is for a target that is only a model, which {target} is not")
        if isinstance(model, torch.nn.Module):
            self.on_gpu |= any(weight.is_cuda for weight in model.parameters())
            model = (model.cuda() if self.on_gpu else model).train(train)
        with self._default_device():
            return model, *example_arguments(model, self.shapes)

    def _default_device(self) -> contextlib.AbstractContextManager[Any]:
        return cuda_by_default() if self.on_gpu else contextlib.nullcontext()

    def _adopt(self, target: Target, train: bool, device: str) -> None:
        self.target, self._train = target, train
        self._roots = roots_of(target.callable)
        self._model_tensors = {id(slot.value) for slot in tensor_slots(walk(self._roots))}
        # An argument that is no pytree, such as a cache, is the same object in every call, and so is state.
        example = [Slot(*leaf) for leaf in argument_leaves(target.args, target.kwargs)]
        self._roots += [slot for slot in example if not isinstance(slot.value, torch.Tensor)]
        with_example = walk(self._roots + example)
        self._snapshot = Snapshot(with_example)
        self._slots = walk(self._roots)
        held = tensor_slots(with_example)
        if device == "auto" and _virtual_gpu.is_active():
            self._note_devices([slot.value for slot in held])
        elif self.on_gpu and held and not any(slot.value.is_cuda for slot in held):
            if device == "cuda":
                raise InputError(
                    "the model and its inputs are all on the CPU; move them, or give --device cpu"
                )
            self.on_gpu = False
        self._start_watching()

    def _note_devices(self, tensors: list[torch.Tensor]) -> None:
        """For a model that the program has placed itself."""
        self.on_gpu = any(tensor.is_cuda for tensor in tensors)
        self.gpu_index = next((tensor.device.index for tensor in tensors if tensor.is_cuda), 0)

    def _keep_to_this_thread(self) -> None:
        if self.on_gpu:
            # Autograd would run the backward pass on a thread of its own, where no recorder is.
            self._exits.enter_context(torch.autograd.set_multithreading_enabled(False))

    def _start_watching(self) -> None:
        self._keep_to_this_thread()
        watch.install()
        self._exits.enter_context(watch.checking())
        self._exits.callback(self.patches.remove)
        self.patches.install(self.on_gpu)

    def prepare(self, run: int, is_capture: bool) -> list[NamedTensor]:
        self._args, self._kwargs = self._arguments(run, is_capture)
        self._inputs = tensors_in_arguments(self._args, self._kwargs)
        self._clear_gradients()
        # Tracing is slow, so it is kept to the first retrace, and to what the capture was seen to rebind.
        earlier, self._before_capture = (
            self._before_capture,
            _rebinding.Bindings(self._slots) if is_capture else None,
        )
        self._traced = (
            _rebinding.Bindings(self._slots).changed_since(earlier) if earlier and not is_capture else []
        )
        self._traces_reads = self._is_captured and not is_capture and not self._traced and self.reads is None
        self._is_captured |= is_capture
        self._generator_states = _generator_states()
        return self._inputs

    def prepare_example(self) -> list[NamedTensor]:
        variation, self._variation = self._variation, Variation.NONE
        try:
            return self.prepare(0, is_capture=False)
        finally:
            self._variation = variation

    def can_vary_inputs_less(self) -> bool:
        return not self._input_source and bool(self._inputs) and self._variation != Variation.NONE

    def vary_inputs_less(self) -> None:
        self._variation = Variation(self._variation + 1)

    def _arguments(self, run: int, is_capture: bool) -> Any:
        args = self._given_args(run) if self._input_source else self.target.args
        seed = None if is_capture or self._input_source else run
        return run_inputs((args, self.target.kwargs), self._model_tensors, seed, self._variation)

    def _clear_gradients(self) -> None:
        if self._train:
            held = [slot.value for slot in tensor_slots(self._slots)]
            for tensor in held + [entry.tensor for entry in self._inputs]:
                if tensor.is_leaf:
                    tensor.grad = None

    def _given_args(self, run: int) -> tuple[Any, ...]:
        assert self._input_source is not None
        name, function = self._input_source
        try:
            with self._default_device():
                args = function(run)
        except BaseException as error:
            raise InputError(f"{name} failed for run {run}: {describe_error(error)}") from None
        return as_args(args, f"what {name} returns")

    def _with_gradients(self) -> bool:
        model = self.target.callable
        return self._train or not isinstance(model, torch.nn.Module) or getattr(model, "training", False)

    def call(self, capturing: bool) -> Raised | None:
        self.patches.capturing = capturing
        try:
            with torch.set_grad_enabled(self._with_gradients()), _rebinding.tracing(self._traced):
                if self._traces_reads:
                    _native.call_watching_threads(self._trace_reads)
                else:
                    self._run_passes()
            if self.on_gpu:
                _virtual_gpu.record_limits()
        except InputError:
            raise
        except BaseException as error:
            return self._note_raised(error)
        finally:
            self.patches.capturing = False
        return None

    def _run_passes(self) -> None:
        self._call_model()
        if self._train:
            self._run_backward()

    def _trace_reads(self) -> None:
        self._traces_reads = False
        existing = [slot for slot, is_new in reachable(self._roots) if is_new]
        self._tracer = tracer = Tracer(self.target.callable, existing, skips_breakpoints=self._met_debugger)
        try:
            self._run_passes()
        finally:
            self._tracer = None
        if tracer.met_debugger and not self._met_debugger:
            # The next retrace is traced instead.
            self._met_debugger = True
            return
        self.reads, self.asks_for_strides = report_steering(tracer), tracer.asks_for_strides
        if self._variation.limit:
            _native.note_event("kept-inputs", self._variation.limit, _native.recorder_position(), [])

    def _tracing(self) -> contextlib.AbstractContextManager[None]:
        """Around the user's code alone."""
        return self._tracer.tracing() if self._tracer else contextlib.nullcontext()

    def _call_model(self) -> None:
        with self._tracing():
            self._result = self.target.callable(*self._args, **self._kwargs)

    def _note_raised(self, error: BaseException) -> Raised:
        return Raised.of(error)

    def time_call(self) -> int | None:
        self.patches.remove(watchers_only=True)
        self._traced, self._traces_reads = [], False
        self._clear_gradients()
        # The user has seen their breakpoints in every call that was checked.
        hook, sys.breakpointhook = sys.breakpointhook, lambda *args, **kwargs: None
        try:
            start = time.perf_counter_ns()
            raised = self.call(capturing=True)
            if self.on_gpu:
                torch.cuda.synchronize()
            elapsed, self._result = time.perf_counter_ns() - start, None
        finally:
            sys.breakpointhook = hook
        return None if raised else elapsed

    def _run_backward(self) -> None:
        outputs = [
            leaf
            for _, leaf in leaves(self._result, "")
            if isinstance(leaf, torch.Tensor) and leaf.requires_grad
        ]
        if not outputs:
            raise InputError(
                "--train has nothing to differentiate: no output of the model requires a gradient"
            )
        with self._tracing():
            torch.autograd.backward(outputs, [torch.ones_like(output) for output in outputs])

    def generators_used(self) -> list[str]:
        return [
            name
            for name, state in _generator_states().items()
            if self._generator_states.get(name, state) != state
        ]

    def take_outputs(self) -> list[NamedTensor]:
        outputs, self._result = tensors_in_result(self._result), None
        return outputs

    def modules(self) -> list[Slot]:
        found = [slot for slot in self._slots if isinstance(slot.value, torch.nn.Module)]
        # The engine knows modules by address, which must not be reused while it does.
        self._exits.callback(found.clear)
        return found

    def state(self) -> list[NamedTensor]:
        self._slots = walk(self._roots)
        return named_state(
            self._slots + [Slot(f"input.{index}", entry.tensor) for index, entry in enumerate(self._inputs)]
        )

    def restore(self) -> None:
        self._exits.close()
        if self._snapshot:
            self._snapshot.restore()


def tensors_in_result(result: Any, name: str = "result") -> list[NamedTensor]:
    found = [Slot(*leaf) for leaf in leaves(result, name)]
    # Tensors inside other objects come last, so that they do not disturb the pytree order.
    others = [slot for slot in found if not isinstance(slot.value, torch.Tensor) and not callable(slot.value)]
    held = tensor_slots(found) + tensor_slots(walk(others, through_modules=False))
    return [NamedTensor(slot.name, slot.value) for slot in held]


def tensors_in_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[NamedTensor]:
    found = argument_leaves(args, kwargs)
    return [NamedTensor(path, leaf) for path, leaf in found if isinstance(leaf, torch.Tensor)]


def argument_leaves(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
    return [*leaves(args, "args"), *leaves(kwargs, "kwargs")]


def _generator_states() -> dict[str, bytes]:
    return {name: pickle.dumps(read()) for name, (read, _) in host_generators().items()}
