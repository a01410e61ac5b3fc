"""A sample of PyTorch's own op database through `prepare`: each op gives its own result, or is refused."""

import warnings

import graphstep
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

EVERY = 12
UNDEFINED_VALUES = ("empty", "resize")


def outcome(function, args, kwargs):
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
    torch.manual_seed(0)
    found = tree_leaves((function(*args, **kwargs), args))
    return [leaf for leaf in found if isinstance(leaf, torch.Tensor)]


def copying_results(function):
    """The op's results then stay inside the call, where their memory is planned."""
    return lambda *args, **kwargs: tree_map_only(torch.Tensor, torch.clone, function(*args, **kwargs))


@pytest.mark.parametrize("variant", ["op", "inplace_variant"])
def test_prepared_ops_give_their_own_results(variant):
    from torch.testing._internal.common_methods_invocations import op_db

    compared = 0
    for info in op_db[::EVERY]:
        function = getattr(info, variant)
        if function is None or torch.float32 not in info.supported_dtypes("cpu"):
            continue
        if any(word in info.name for word in UNDEFINED_VALUES):
            continue
        function = copying_results(function) if compared % 2 else function
        calls = []
        for seed in range(2):
            torch.manual_seed(seed)
            sample = next(iter(info.sample_inputs("cpu", torch.float32, set_seed=False)))
            calls.append(((sample.input, *sample.args), sample.kwargs))
        with warnings.catch_warnings(action="ignore"):
            try:
                fast = graphstep.prepare(function, *calls[0])
                ours = outcome(fast, *calls[1])
            except (graphstep.CaptureError, graphstep.MismatchError):
                continue
            theirs = outcome(function, *calls[1])
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True, msg=info.full_name)
        compared += 1
    assert compared >= {"op": 30, "inplace_variant": 5}[variant]
