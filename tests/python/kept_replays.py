"""Programs whose kept replays must give what they saw, on the virtual GPU and on a real one."""

import json

import torch
from commands import assert_same_bits, raised

TRAINING = """
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.3), nn.Linear(16, 1)).cuda()
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)
    x = torch.randn(4, 8, device="cuda")

    def step():
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    seen = {}
    for replay in range(1, 704):
        x.normal_()
        graph.replay()
        if replay >= 700:
            seen[replay] = {"output.0": loss.cpu(), "state.model.0.weight": model[0].weight.detach().cpu()}
    torch.save(seen, "seen.pt")
"""

# Its weights change between the replays, and once more after the last.
SERVING = """
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 2)).cuda().requires_grad_(False)
    staged = torch.zeros(4, 8).pin_memory()
    graphs = []
    for rows in (4, 2):
        x = torch.zeros(rows, 8, device="cuda")
        model(x)
        graphs.append([torch.cuda.CUDAGraph(), x])
        with torch.cuda.graph(graphs[-1][0]):
            x.copy_(staged[:rows], non_blocking=True)
            graphs[-1].append(model(x))
    seen = {}
    for replay in range(1, 6):
        for number, (graph, x, y) in enumerate(graphs, 1):
            staged.normal_()
            graph.replay()
            seen[number, replay] = {"output.0": y.cpu()}
        if replay in (2, 5):
            model[0].weight.mul_(1.5)
    torch.save(seen, "seen.pt")
"""

COMPILED = """
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.2)).cuda().requires_grad_(False)

    @torch.compile(mode="reduce-overhead")
    def step(batch):
        hidden = model(batch)
        return (hidden.abs() + batch).sqrt()  # expect: non-finite

    seen = []
    for call in range(8):
        batch = torch.rand(4, 8, device="cuda") - 100 * (call == 5)
        seen.append(step(batch).cpu())
    torch.save(seen, "seen.pt")
"""

NON_FINITE = """
    def capture(function, *tensors):
        function(*tensors)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = function(*tensors)
        return graph, result

    x, y, z = (torch.ones(4, device="cuda") for _ in range(3))
    weight = torch.ones(4, device="cuda")
    made, logarithm = capture(lambda x: (x * weight).log() + 1, x)  # expect: non-finite
    passed_on, doubled = capture(lambda y: y * 2, y)
    came_in, total = capture(lambda z: z.cumsum(0), z)
    masked, scores = capture(lambda x: x.masked_fill(x > 0, float("-inf")), x)
    for replay in range(1, 8):
        x.fill_(-1 if replay in (3, 6) else 2)
        made.replay()
        y.copy_(logarithm.exp())
        passed_on.replay()
        z.copy_(torch.tensor([1, float("nan") if replay == 5 else 0, 1, 1]))  # expect: non-finite
        came_in.replay()
        masked.replay()
"""


def kept(report):
    return [{entry["replay"]: entry["reason"] for entry in one["kept_replays"]} for one in report["captures"]]


def assert_replay_gives(here, capture, seen, *options):
    done = here.run("replay", capture, "--save", "out.safetensors", *options, status=0)
    assert "warning" not in done.stderr
    outputs = here.load("out.safetensors")
    for name, expected in seen.items():
        assert_same_bits(outputs[name], expected)


def check_training(here, python):
    report, _ = here.run_labelled(TRAINING, "--keep-replays", "7,700-701", status=0, python=python)
    assert kept(report) == [{7: "requested", 700: "requested", 701: "requested", 703: "last"}]
    seen = torch.load(here / "seen.pt")
    for replay in (700, 703):
        assert_replay_gives(here, f"out/graph-1.gstep@replay-{replay}", seen[replay])


def check_serving(here, python):
    report, _ = here.run_labelled(SERVING, "--keep-replays", "1,3", status=0, python=python)
    assert kept(report) == [{1: "requested", 3: "requested", 5: "last"}] * 2
    seen = torch.load(here / "seen.pt")
    for graph, replay in ((1, 1), (1, 5), (2, 3)):
        assert_replay_gives(here, f"out/graph-{graph}.gstep@replay-{replay}", seen[graph, replay])


def check_compiled(here, python):
    report, _ = here.run_labelled(COMPILED, status=0, python=python)
    # The first call is a warm-up.
    assert kept(report) == [{5: "non-finite", 7: "last"}]
    inputs = json.loads(here.run("info", "out/graph-1.gstep", "--json").stdout)["inputs"]
    assert [port["path"] for port in inputs] == ["batch"]
    seen = torch.load(here / "seen.pt")
    for replay in (5, 7):
        assert_replay_gives(
            here, f"out/graph-1.gstep@replay-{replay}", {"output.0": seen[replay]}, "--run-kernels"
        )


def check_non_finite(here, python):
    report, _ = here.run_labelled(NON_FINITE, status=0, python=python)
    firsts = [3, 3, 5, 1]
    assert kept(report) == [{first: "non-finite", 7: "last"} for first in firsts]
    assert [len(raised(capture)) for capture in report["captures"]] == [1, 0, 1, 0]
    made, came_in = (report["captures"][index]["findings"][0] for index in (0, 2))
    assert (made["replay"], came_in["replay"]) == (3, 5)
    assert made["message"].startswith("In replay 3, log makes 4 NaNs from finite operands")
    assert came_in["message"].startswith("Replay 5 begins with 1 NaN in ")
