"""Transformers' `generate` with a static cache, which it compiles with `reduce-overhead`.

The bug: the logits of each step are kept without a copy, and the next step's replay overwrites them.
"""

import sys

import torch
from transformers import CompileConfig, LlamaConfig, LlamaForCausalLM

FIXED = "--fixed" in sys.argv
torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=64, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2
)
model = LlamaForCausalLM(config).cuda().eval()
kept = []
compiled_call = model.get_compiled_call(CompileConfig())


def keeping_logits(*args, **kwargs):
    output = compiled_call(*args, **kwargs)  # blame
    kept.append(output.logits.clone() if FIXED else output.logits)
    return output


model.get_compiled_call = lambda config: keeping_logits
prompt = torch.tensor([[3, 4, 5]], device="cuda")
tokens = model.generate(prompt, min_new_tokens=6, max_new_tokens=6, cache_implementation="static")
print(tokens.tolist(), torch.cat(kept).softmax(-1).max().item())
