"""Makes two noisy views of a batch by calling a graphed dropout twice.
On a GPU both results are the same memory, so the views are identical."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
batch = torch.randn(4, 16, device="cuda", requires_grad=True)
sample = torch.randn(4, 16, device="cuda", requires_grad=True)
augment = torch.cuda.make_graphed_callables(torch.nn.Dropout(0.5), (sample,))

first = augment(batch)  # blame
if fixed:
    first = first.clone()
second = augment(batch)  # blame
distance = (first - second).abs().sum()  # blame
print("correct:", distance.item() > 0)
