"""PyTorch's global settings. Its C++ reads them, so no instruction shows it."""

from collections.abc import Callable
from typing import Any

import torch

_GETTERS = {
    "torch.get_default_dtype()": "get_default_dtype",
    "torch.are_deterministic_algorithms_enabled()": "_get_deterministic_algorithms",
    "torch.backends.mkldnn.enabled": "_get_mkldnn_enabled",
    "torch.backends.nnpack's flag": "_get_nnpack_enabled",
    "torch.backends.cudnn.enabled": "_get_cudnn_enabled",
    "torch.backends.cudnn.deterministic": "_get_cudnn_deterministic",
    "torch.backends.cuda.flash_sdp_enabled()": "_get_flash_sdp_enabled",
    "torch.backends.cuda.mem_efficient_sdp_enabled()": "_get_mem_efficient_sdp_enabled",
    "torch.backends.cuda.math_sdp_enabled()": "_get_math_sdp_enabled",
    "torch.backends.cuda.cudnn_sdp_enabled()": "_get_cudnn_sdp_enabled",
    "torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()": "_get_math_sdp_allow_fp16_bf16_reduction",
    "allow_fp16_reduced_precision_reduction": "_get_cublas_allow_fp16_reduced_precision_reduction",
    "allow_bf16_reduced_precision_reduction": "_get_cublas_allow_bf16_reduced_precision_reduction",
    "allow_fp16_accumulation": "_get_cublas_allow_fp16_accumulation",
    "the number of torch function modes, such as a default device,": "_len_torch_function_stack",
    "the number of torch dispatch modes": "_len_torch_dispatch_stack",
    "torch.jit.is_tracing()": "_is_tracing",
}


def setting_getters() -> list[tuple[str, Callable[..., Any], tuple[Any, ...]]]:
    """Each setting's name, and the function and arguments that give its value."""
    reads: list[Any] = [(name, getattr(torch._C, getter), ()) for name, getter in _GETTERS.items()]
    precision = torch._C._get_fp32_precision_getter
    reads += [
        (f"the float32 precision of {backend}'s {op}", precision, (backend, op))
        for backend in ("cuda", "mkldnn")
        for op in ("matmul", "conv", "rnn")
    ]
    forward_ad = vars(torch.autograd.forward_ad)
    return [*reads, ("forward-mode autograd's level", dict.get, (forward_ad, "_current_level"))]
