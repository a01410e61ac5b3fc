"""`torch.cuda.CUDAGraph` and `torch.cuda.graph`, served by graphstep's replay."""

import itertools
import weakref
from typing import Any

from graphstep import _native
from graphstep._frames import Frame
from graphstep._run import emulated_streams, findings, graphs
from graphstep._run.emulated_tensors import announce
from graphstep._run.replays import ReplayWatch

_pools = itertools.count(1)
_never_replayed = weakref.WeakSet["CUDAGraph"]()


def graph_pool_handle() -> tuple[int, int]:
    return 0, next(_pools)


def _show_computed_outputs(shown: bool) -> None:
    for waiting in _never_replayed:
        if waiting._replay:
            waiting._replay[1].show_computed_outputs(shown)


class CUDAGraph:
    def __init__(self, *options: Any, **named_options: Any) -> None:
        self._capture: graphs.OpenCapture | None = None
        self._replay: tuple[ReplayWatch, _native.EmulatedGraph] | None = None
        self._pool = graph_pool_handle()

    def capture_begin(self, pool: tuple[int, int] | None = None, *args: Any, **kwargs: Any) -> None:
        announce()
        if self._replay or graphs.is_capturing():
            problem = (
                "this graph holds a capture already; reset() it" if self._replay else "a capture is under way"
            )
            raise RuntimeError(f"Cannot begin a CUDA graph capture: {problem}")
        if emulated_streams.current_stream() is emulated_streams.default_stream():
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        self._pool = pool or self._pool
        _show_computed_outputs(True)
        self._capture = graphs.OpenCapture(emulated=True)

    def capture_end(self) -> None:
        capture, self._capture = self._capture, None
        if capture is None:
            raise RuntimeError("capture_end() was called without capture_begin()")
        capture.stop()
        error = capture.error_in_block()
        watch, refusal, emulated = capture.finish(self, error)
        if emulated and not (error or refusal):
            self._replay = watch, emulated
            _never_replayed.add(self)
        _show_computed_outputs(False)
        if refusal and not error:
            place = findings.place_in(
                [Frame(at["file"], at["line"], at["function"]) for at in refusal["stack"]]
            )
            failure = RuntimeError(
                "CUDA error: operation not permitted when stream is capturing (emulated by graphstep). "
                f"{findings.short(place)}: {refusal['message']}"
            )
            findings.mark_reported(failure)
            raise failure

    def replay(self) -> None:
        if self._replay is None:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        if graphs.is_capturing():
            raise RuntimeError("A CUDA graph cannot be replayed during a capture.")
        watch, emulated = self._replay
        watch.before_replay()
        _never_replayed.discard(self)
        emulated.replay()

    def reset(self) -> None:
        self._replay = None

    def pool(self) -> tuple[int, int]:
        return self._pool

    def instantiate(self) -> None:
        pass

    def enable_debug_mode(self) -> None:
        pass

    def register_generator_state(self, generator: object) -> None:
        pass

    def debug_dump(self, debug_path: str) -> None:
        raise NotImplementedError(
            "an emulated graph has no nodes to dump; open its capture in graphstep instead"
        )


class graph:
    def __init__(
        self,
        cuda_graph: CUDAGraph,
        pool: tuple[int, int] | None = None,
        stream: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self.cuda_graph, self._pool = cuda_graph, pool
        self.capture_stream = stream or emulated_streams.Stream()

    def __enter__(self) -> None:
        self.capture_stream.__enter__()
        try:
            self.cuda_graph.capture_begin(self._pool)
        except BaseException:
            self.capture_stream.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self.cuda_graph.capture_end()
        finally:
            self.capture_stream.__exit__()
