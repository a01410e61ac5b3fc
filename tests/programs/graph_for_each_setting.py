"""Captures a graph the first time that a setting is met, and looks it up by that setting.
It is right on a GPU."""

# kind: clean
import torch

torch.manual_seed(0)


class Sampler(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.top_k, self.is_scaled, self.calls, self.graphs = 1, False, 0, {}
        self.x = torch.zeros(8, device="cuda")

    def compute(self, x):
        self.calls += 1
        values = x.topk(self.top_k).values
        return values * 2 if self.is_scaled else values

    def forward(self, x):
        self.x.copy_(x)
        key = self.top_k, self.is_scaled
        if key not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self.graphs[key] = graph, self.compute(self.x)
        graph, out = self.graphs[key]
        graph.replay()
        return out.clone()


sampler, correct = Sampler(), True
for sampler.top_k, sampler.is_scaled in [(1, False), (3, False), (1, False), (3, True), (3, False)] * 2:
    x = torch.randn(8, device="cuda")
    correct &= torch.equal(sampler(x), sampler.compute(x))
print("correct:", correct)
