"""Runs a script as `python` does, with a fake GPU in a PyTorch that has no CUDA.

The build makes bin/fake-gpu-python, which calls this and can be given to graphstep's --python.
"""

import contextlib
import runpy
import sys

import _fake_gpu

# isort: split
import torch


@contextlib.contextmanager
def capturing(graph, pool=None):
    torch.cuda.synchronize()
    with torch.Stream("cuda"):
        graph.capture_begin()
        try:
            yield
        finally:
            graph.capture_end()


def back_pytorchs_graph_class():
    """Without CUDA, the base of `torch.cuda.CUDAGraph` is a placeholder that can be filled in."""

    def begin(self, **options):
        self.fake = _fake_gpu.Graph()
        self.fake.begin()

    def end(self):
        self.fake.end()
        self.fake.instantiate()

    base = torch._C._CUDAGraph
    base.__new__ = staticmethod(lambda kind, *options: object.__new__(kind))
    base.__init__ = lambda self, *options: None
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
        device=lambda device: contextlib.nullcontext(),
        Stream=lambda: torch.Stream("cuda"),
        Event=lambda: torch.Event("cuda"),
        stream=lambda stream: stream,
        current_stream=lambda device=None: torch.accelerator.current_stream(),
        graph=capturing,
        get_device_name=lambda device=None: "Fake GPU for tests",
    )
    torch.cuda.graphs._cuda_isCurrentStreamCapturing = lambda: torch.cuda.current_stream().is_capturing()
    sys.modules["graphstep._cuda"] = _fake_gpu
    sys.executable = sys.argv.pop(1)


if __name__ == "__main__":
    install()
    sys.argv.pop(0)
    sys.path[0] = sys.argv[0].rpartition("/")[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
