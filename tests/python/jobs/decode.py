"""Greedy decoding with one graph for a step. It prints whether it gets the tokens of `generate`."""

import torch
import transformers

torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=99, hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2
)
model = transformers.LlamaForCausalLM(config).cuda().eval()
prompt = torch.randint(99, (1, 4), device="cuda")


@torch.no_grad()
def decode(count):
    cache = transformers.DynamicCache()
    token = torch.zeros(1, 1, dtype=torch.long, device="cuda")

    def step():
        return model(token, past_key_values=cache).logits[:, -1]

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = step()
    cache.reset()
    token.copy_(model(prompt, past_key_values=cache).logits[:, -1:].argmax(-1))
    tokens = [token.item()]
    for _ in range(count - 1):
        graph.replay()
        token.copy_(logits.argmax(-1))
        tokens.append(token.item())
    return tokens


print(
    decode(8) == model.generate(prompt, max_new_tokens=8, min_new_tokens=8, do_sample=False)[0, 4:].tolist()
)
