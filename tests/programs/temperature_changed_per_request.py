"""Takes the temperature from a settings object, which each request changes.
On a GPU the first one is part of the graph."""

# kind: host
import dataclasses
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@dataclasses.dataclass
class Settings:
    temperature: object


settings = Settings(torch.ones((), device="cuda") if fixed else 1.0)
logits, graph = torch.randn(8, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    probabilities = (logits / settings.temperature).softmax(0)  # blame

correct = True
for temperature in (1.0, 0.5):
    if fixed:
        settings.temperature.fill_(temperature)
    else:
        settings.temperature = temperature  # blame
    graph.replay()  # blame
    correct &= torch.allclose(probabilities, (logits / temperature).softmax(0))
print("correct:", correct)
