"""Compares PyTorch's op and module databases on the virtual GPU with the CPU: eagerly and in a graph,
forward and backward. `./dev virtual-gpu ops` runs it.

A graph is captured before its op has ever run, so its shapes come from Meta kernels. A sample that waits for
the device cannot be captured, as on a GPU, and is compared eagerly alone.
"""

import argparse
import collections
import copy
import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from graphstep._virtual_gpu import LIMIT
from torch.utils._pytree import tree_leaves, tree_map

SAME, EAGER_ONLY, LIMITED, DIFFERENT = "same", "same, and not capturable", "cannot run", "DIFFERENT"
# Their values are random or undefined, so only shapes and types are compared.
ANY_VALUES = re.compile(
    r"(new_)?empty|resize_|rand|normal|uniform|bernoulli|multinomial|exponential|geometric|cauchy|log_normal"
    r"|.*([dD]ropout|rrelu|RReLU|[fF]ractional_?[mM]ax|lowrank|scaled_dot_product|multi_head_attention|_attention_forward)"
)
# For 16-bit operands, CUDA returns their statistics in float32 and the CPU does not.
FLOAT_STATISTICS = re.compile("native_(layer|batch)_norm|_batch_norm_with_update")
# The database skips it on CUDA by a decorator.
NOT_ON_CUDA = {"sparse.mm.reduce"}
CAPTURE_REFUSAL = re.compile(
    "synchronizing CUDA operation|stream is capturing|during capture|during CUDA graph capture"
    "|with a sparse result"
)

Sample = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


def tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def copy_of(tensor: torch.Tensor, device: str | torch.device) -> torch.Tensor:
    if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
        return tensor.to(device, copy=True)
    # `as_strided` reaches outside its operand.
    whole = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)
    return whole.to(device, copy=True).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def copied(sample: Sample, to_host: bool) -> Sample:
    """A sample is made for CUDA, and some of its tensors are meant to stay on the host."""

    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return copy_of(value.detach(), "cpu" if to_host else value.device).requires_grad_(
                value.requires_grad
            )
        names_cuda = isinstance(value, str | torch.device) and str(value).startswith("cuda")
        return "cpu" if to_host and names_cuda else value

    function, args, kwargs = sample
    if isinstance(function, torch.nn.Module):
        function = copy.deepcopy(function).to("cpu" if to_host else "cuda")
    return function, *tree_map(convert, (args, kwargs))


def outcome(sample: Sample) -> list[Any]:
    function, args, kwargs = sample
    results = tree_leaves(function(*args, **kwargs))
    weights = list(function.parameters()) if isinstance(function, torch.nn.Module) else []
    sources = [tensor for tensor in tensors((args, kwargs)) + weights if tensor.requires_grad]
    outputs = [
        tensor for tensor in tensors(results) if tensor.requires_grad and tensor.layout == torch.strided
    ]
    if outputs and sources:
        seeds = [
            torch.arange(out.numel(), device=out.device).cos().view(out.shape).to(out.dtype)
            for out in outputs
        ]
        results += torch.autograd.grad(outputs, sources, seeds, allow_unused=True)
    return results


def require_same(name: str, got: list[Any], expected: list[Any]) -> None:
    for ours, theirs in zip(got, expected, strict=True):
        if not isinstance(ours, torch.Tensor):
            assert ours == theirs or ours != ours, f"{ours} for {theirs}"
        elif ANY_VALUES.match(name):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), "another shape or type"
        else:
            tolerance = 1e-4 if theirs.itemsize >= 4 else 5e-2
            ours = ours.to(theirs.dtype) if FLOAT_STATISTICS.search(name) else ours
            torch.testing.assert_close(ours.cpu(), theirs, rtol=tolerance, atol=tolerance, equal_nan=True)


def graphed_outcome(sample: Sample) -> list[Any] | None:
    graph = torch.cuda.CUDAGraph()
    try:
        # This fails ahead of the wait, and so leaves a capture that can be ended.
        with torch.cuda.graph(graph):
            torch.cuda.set_sync_debug_mode("error")
            results = outcome(sample)
    except RuntimeError as error:
        if CAPTURE_REFUSAL.search(str(error)):
            return None
        raise
    finally:
        torch.cuda.set_sync_debug_mode("default")
    graph.replay()
    return results


def op_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    if dtype in info.supported_dtypes("cuda") and info.full_name not in NOT_ON_CUDA:
        # An eigenvector's or a singular vector's phase is arbitrary, so autograd refuses this loss.
        differentiable = (
            info.name != "linalg.eig"
            and not (dtype.is_complex and info.name.endswith("_lowrank"))
            and info.supports_autograd
            and dtype in info.supported_backward_dtypes("cuda")
        )
        for sample in info.sample_inputs("cuda", dtype, requires_grad=differentiable):
            yield info.op, (sample.input, *sample.args), sample.kwargs


def sparse_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    for layout in filter(info.supports_sparse_layout, (torch.sparse_coo, torch.sparse_csr)):
        for function, (first, *others), kwargs in itertools.islice(op_samples(info, dtype), 20):
            if first.dim() == 2:
                yield function, (first.detach().to_sparse(layout=layout), *others), kwargs


