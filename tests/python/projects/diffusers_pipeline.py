"""A diffusers pipeline whose U-Net is compiled with `reduce-overhead`.

The bug: a preview of each step is made on a side stream that does not wait for the graph.
"""

import sys

import torch
from diffusers import DDIMPipeline, DDIMScheduler, UNet2DModel

FIXED = "--fixed" in sys.argv
side, previews = torch.cuda.Stream(), []


class PreviewingScheduler(DDIMScheduler):
    def step(self, noise, *args, **kwargs):
        if FIXED:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            previews.append(noise.mean(1))  # blame
        torch.cuda.current_stream().wait_stream(side)
        return super().step(noise, *args, **kwargs)


torch.manual_seed(0)
unet = UNet2DModel(
    sample_size=8,
    block_out_channels=(8,),
    down_block_types=("DownBlock2D",),
    up_block_types=("UpBlock2D",),
    layers_per_block=1,
    norm_num_groups=2,
)
pipeline = DDIMPipeline(unet, DDIMScheduler()).to("cuda")
pipeline.scheduler = PreviewingScheduler()
pipeline.unet = torch.compile(pipeline.unet, mode="reduce-overhead", fullgraph=True)
print(pipeline(num_inference_steps=5, output_type="np").images.mean())
