"""Captures a whole training step as PyTorch's manual does, with autocast, batch norm and a rate in a tensor.
It is right on a GPU."""

# kind: clean
import torch

torch.manual_seed(0)
layers = [torch.nn.Conv2d(1, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(), torch.nn.Flatten()]
model = torch.nn.Sequential(*layers, torch.nn.Dropout(0.1), torch.nn.Linear(64, 2)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=torch.tensor(0.01, device="cuda"), capturable=True)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 40)
images = torch.randn(16, 1, 6, 6, device="cuda")
labels = (images.mean((1, 2, 3)) > 0).long()


def step():
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        optimizer.zero_grad()
        step()
torch.cuda.current_stream().wait_stream(side)
optimizer.zero_grad()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()

losses = []
for epoch in range(20):
    model.train()
    graph.replay()
    scheduler.step()
    losses.append(loss.item())
    if epoch % 5 == 0:
        with torch.no_grad():
            model.eval()(images)
print("correct:", losses[-1] < losses[0])
