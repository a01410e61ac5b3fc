"""A Lightning module that captures its step by hand.

The bug: each batch is bound to the input's name, and not copied into the tensor that the graph reads.
"""

import sys

import lightning
import torch

FIXED = "--fixed" in sys.argv


class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), capturable=True)

    def step(self):
        optimizer = self.optimizers(use_pl_optimizer=False)
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(self.net(self.x), self.y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    def training_step(self, batch, index):
        if index == 0:
            self.x, self.y = batch[0].clone(), batch[1].clone()
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.step()
            torch.cuda.current_stream().wait_stream(side)
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.loss = self.step()
        self.y.copy_(batch[1])
        if FIXED:
            self.x.copy_(batch[0])
        else:
            self.x = batch[0]  # blame
        self.graph.replay()
        self.log("loss", self.loss)


torch.manual_seed(0)
data = torch.utils.data.TensorDataset(torch.randn(20, 4), torch.randn(20, 1))
trainer = lightning.Trainer(
    accelerator="cuda", max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False
)
trainer.fit(Task(), torch.utils.data.DataLoader(data, batch_size=4, pin_memory=True))
print(trainer.callback_metrics["loss"].item())
