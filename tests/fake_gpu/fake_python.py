"""Runs a script or, with -m, a module as `python` does, with a fake GPU in a PyTorch that has no CUDA.

The build makes bin/fake-gpu-python, which calls this and can be given to graphstep's --python.
"""

import contextlib
import functools
import runpy
import sys

import _fake_gpu

# isort: split
import cuda_only_ops  # noqa: F401
import torch


class OnlyDevice(contextlib.nullcontext):
    idx = 0


class Stream(torch.Stream):
    def __new__(cls):
        return torch.Stream("cuda")


class Event(torch.Event):
    def __new__(cls):
        return torch.Event("cuda")


@functools.cache
def capture_stream():
    return torch.Stream("cuda")


@contextlib.contextmanager
def capturing(graph, pool=None, stream=None, capture_error_mode="global"):
    torch.cuda.synchronize()
    with stream or capture_stream():
        graph.capture_begin(capture_error_mode=capture_error_mode)
        try:
            yield
        finally:
            graph.capture_end()


def back_pytorchs_graph_class():
    """Without CUDA, the base of `torch.cuda.CUDAGraph` is a placeholder that can be filled in."""

    def begin(self, **options):
        self.fake.leaves_other_threads_alone = options.get("capture_error_mode", "global") != "global"
        self.fake.begin()

    def end(self):
        self.fake.end()
        self.fake.instantiate()

    base = torch._C._CUDAGraph
    base.__new__ = staticmethod(lambda kind, *options: object.__new__(kind))
    base.__init__ = lambda self, *options: setattr(self, "fake", _fake_gpu.Graph())
    base.register_generator_state = lambda self, generator: self.fake.add_generator(generator)
    base.capture_begin, base.capture_end, base.replay = begin, end, lambda self: self.fake.replay()


def install():
    generator = _fake_gpu.default_generator()
    back_pytorchs_graph_class()
    vars(torch.cuda).update(
        _lazy_init=lambda: None,
        is_available=lambda: True,
        is_initialized=lambda: True,
        is_bf16_supported=lambda **_: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        synchronize=torch.accelerator.synchronize,
        default_generators=(generator,),
        manual_seed_all=generator.manual_seed,
        get_rng_state=lambda device=None: generator.get_state(),
        set_rng_state=lambda state, device=None: generator.set_state(state),
        device=OnlyDevice,
        get_device_capability=lambda device=None: (9, 0),
        Stream=Stream,
        Event=Event,
        stream=lambda stream: stream,
        current_stream=lambda device=None: torch.accelerator.current_stream(),
        graph=capturing,
        empty_cache=_fake_gpu.empty_cache,
        set_sync_debug_mode=lambda mode: _fake_gpu.refuse_syncs(mode == "error"),
        get_device_name=lambda device=None: "Fake GPU for tests",
    )
    torch.cuda.graphs._cuda_isCurrentStreamCapturing = lambda: torch.cuda.current_stream().is_capturing()
    torch.cuda.graphs._graph_pool_handle = lambda: (0, 1)
    torch.backends.cudnn.is_acceptable = lambda tensor: False
    torch._C._cuda_clearCublasWorkspaces = _fake_gpu.free_workspaces
    sys.modules["graphstep._cuda"] = _fake_gpu
    sys.executable = sys.argv.pop(1)


if __name__ == "__main__":
    install()
    sys.argv.pop(0)
    if sys.argv[0] == "-m":
        sys.argv.pop(0)
        sys.path[0] = ""
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = sys.argv[0].rpartition("/")[0]
        runpy.run_path(sys.argv[0], run_name="__main__")
