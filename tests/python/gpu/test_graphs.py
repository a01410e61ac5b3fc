"""Capturing and replaying real graphs, and what is listed and timed of them."""

import json

import pytest
import torch
from commands import assert_same_bits, needs_cuda_build, raised
from on_device import BRANCHY, ask_pytorch, graphs_of, info_of


@pytest.fixture
def branchy(here):
    here.write(BRANCHY)
    return here.check("-o", "model.gstep")


def test_the_doctor_finds_the_gpu(here):
    report = json.loads(here.run("doctor", "--json", status=0).stdout)
    assert [report[key]["works"] for key in ("gpu", "cuda_graphs", "cupti")] == [True] * 3, report


def test_all_three_graphs_equal_eager_and_replay_from_the_file(here, branchy):
    assert (branchy["device"], branchy["verdict"], raised(branchy)) == ("cuda", "replayable", [])
    graphs = graphs_of(branchy)
    assert {name: (graph["agreement"], graph["replays"]) for name, graph in graphs.items()} == dict.fromkeys(
        ("model-graph", "one-stream", "multi-stream"), ("identical", 4)
    )
    assert graphs["multi-stream"]["streams"] == 3
    assert graphs["one-stream"]["nodes"] == graphs["model-graph"]["nodes"]

    x, output, branch = ask_pytorch(
        here,
        """
        model, _ = make()
        x = torch.rand(2, 3, 8, 8)
        with torch.no_grad():
            answer = x, model(x), model.branches[1](model.norm(model.stem(x)).relu())
    """,
    )
    for streams in (1, 2, 0):
        assert_same_bits(here.replay("--streams", streams, inputs=[x])["output.0"], output)
    assert_same_bits(here.replay("--until", "branches.1", inputs=[x])["output.0"], branch)


