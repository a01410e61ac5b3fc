"""Asking PyTorch on the device under test, which this process cannot use."""

import json
import subprocess
import textwrap

import torch

BRANCHY = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Conv2d(3, 8, 3, padding=1)
            self.norm = nn.BatchNorm2d(8)
            self.branches = nn.ModuleList(nn.Conv2d(8, 8, size, padding=size // 2) for size in (1, 3, 5))
            self.head = nn.Linear(8, 4)

        def forward(self, x):
            x = self.norm(self.stem(x)).relu_()
            parts = [branch(x).tanh().mul(2).sin() for branch in self.branches]
            return self.head(F.dropout(sum(parts), 0.25, self.training).mean((2, 3)))

    def make():
        torch.manual_seed(0)
        torch.backends.cudnn.deterministic = True
        return Net().eval(), (torch.randn(2, 3, 8, 8),)

    def training():
        model, args = make()
        return model.train(), args
"""

TWO_KERNELS = """
    @torch.library.custom_op("tests::add_then_double", mutates_args=())
    def add_then_double(x: torch.Tensor) -> torch.Tensor:
        return (x + 1).mul_(2)
"""

HIDDEN_LAUNCH = """
    def launch(x, out):
        # As an extension's kernel, this is hidden from the recorder.
        keys = map(torch._C._dispatch_key_parse, ("Fake", "DeferredInit"))
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(next(keys)).add(next(keys))):
            torch.sin(x, out=out)
"""


def ask_pytorch(here, script):
    """Runs `script` beside model.py, with CUDA as the default device, and returns its `answer`."""
    lines = ["from model import *", 'torch.set_default_device("cuda")', textwrap.dedent(script)]
    saving = 'torch.save(answer, "answer.pt")'
    here.write("\n".join([*lines, saving]), name="question.py", prelude="")
    command = [here.environment["GRAPHSTEP_PYTHON"], here / "question.py"]
    subprocess.run(command, cwd=here.folder, env=here.environment, check=True)
    return torch.load(here / "answer.pt", map_location="cpu")


def info_of(here, capture="model.gstep"):
    return json.loads(here.run("info", capture, "--json", status=0).stdout)


def graphs_of(result):
    return {graph["graph"]: graph for graph in result["gpu"]["graphs"]}
