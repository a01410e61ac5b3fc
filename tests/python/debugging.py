"""Debugging a capture through the engine, as the window does."""

import itertools
import json

from capture_format import CaptureFile
from commands import load_module
from safetensors.torch import load_file

file_numbers = itertools.count()


class Debugged:
    """Captures `source` and opens it. `ops` are the main run's, with `name`, `ins` and `outs`."""

    def __init__(self, engine, here, source, **options):
        self.engine, self.here = engine, here
        self.source = here.write(source, name=f"debugged{next(file_numbers)}.py")
        self.file = self.source.with_suffix(".gstep")
        self.file.touch()
        options = {"target": f"{self.source}:make", "warm_ups": 0, "retraces": 0, "timing": False} | options
        if "def inputs(" in source:
            options["inputs"] = f"{self.source}:inputs"
        engine.ask("check", options=options, file=self.file)
        engine.open(self.file)
        self.ops = self.rows("ops")
        names = [row["name"].removeprefix("aten::") for row in self.rows("operators")]
        for op in self.ops:
            op.update(
                name=names[op["operator"]], ins=tensor_ids(op["arguments"]), outs=tensor_ids(op["results"])
            )

    def rows(self, table):
        return [row | {"id": number} for number, row in enumerate(CaptureFile(self.file).rows(table))]

    def model(self):
        """A module of its own, for asking PyTorch."""
        return load_module(self.source)

    def op(self, name, nth=0):
        return [op for op in self.ops if op["name"] == name][nth]

    def result(self, name, nth=0, **more):
        op = self.op(name, nth)
        return {"position": op["id"] + 1, "tensor": op["outs"][0], **more}

    def output(self, index=0, **more):
        run = next(run for run in self.rows("runs") if run["has_state"])
        return {"position": len(self.ops), "tensor": run["outputs"][index]["tensor"], **more}

    def value(self, query):
        staged = self.here / "value.safetensors"
        self.engine.ask("save", query=query, key="value", staged=staged, name=staged)
        return load_file(staged)["value"].clone()

    def texts(self, query):
        return self.engine.ask("cells", query=query, window={"rows": 200, "columns": 200})["texts"]


def tensor_ids(arguments):
    found = []
    json.loads(
        json.dumps(arguments, default=str), object_hook=lambda item: found.append(item.get("tensor", -1))
    )
    return [tensor for tensor in found if tensor >= 0]
