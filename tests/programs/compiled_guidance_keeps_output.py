"""Calls a compiled denoiser twice, with and without the prompt, and then mixes the two results.
On a GPU the second call invalidates the first result, and using it raises."""

# kind: compile
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")
def denoise(latent, prompt):
    return (latent + prompt).tanh()


latent, prompt, blank = (torch.randn(4, 16, device="cuda") for _ in range(3))
with torch.no_grad():
    for _ in range(3):
        guided = denoise(latent, prompt)  # blame
        if fixed:
            guided = guided.clone()
        plain = denoise(latent, blank)  # blame
        latent = plain + 2 * (guided - plain)  # blame
print("correct:", latent.isfinite().all().item())
