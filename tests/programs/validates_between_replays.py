"""Trains through a graph, and validates eagerly in eval mode between replays. A counter is kept only for the
log. It is right on a GPU."""

# kind: clean
import torch

torch.manual_seed(0)


class Net(torch.nn.Sequential):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x)


model = Net(torch.nn.Linear(8, 16), torch.nn.Dropout(0.1), torch.nn.Linear(16, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5)
x = torch.randn(32, 8, device="cuda")
y = x.sum(1, keepdim=True)


def step():
    optimizer.zero_grad()
    (model(x) - y).square().mean().backward()
    optimizer.step()


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    step()
torch.cuda.current_stream().wait_stream(side)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()

errors = []
for _epoch in range(3):
    for _ in range(4):
        graph.replay()
    model.eval()
    with torch.no_grad():
        errors.append((model(x) - y).square().mean().item())
    model.train()
print("correct:", errors[-1] < errors[0])
