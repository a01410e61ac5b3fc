"""Finding the GPU, or the reason why there is none."""

import importlib

import torch

from graphstep import _virtual_gpu
from graphstep._errors import InputError


def open_gpu() -> object:
    """Returns a capsule that holds the `Gpu` of core/gpu/gpu.h."""
    is_small_back_end = _virtual_gpu.is_active() and torch.version.cuda is None
    try:
        back_end = importlib.import_module("graphstep._virtual" if is_small_back_end else "graphstep._cuda")
    except ModuleNotFoundError:
        if torch.version.cuda is None:
            raise InputError(f"PyTorch {torch.__version__} was built without CUDA") from None
        raise InputError(
            "graphstep was built without its CUDA back end; build it again where CUDA's headers can be found"
        ) from None
    except ImportError as error:
        raise InputError(f"the CUDA back end does not load ({error}); build graphstep again") from None
    try:
        gpu = back_end.open()
        torch.cuda.init()
    except RuntimeError as error:
        raise InputError(str(error)) from None
    return gpu
