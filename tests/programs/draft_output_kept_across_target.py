"""A draft model's logits are kept while the target model's graph, which shares the pool, is replayed.
On a GPU they lie in that graph's scratch memory."""

# kind: pool
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)


class Runner:
    def __init__(self, model, pool):
        self.model, self.x, self.graph = model, torch.zeros(4, 16, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, pool=pool):  # blame
            self.out = model(self.x)  # blame

    def __call__(self, x):
        self.x.copy_(x)
        self.graph.replay()  # blame
        return self.out.clone() if fixed else self.out


pool = torch.cuda.graph_pool_handle()
target = Runner(torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.GELU()).cuda(), pool)
draft = Runner(torch.nn.Linear(16, 16).cuda(), pool)
x = torch.randn(4, 16, device="cuda")
proposed = draft(x)  # blame
verified = target(x)  # blame
gap = proposed - verified  # blame
print("correct:", torch.allclose(gap, draft.model(x) - target.model(x), atol=1e-6))
