"""Warms a compiled function up, and then collects its results for several batches.
On a GPU they are all one tensor, and PyTorch says nothing, since the graph is only replayed."""

# kind: compile
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")
def score(batch):
    return batch.softmax(-1) * 2


batches = torch.randn(3, 4, 16, device="cuda")
for _ in range(3):
    score(batches[0])
results = []
for batch in batches:
    scores = score(batch)  # blame
    results.append(scores.clone() if fixed else scores)
print("correct:", torch.allclose(torch.stack(results), batches.softmax(-1) * 2, atol=1e-5))
