"""Sets a global context with a context manager, for each capture and for each request.
It is right on a GPU."""

# kind: clean
import contextlib
import types

import torch

torch.manual_seed(0)
_context = None


@contextlib.contextmanager
def forward_context(**fields):
    global _context
    earlier, _context = _context, types.SimpleNamespace(**fields)
    try:
        yield
    finally:
        _context = earlier


def attend(x):
    return x.cumsum(0) if _context.is_prefill else x[: _context.rows] * _context.lengths


x, lengths = torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda")
graph = torch.cuda.CUDAGraph()
with forward_context(is_prefill=False, rows=4, lengths=lengths), torch.cuda.graph(graph):
    y = attend(x)

correct = True
for rows in (4, 2, 3):
    batch = torch.randn(rows, device="cuda")
    with forward_context(is_prefill=True, rows=rows, lengths=None):
        attend(batch)
    with forward_context(is_prefill=False, rows=rows, lengths=torch.full_like(batch, rows)):
        x[:rows], lengths[:rows] = batch, _context.lengths
        graph.replay()
        correct &= torch.allclose(y[:rows], attend(batch))
print("correct:", correct)
