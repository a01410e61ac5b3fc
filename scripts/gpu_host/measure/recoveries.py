"""How `torch.cuda.graph` fails, and what still works afterwards if nobody cleans up."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from gpu_host import Row
from gpu_host.measure.capturing import error_code, first_cause, first_line


class _Scene:
    """Each method whose name begins with `with_` is the body of one capture."""

    def __init__(self) -> None:
        self.x = torch.ones(8, device="cuda")
        self.leaf = torch.ones(8, device="cuda", requires_grad=True)
        self.earlier_loss = self.leaf.sum()
        self.own, self.unregistered = torch.Generator("cuda"), torch.Generator("cuda")
        self.side, self.event, self.early = torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.Event()
        self.early.record(self.side)
        self.default_stream = torch.cuda.current_stream()

    def with_nothing_wrong(self) -> None:
        torch.rand(8, device="cuda", generator=self.own)

    def with_item(self) -> None:
        self.x.sum().item()

    def with_copy_to_host(self) -> None:
        self.x.cpu()

    def with_copy_from_host(self) -> None:
        torch.ones(8).cuda()

    def with_synchronize(self) -> None:
        torch.cuda.synchronize()

    def with_event_query(self) -> None:
        self.event.record()
        self.event.query()

    def with_wait_for_earlier_work(self) -> None:
        torch.cuda.current_stream().wait_event(self.early)

    def with_unjoined_stream(self) -> None:
        self.side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side):
            self.x.sin()

    def with_default_stream_forked(self) -> None:
        self.default_stream.wait_stream(torch.cuda.current_stream())

    def with_backward_to_a_leaf_of_the_default_stream(self) -> None:
        (self.leaf * 2).sum().backward()

    def with_unregistered_generator(self) -> None:
        torch.rand(8, device="cuda", generator=self.unregistered)

    def with_reseeding(self) -> None:
        torch.cuda.manual_seed_all(1)

    def with_pinning_on_another_thread(self) -> None:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(torch.ones(1 << 20).pin_memory).result()

    def with_python_exception(self) -> None:
        raise ValueError("the model raised")


def _outcome(action: Callable[[], Any]) -> Row:
    try:
        action()
    except Exception as error:
        return {
            "works": False,
            "code": error_code(first_cause(error)),
            "text": first_line(first_cause(error)),
        }
    return {"works": True}


def tasks() -> list[str]:
    return [name for name in vars(_Scene) if name.startswith("with_")]


def measure(task: str) -> Row:
    scene = _Scene()

    def capture(body: Callable[[], Any], generator: torch.Generator | None = None) -> None:
        graph = torch.cuda.CUDAGraph()
        if generator:
            graph.register_generator_state(generator)
        with torch.cuda.graph(graph):
            scene.x.cos()
            body()
        graph.replay()

    def random_ops() -> Row:
        return {
            "default generator": _outcome(lambda: torch.rand(8, device="cuda")),
            "own generator": _outcome(lambda: torch.rand(8, device="cuda", generator=scene.own)),
        }

    row: Row = {"capture": _outcome(lambda: capture(getattr(scene, task), scene.own))}
    row["afterwards"] = {
        "the stream is the earlier one": {"works": torch.cuda.current_stream() == scene.default_stream},
        "an op": _outcome(lambda: scene.x.sin().cpu()),
        "the side stream": _outcome(scene.side.synchronize),
        **random_ops(),
        "allocating": _outcome(lambda: torch.empty(1 << 25, device="cuda")),
        "empty_cache": _outcome(torch.cuda.empty_cache),
        "another capture": _outcome(lambda: capture(scene.x.sin)),
    }
    row["after another capture"] = random_ops()
    return row
