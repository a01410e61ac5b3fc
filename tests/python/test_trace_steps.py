"""Two traces are compared over the same number of steps."""

import json

import pytest
from traces import PUBLIC, call, host, needs_public, work, write_trace

KERNELS = ("embed", "gemm", "relu", "loss", "update")


def loop(steps, marked_by, gemm_us=40, kernels=KERNELS):
    """The GPU runs two steps behind the host."""
    events = []
    for step in range(steps):
        start, first_call = 1000 + 300 * step, 100 + 10 * step
        if marked_by == "graph":
            events.append(call("cudaGraphLaunch", start + 10, 5, first_call))
        elif marked_by.startswith("Optimizer"):
            events.append(host(marked_by, start + 45, 20, "user_annotation"))
        elif marked_by:
            events.append(host(marked_by.format(step), start, 290, "user_annotation"))
        for index, name in enumerate(kernels):
            correlation = first_call + (0 if marked_by == "graph" else index)
            if marked_by != "graph":
                events.append(call("cudaLaunchKernel", start + 10 + 10 * index, 5, correlation))
            events.append(
                work(name, start + 600 + 55 * index, gemm_us if name == "gemm" else 10, correlation)
            )
    return events


def diff(here, left, right, *options, status):
    names = write_trace(here, left, "a.json"), write_trace(here, right, "b.json")
    return json.loads(here.run("diff", *names, "--json", *options, status=status).stdout)


@pytest.mark.parametrize(
    "marked_by", ["ProfilerStep#{}", "iteration {}", "Optimizer.step#SGD.step", "graph", ""]
)
def test_more_steps_are_no_difference_but_a_slower_kernel_is(here, marked_by):
    three = loop(3, "ProfilerStep#{}")
    same = diff(here, three, loop(9, marked_by), status=0)
    assert same["compared_steps"] == 3 and same["left"]["time_ns"] == same["right"]["time_ns"] == 240_000
    assert same["right"]["left_out"]["count"] == 30
    slower = diff(here, three, loop(9, marked_by, gemm_us=50), status=1)
    assert [kernel["name"] for kernel in slower["kernels"] if kernel["time_differs"]] == ["gemm"]
    assert diff(here, three, loop(9, marked_by), "--whole", status=1)["right"]["count"] == 45


def test_work_from_before_the_trace_and_a_cut_step_are_left_out(here):
    earlier = [work("gemm", 1000 + 50 * index, 40, 5 + index) for index in range(6)]
    cut = earlier + loop(5, "ProfilerStep#{}")[:-3]
    result = diff(here, loop(5, "ProfilerStep#{}"), cut, status=0)
    assert result["compared_steps"] == 4 and result["right"]["left_out"]["count"] == 6 + 3


def test_layers_are_not_taken_for_steps(here):
    def model(layers):
        names = ["embed", *["norm", "qkv", "attention", "mlp"] * layers, "head"]
        ranges = [host(f"layer {layer}", 1010 + 40 * layer, 40, "user_annotation") for layer in range(layers)]
        return ranges + [work(name, 1000 + 10 * index, 5, 0) for index, name in enumerate(names)]

    assert diff(here, model(6), model(12), status=1)["compared_steps"] == 0


@needs_public
def test_the_rtx_5080_is_not_slower_with_graphs(here):
    names = [PUBLIC / f"kineto/rtx5080_{name}.json.gz" for name in ("eager", "graph_replay")]
    result = json.loads(here.run("diff", *names, "--json", status=1).stdout)
    assert result["compared_steps"] == 7 and result["right"]["left_out"]["count"] == 75
    assert result["right"]["step_ns"] < result["left"]["step_ns"] / 2
