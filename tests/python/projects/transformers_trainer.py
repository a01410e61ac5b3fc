"""Transformers' `Trainer` with `torch_compile_mode="reduce-overhead"`.

The bug: one example is all padding, so its mean over the tokens divides by zero.
"""

import sys
import tempfile

import torch
from transformers import Trainer, TrainingArguments

FIXED = "--fixed" in sys.argv


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = torch.nn.Embedding(32, 8), torch.nn.Linear(8, 2)

    def forward(self, input_ids, labels):
        mask = (input_ids != 0).unsqueeze(-1)
        tokens = mask.sum(1).clamp(min=1) if FIXED else mask.sum(1)
        pooled = (self.embedding(input_ids) * mask).sum(1) / tokens  # blame
        logits = self.head(pooled)
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


torch.manual_seed(0)
data = [{"input_ids": torch.randint(32, (6,)), "labels": index % 2} for index in range(24)]
data[17]["input_ids"].zero_()
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=4,
        num_train_epochs=1,
        torch_compile_mode="reduce-overhead",
        train_sampling_strategy="sequential",
        disable_tqdm=True,
        report_to=[],
    )
    print(Trainer(Classifier(), arguments, train_dataset=data).train().training_loss)
