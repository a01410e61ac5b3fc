"""The process that touches the GPU. It takes requests on stdin and answers on stdout, as lines of JSON.

A request names a function as "module:function". With a task, the function returns that task's row, or yields
several ids, each with a function that gives its row. Without one, it lists the tasks.
"""

import json
import os
import pkgutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import TextIO

from gpu_host import Row

Measurements = Iterator[tuple[str, Callable[[], Row]]]


def _end_with_parent() -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)


def _is_poisoned(row: Row) -> bool:
    """Whether the process must be replaced, because later measurements in it could not be trusted."""
    if "torch" not in sys.modules or not (row.get("error") or row.get("capture_error")):
        return False
    from gpu_host.measure.capturing import gpu_works

    return not gpu_works()


def _error_row() -> Row:
    return {"error": traceback.format_exc()[-2000:]}


def _serve(request: Row, send: Callable[[Row], None]) -> None:
    def report(identity: str, row: Row, began: float) -> None:
        send({"row": {"id": identity, **row, "seconds": round(time.monotonic() - began, 3)}})
        if _is_poisoned(row):
            send({"poisoned": True})
            os._exit(0)

    task, began = request.get("task"), time.monotonic()
    try:
        function = pkgutil.resolve_name(request["function"])
        result = function() if task is None else function(task)
        if task is None:
            send({"tasks": result})
        elif isinstance(result, dict):
            report(task, result, began)
        else:
            done = set(request["done"])
            for identity, measure in result:
                if identity not in done:
                    send({"begin": identity})
                    began = time.monotonic()
                    try:
                        row = measure()
                    except Exception:
                        row = _error_row()
                    report(identity, row, began)
    except Exception:
        report(task or request["function"], _error_row(), began)


def main(requests: TextIO, answers: TextIO) -> None:
    def send(message: Row) -> None:
        print(json.dumps(message, default=str), file=answers, flush=True)

    threading.Thread(target=_end_with_parent, daemon=True).start()
    for line in requests:
        _serve(json.loads(line), send)
        send({"finished": True})


if __name__ == "__main__":
    # What is measured must neither read the requests nor print among the answers.
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    main(*pipes)
    # A failed capture can leave PyTorch unable to shut down.
    os._exit(0)