def test_nodes_and_their_times_belong_to_ops_modules_and_lines(here, branchy):
    info = info_of(here)
    nodes = info["gpu"]["nodes"]
    lines = (here / "model.py").read_text().splitlines()
    here.run("export", "model.gstep", "--view", "graph", "-o", "graph.json", status=0)
    tasks = json.loads((here / "graph.json").read_text())["tasks"]
    assert [node for task in tasks for node in task["nodes"]] == nodes
    assert all(task["nodes"] and all(node["op"] == task["id"] for node in task["nodes"]) for task in tasks)
    for node in nodes:
        assert node["needs"] == ([node["id"] - 1] if node["id"] else [])
        assert node["time_ns"] > 0
        if node["kind"] == "kernel":
            assert (
                node["name"] and not node["name"].startswith("_Z") and min(node["grid"] + node["block"]) > 0
            )
    sines = [node for node in nodes if "sin" in node["title"]]
    assert len(sines) == 3 and all(".sin()" in lines[node["line"] - 1] for node in sines)
    assert {"stem", "norm", "branches.2", "head"} <= {node["module"] for node in nodes}
    listing = here.run("info", "model.gstep", "--nodes", status=0).stdout
    assert sines[0]["title"] in listing and f"model.py:{sines[0]['line']}" in listing

    traces = {trace["execution"]: trace for trace in info["gpu"]["traces"]}
    assert {name: (trace["dropped"], trace["unmatched"]) for name, trace in traces.items()} == dict.fromkeys(
        ("eager", "one-stream", "multi-stream"), (0, 0)
    )
    assert traces["one-stream"]["timed"] == len(nodes)
    here.run("export", "model.gstep", "--view", "timeline", "-o", "trace.json", status=0)
    events = json.loads((here / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "cudaGraphLaunch" for event in events) == 2
    assert sum(event["args"].get("node") == sines[0]["id"] for event in events) == 3
    assert any(event.get("cat") == "launch" and event["args"].get("op") == sines[0]["op"] for event in events)


def test_a_training_step_with_dropout_carries_its_state(here):
    here.write(BRANCHY)
    result = here.check(
        "--train", "--warm-ups", 1, "--no-timing", "-o", "model.gstep", target="model.py:training"
    )
    assert (result["verdict"], raised(result)) == ("replayable", [])
    assert {graph["agreement"] for graph in graphs_of(result).values()} == {"identical"}
    assert info_of(here)["backward_ops"] > 0
    # Op by op or as a graph, the second replay draws new numbers and starts from the first's statistics.
    last = info_of(here)["gpu"]["nodes"][-1]["op"]
    once, twice = (here.replay("--replays", count, "--streams", 0) for count in (1, 2))
    assert not torch.equal(once["output.0"], twice["output.0"])
    assert twice["state.norm.num_batches_tracked"] == once["state.norm.num_batches_tracked"] + 1
    stepped = here.replay("--replays", 2, "--until", last)["output.0"]
    assert any(value.shape == stepped.shape and torch.equal(value, stepped) for value in twice.values())


def test_memory_that_crosses_streams_is_not_reused_under_its_reader(here):
    here.write("""
        def make():
            def step(x):
                shared = x.sin()
                chain = shared.cos()
                slow = [(shared * n).tanh().exp().sqrt() + shared for n in range(1, 5)]
                for _ in range(12):
                    chain = chain.cos() + 1
                return chain + sum(slow)
            return step, (torch.randn(64, 64),)
    """)
    graph = graphs_of(here.check("--retraces", 12, "--no-timing"))["multi-stream"]
    assert (graph["agreement"], graph["replays"]) == ("identical", 13)


def test_own_streams_generators_pinned_copies_and_autocast_are_replayable(here):
    result = here.check_labelled("""
        def make():
            side, own = torch.cuda.Stream(), torch.Generator("cuda").manual_seed(1)
            weight, table = torch.randn(8, 8), torch.arange(8.0, device="cpu").pin_memory()

            def step(x):
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    noise = torch.randn(x.shape, generator=own, device=x.device)
                with torch.autocast("cuda", torch.bfloat16):
                    y = x @ weight
                torch.cuda.current_stream().wait_stream(side)
                return y + noise + table.to(x.device, non_blocking=True)
            return step, (torch.randn(4, 8),)
    """)
    assert {graph["agreement"] for graph in graphs_of(result).values()} == {"identical"}


def test_only_streams_that_share_bytes_without_a_wait_race(here):
    here.check_labelled("""
        def make():
            first, second, third = (torch.cuda.Stream() for _ in range(3))
            done, rows = torch.cuda.Event(), torch.tensor([0, 1])

            def step(x):
                main = torch.cuda.current_stream()
                columns, halves, picked, shared = (torch.zeros_like(x) for _ in range(4))
                first.wait_stream(main), second.wait_stream(main)
                with torch.cuda.stream(first):
                    columns[:, ::2] = x[:, :4]
                    torch.add(halves[:1], 1, out=halves[1:2])
                    picked.index_fill_(0, rows, 1)
                    early = x * 2
                    done.record()
                    unused = shared + 1
                with torch.cuda.stream(second):
                    columns[:, 1::2] = x[:, 4:]
                    torch.add(halves[:1], 2, out=halves[2:3])
                    picked.index_fill_(0, rows + 2, 2)  # expect: stream-race
                    second.wait_event(done)
                third.wait_stream(second)
                with torch.cuda.stream(third):
                    late = early + 1
                    shared.zero_()  # expect: stream-race
                main.wait_stream(first), main.wait_stream(third)
                return columns + halves + picked + late + unused
            return step, (torch.randn(4, 8),)
    """)


def test_without_cupti_the_check_goes_on_and_says_why(here):
    here.write(
        BRANCHY
        + """
    def profiled():
        global profiler
        profiler = torch.profiler.profile(activities=torch.profiler.supported_activities())
        profiler.start()
        return make()
    """
    )
    result = here.check("-o", "model.gstep", target="model.py:profiled")
    assert result["verdict"] == "replayable" and "torch.profiler" in result["gpu"]["untimed_because"]
    assert result["gpu"]["traces"] == [] and result["schedule"]["measured"]["multi_stream"]["runs"] >= 3
    assert {node["time_ns"] for node in info_of(here)["gpu"]["nodes"]} == {None}
    here.run("export", "model.gstep", "--view", "timeline", "-o", "trace.json", status=0)
    assert "Graph on 1 stream" in (here / "trace.json").read_text()


@needs_cuda_build
def test_it_is_said_when_another_profiler_holds_cupti(here, virtual_only):
    subscribe = "import ctypes; c = ctypes.CDLL(None); c.cuptiSubscribe(None, c.cudaProfilerStop, None)"
    here.write(f"{BRANCHY}\n    {subscribe}")
    assert "another profiler holds CUPTI" in here.run("check", "model.py:make", status=0).stdout


def test_the_device_follows_the_model_unless_one_is_named(here):
    here.write("def make():\n    return nn.Linear(2, 2).cpu().eval(), (torch.ones(2, device='cpu'),)")
    assert here.check("--no-timing")["device"] == "cpu"
    assert "all on the CPU" in here.run("check", "model.py:make", "--device", "cuda", status=2).stderr
    here.write("def make():\n    return torch.sin, (torch.ones(2, device='cuda'),)")
    assert "--device cuda" in here.run("check", "model.py:make", "--device", "cpu", status=2).stderr


def test_a_target_that_draws_from_a_cpu_generator_gets_the_same_numbers_on_the_gpu(here):
    here.write("""
        def make():
            x = torch.randn(5, generator=torch.Generator().manual_seed(3), requires_grad=True)
            assert x.is_cuda and x.is_leaf and x.requires_grad
            return torch.neg, (x.detach(),)
    """)
    assert here.check("--no-timing", "-o", "model.gstep")["verdict"] == "replayable"
    assert_same_bits(here.replay()["output.0"], -torch.randn(5, generator=torch.Generator().manual_seed(3)))


def test_a_gpu_capture_against_a_cpu_capture_and_on_a_machine_without_a_gpu(here, tmp_path):
    here.write("""
        def make():
            weight = torch.linspace(-1, 1, 16, device="cpu").view(4, 4).to(torch.empty(0).device)
            return lambda x: (x * weight).relu(), (torch.arange(16.0).view(4, 4),)
    """)
    for name in ("cpu", "cuda"):
        here.check("--device", name, "--no-timing", "-o", f"{name}.gstep")
    assert [info_of(here, f"{name}.gstep")["device"] for name in ("cpu", "cuda")] == ["cpu", "cuda"]
    here.run("diff", "cpu.gstep", "cuda.gstep", status=0)
    here.run("diff", "cuda.gstep", "cpu.gstep", status=0)

    laptop = type(here)(tmp_path)
    assert info_of(laptop, "cuda.gstep")["gpu"]["nodes"]
    assert "the CPU's kernels" in laptop.run("replay", "cuda.gstep", "--save", "out.npy", status=0).stderr
