"""Stopping a graph at its nodes, and looking at tensors that lie on the device."""

import math
import random
import subprocess

import pytest
import torch
from commands import assert_same_bits, needs_cuda_build
from debugging import Debugged
from engine_client import Refusal
from on_device import BRANCHY, TWO_KERNELS

LAST = 10**6


def test_each_stop_in_any_order_equals_the_op_by_op_replay(debug):
    capture = debug(
        BRANCHY + "\n    evaluating, make = make, lambda: (Net().train(), evaluating()[1])",
        train=True,
        warm_ups=1,
    )
    capture.engine.scenario = {"replays": 2}
    ops = [op for op in capture.ops if op["kind"] == "work" and op["outs"]]
    moves = [(replay, op) for replay in (0, 1) for op in ops]
    random.Random(0).shuffle(moves)
    for replay, op in moves:
        query = {"replay": replay, "position": op["id"] + 1, "tensor": op["outs"][0]}
        assert_same_bits(capture.value(query | {"kernel": LAST}), capture.value(query))
        assert capture.engine.ask("statistics", query=query | {"kernel": LAST})["warning"] == ""


def test_a_stop_inside_an_op_shows_its_unfinished_result(debug, here):
    capture = debug(
        TWO_KERNELS
        + """
    def make():
        return lambda x: add_then_double(x).neg_(), (torch.arange(4.0),)
    """
    )
    result = capture.result("tests::add_then_double")
    assert [capture.value(result | {"kernel": kernel}).tolist() for kernel in (1, 0, 1)] == [
        [2, 4, 6, 8],
        [1, 2, 3, 4],
        [2, 4, 6, 8],
    ]
    saved = here.replay("--until", "node:0", "--import", capture.source, capture=capture.file)
    assert saved["output.0"].tolist() == [1, 2, 3, 4]
    assert (
        "no node 3"
        in here.run("replay", capture.file, "--until", "node:3", "--save", "x.npy", status=2).stderr
    )


def test_what_ifs_reach_a_graph_only_before_its_launch(debug):
    capture = debug("""
        def make():
            weight = torch.ones(3)
            return lambda x: (x * weight).neg(), (torch.arange(3.0),)
    """)
    output = capture.output(kernel=LAST)
    assert capture.value(output).tolist() == [0, -1, -2]
    capture.engine.scenario = {
        "edits": [{"target": {"position": 0, "tensor": capture.op("mul")["ins"][1]}, "value": "5"}]
    }
    assert capture.value(output).tolist() == [0, -5, -10]
    capture.engine.scenario = {"edits": [{"target": capture.result("mul"), "value": "7"}]}
    assert capture.value(capture.output()).tolist() == [-7, -7, -7]
    with pytest.raises(Refusal, match="middle of a launch"):
        capture.value(output)


def test_a_graph_that_does_not_repeat_itself_is_not_vouched_for(debug):
    capture = debug("""
        calls = torch.zeros(1, device="cuda")

        @torch.library.custom_op("tests::counted", mutates_args=())
        def counted(x: torch.Tensor) -> torch.Tensor:
            return x + calls.add_(1)

        def make():
            return lambda x: counted(x.sin()), (torch.ones(3),)
    """)
    warning = capture.engine.ask("statistics", query=capture.result("sin", kernel=0))["warning"]
    assert "does not give the same bits twice" in warning and "output.0" in warning


@needs_cuda_build
def test_a_stop_that_changes_the_result_is_reported(debug, virtual_only):
    capture = debug("""
        import ctypes

        @ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_float))
        def add_one(address):
            address[0] += 1

        @torch.library.custom_op("tests::on_host", mutates_args=("x",))
        def on_host(x: torch.Tensor) -> None:
            stream, address = map(ctypes.c_void_p, (torch.cuda.current_stream().cuda_stream, x.data_ptr()))
            ctypes.CDLL(None).cudaLaunchHostFunc(stream, add_one, address)

        def make():
            def step(x):
                y = x.sin()
                on_host(x)
                return y + x
            return step, (torch.ones(3),)
    """)
    warning = capture.engine.ask("statistics", query=capture.result("sin", kernel=0))["warning"]
    assert "does not give what it gives unstopped" in warning and "1 later node has run too" in warning


SAMPLES = """
    def values():
        torch.manual_seed(0)
        large = torch.randn(3, 1500, 1000, device="cpu")
        large[2, 1400, 7], large[2, 1499, 9], large[0, 3, 3], large[1, :2] = math.nan, math.nan, -math.inf, 0
        small = torch.randn(5, 6, device="cpu")
        whole = torch.arange(-9, 90, device="cpu").view(9, 11)
        return large, small.half().t(), torch.complex(small, small.flip(0)), whole, whole > 4, small[0, 0]

    def make():
        return lambda *given: [x.clone() for x in given], [x.to(torch.empty(0).device) for x in values()]
"""


def test_the_device_gives_the_figures_that_the_host_gives(debug, engine, here):
    source = "\n    import math" + SAMPLES
    captures = debug(source), Debugged(engine, here, source, device="cpu")
    slices = [
        (0, ""),
        (0, "::-1, 1499:2:-3, 5:"),
        (1, ""),
        (2, "::-1"),
        (3, ""),
        (4, ""),
        (5, ""),
        (3, "0:0"),
    ]
    for index, text in slices:
        answers = []
        for capture in captures:
            query = capture.output(index, slice=text)
            figures = capture.engine.ask("statistics", query=query)
            del figures["effort"]
            window = {"first_row": 1398 if index == 0 else 0, "rows": 4, "columns": 12}
            cells = capture.engine.ask("cells", query=query, window=window)
            histogram = capture.engine.ask("histogram", query=query)
            if index == 0:
                picture = {
                    "plane": 2,
                    "window": {"rows": 50, "columns": 90},
                    "row_step": 9,
                    "column_step": 9,
                    "range": 5,
                }
                capture.engine.ask("picture", query=query, picture=picture)
            answers.append((figures, cells, histogram["counts"], capture.engine.payload))
        on_gpu, on_cpu = answers
        assert on_gpu[1:] == on_cpu[1:]
        for key, expected in on_cpu[0].items():
            assert (
                math.isclose(on_gpu[0][key], expected, rel_tol=1e-9, abs_tol=1e-12)
                if type(expected) is float
                else on_gpu[0][key] == expected
            ), (index, key)


def test_differences_histories_searches_and_scripts_work_on_the_device(debug, here, device):
    capture = debug("""
        def make():
            def step(x):
                y = x * 2
                y.index_fill_(0, torch.arange(2, device=x.device), 2.0)
                return (y + torch.rand_like(y)).log()
            return step, (torch.arange(4.0),)
    """)
    history = capture.engine.ask("history", query=capture.result("index_fill_"), index=[2])["writes"]
    assert [(write["after"], write["passed_over"]) for write in history] == [("4", False), ("4", True)]

    edit = {"target": capture.result("mul", slice="3"), "value": "-50"}
    capture.engine.scenario = {"edits": [edit], "reference": "unedited"}
    figures = capture.engine.ask("statistics", query=capture.result("add", side="difference"))
    assert (figures["zeros"], figures["worst"], round(figures["minimum"])) == (3, 3, -56)
    assert "log" in capture.engine.ask("first_nan")["message"]

    capture.engine.ask(
        "script", replay_position={"position": capture.op("rand_like")["id"]}, staged=here / "op.py"
    )
    subprocess.run([device.python, here / "op.py"], env=device.environment, check=True)
    assert torch.isnan(capture.value(capture.output())).tolist() == [False, False, False, True]