def error_of(sample: Sample) -> str:
    try:
        outcome(sample)
    except Exception as error:
        return str(error).replace("CPU", "CUDA").replace("cpu", "cuda")[:40]
    return ""


def module_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    for training in (False, True) if dtype in info.supported_dtypes("cuda") else ():
        for sample in info.module_inputs_func(info, "cuda", dtype, True, training=training):
            if sample.forward_input is not None:
                recipe, call = sample.constructor_input, sample.forward_input
                module = info.module_cls(*recipe.args, **recipe.kwargs).to("cuda", dtype).train(training)
                if info.is_lazy:
                    module(*call.args, **call.kwargs)
                yield module, tuple(call.args), call.kwargs


def judge(name: str, samples: Iterator[Sample], count: int) -> tuple[str, str]:
    chosen = list(itertools.islice(samples, 200))
    verdict = ""
    for sample in chosen[:: max(len(chosen) // count, 1)]:
        try:
            expected = outcome(copied(sample, to_host=True))
        except Exception:
            if error_of(copied(sample, to_host=True)) == error_of(copied(sample, to_host=False)):
                continue
            # Only CUDA has it, so all that can be asked is that it runs, and that a graph agrees.
            expected = None
        graphed, eager = (
            graphed_outcome(copied(sample, to_host=False)),
            outcome(copied(sample, to_host=False)),
        )
        expected = expected or [value.cpu() if isinstance(value, torch.Tensor) else value for value in eager]
        require_same(name, eager, expected)
        if graphed is not None:
            require_same(name, graphed, expected)
        verdict = SAME if graphed is not None or verdict == SAME else EAGER_ONLY
    return verdict or "no sample", ""


def judge_compiled(name: str, samples: Iterator[Sample], count: int) -> tuple[str, str]:
    """Inductor's kernels in the Triton interpreter, against the eager ops."""
    chosen = list(itertools.islice(samples, 200))
    verdict = "no sample"
    for sample in chosen[::-1][:: max(len(chosen) // count, 1)][:count]:
        if error_of(copied(sample, to_host=False)):
            continue
        expected = [
            value.cpu() if isinstance(value, torch.Tensor) else value
            for value in outcome(copied(sample, to_host=False))
        ]
        function, args, kwargs = copied(sample, to_host=False)
        torch.compiler.reset()
        compiled = torch.compile(
            function if isinstance(function, torch.nn.Module) else lambda *a, op=function, **k: op(*a, **k)
        )
        require_same(name, outcome((compiled, args, kwargs)), expected)
        verdict = SAME
    return verdict, ""


def work(index: int) -> tuple[str, str, str]:
    name, make_samples, info = subjects[index]
    try:
        compare = judge_compiled if options.compile else judge
        return name, *compare(name, make_samples(info, getattr(torch, options.dtype)), options.samples)
    except Exception as error:
        return (
            name,
            LIMITED if LIMIT in str(error) else DIFFERENT,
            f"{type(error).__name__}: {' '.join(str(error).split())[:300]}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth op and module")
    parser.add_argument("--only", default="", help="a regular expression for the names")
    parser.add_argument("--after", help="begin after the op or module of this name")
    parser.add_argument("--samples", type=int, default=5, help="about this many for each")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--compile", action="store_true", help="instead, compare torch.compile with eager")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    from torch.testing._internal import common_methods_invocations, common_modules

    subjects: list[tuple[str, Any, Any]] = [
        (info.full_name, op_samples, info) for info in common_methods_invocations.op_db
    ]
    for kind in ("unary", "binary", "pointwise", "reduce", "other"):
        subjects += [
            (info.name, op_samples, info)
            for info in getattr(common_methods_invocations, f"foreach_{kind}_op_db")
        ]
    subjects += [
        (info.full_name + " on sparse", sparse_samples, info)
        for info in common_methods_invocations.op_db
        if info.supports_sparse or info.supports_sparse_csr
    ]
    subjects = [subject for subject in subjects if not (options.compile and subject[1] is sparse_samples)]
    subjects += [(info.name, module_samples, info) for info in common_modules.module_db]
    subjects = [subject for subject in subjects if re.search(options.only, subject[0])][:: options.every]
    if options.after:
        subjects = subjects[[subject[0] for subject in subjects].index(options.after) + 1 :]
    counts: collections.Counter[str] = collections.Counter()
    # The database seeds the generator inside each random op's call, which no graph can hold.
    with mock.patch.object(common_methods_invocations, "wrapper_set_seed", lambda op, *a, **k: op(*a, **k)):
        for subject in range(len(subjects)):
            name, verdict, detail = work(subject)
            counts[verdict] += 1
            if verdict in (LIMITED, DIFFERENT):
                print(name, detail, sep="\t", flush=True)
            if "device-side assert" in detail:
                raise SystemExit(f"The device cannot be used after that. To go on, pass --after {name}")
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    raise SystemExit(counts[DIFFERENT] > 0)
