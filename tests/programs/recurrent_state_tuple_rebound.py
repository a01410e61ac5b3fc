"""A streaming LSTM stores its new state in place of the old tuple.
On a GPU each replay starts from the first state."""

# kind: state
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)


class Streaming(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.LSTMCell(4, 4, device="cuda")
        self.first_state = self.state = tuple(torch.zeros(1, 4, device="cuda") for _ in range(2))

    def forward(self, x):
        state = self.cell(x, self.state)  # blame
        if fixed:
            torch._foreach_copy_(self.state, state)
        else:
            self.state = state  # blame
        return state[0]


model, x, graph = Streaming(), torch.randn(1, 4, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = model(x)
state = None
for _ in range(3):
    graph.replay()
    state = model.cell(x, state)
print("correct:", torch.allclose(y, state[0], atol=1e-6))
