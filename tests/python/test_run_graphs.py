"""The three capture APIs and Nimble under `graphstep run`, used rightly and wrongly, with CUDA emulated.

The programs assert their own results against eager PyTorch.
"""

import json

from commands import assert_same_bits
from safetensors.torch import load_file

NETWORK = """
torch.manual_seed(0)
def network():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)).cuda()
def batch(rows=3):
    return torch.randn(rows, 4, device="cuda")
"""


def program(source):
    return "\n".join("        " + line for line in NETWORK.splitlines()) + source


def test_a_whole_training_step_equals_eager(here):
    report, done = here.run_labelled(
        program("""
        import copy
        from safetensors.torch import save_file
        model = nn.Sequential(network(), nn.BatchNorm1d(2), nn.Dropout(0.2)).to("cuda")
        twin = copy.deepcopy(model)
        optimizer, twins = (torch.optim.Adam(m.parameters(), capturable=True) for m in (model, twin))
        def step(module, optimizer, x):
            optimizer.zero_grad(set_to_none=True)
            loss = module(x).square().mean()
            loss.backward()
            nn.utils.clip_grad_norm_(module.parameters(), 0.1)
            optimizer.step()
            return loss
        x, side = batch(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for pair in [(model, optimizer), (twin, twins)] * 2:
                torch.manual_seed(1)
                step(*pair, x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            assert torch.cuda.is_current_stream_capturing()
            static_loss = step(model, optimizer, x)
        assert not torch.cuda.is_current_stream_capturing()
        losses = []
        for number in range(4):
            assert all(map(torch.equal, model.state_dict().values(), twin.state_dict().values()))
            x.copy_(batch()) if number else None
            state = torch.cuda.get_rng_state()
            graph.replay()
            losses.append(static_loss.detach().cpu())
            torch.cuda.set_rng_state(state)
            assert static_loss.item() == step(twin, twins, x).item()
        assert len(set(map(float, losses))) == 4
        save_file({"first": losses[0]}, "losses.safetensors")
        """),
        status=0,
    )
    [capture] = report["captures"]
    assert (capture["verdict"], capture["rank"], capture["emulated"]) == ("replayable", 0, True)
    assert report["emulated"] and "CUDA is emulated" in done.stderr and done.stdout == ""
    assert json.loads(here.run("info", capture["file"], "--json").stdout)["ops"] == capture["ops"] > 50
    replayed = here.replay(capture=capture["file"])
    assert_same_bits(replayed["output.0"], load_file(here / "losses.safetensors")["first"])
    assert "grad.model.0.0.weight" in replayed


def test_right_uses_give_no_findings(here):
    report, _ = here.run_labelled(
        program("""
        torch.set_grad_enabled(False)
        model = network()

        graphs, outputs, pool = {}, {}, torch.cuda.graph_pool_handle()
        for rows in (2, 3):
            graph, x = torch.cuda.CUDAGraph(), batch(rows)
            with torch.cuda.graph(graph, pool=pool):
                y = model(x)
            graphs[rows], outputs[rows] = (graph, x, y), y
        for rows in (2, 3, 2, 3, 2):
            graph, x, y = graphs[rows]
            same = outputs[rows]
            x.copy_(batch(rows))
            graph.replay()
            assert torch.equal(y, model(x)) and torch.equal(same, y)

        class Runner:
            def __init__(self):
                self.graph, self.x = torch.cuda.CUDAGraph(), batch()
                with torch.cuda.stream(torch.cuda.Stream()):
                    self.graph.capture_begin()
                    result = {"scores": model(self.x)}
                    self.graph.capture_end()
                self.graph.replay()
                self.result, self.last = result, result["scores"][-1]
            def __call__(self, x):
                result = self.result
                self.x.copy_(x)
                self.graph.replay()
                assert torch.equal(result["scores"][-1], self.last)
                return result["scores"]
        runner, kept = Runner(), []
        for x in (batch(), batch(), batch()):
            scores = runner(x)
            row = scores[0]
            kept.append((x, scores.clone(), row.tolist()))
        assert all(torch.equal(model(x), scores) for x, scores, _ in kept)

        first, second, static = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph(), batch()
        x, staging = static, torch.zeros(3, 4).pin_memory()
        with torch.cuda.graph(first):
            static.copy_(staging, non_blocking=True)
            order = model(x).argsort(1)
        with torch.cuda.graph(second, pool=first.pool()):
            picked = x.gather(1, order)
        del order
        for x in torch.randn(3, 3, 4):
            staging.copy_(x)
            first.replay()
            second.replay()
            assert torch.equal(picked.cpu(), x.gather(1, model(x.cuda()).argsort(1).cpu()))
        """),
        status=0,
    )
    assert len(report["captures"]) == 5


def test_dead_inputs(here):
    report, _ = here.run_labelled(
        program("""
        torch.set_grad_enabled(False)
        def capture(function):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                output = function()
            return graph, output

        model, graph, x = network(), torch.cuda.CUDAGraph(), batch()
        with torch.cuda.graph(graph):
            y = model(x)
        for _ in range(3):
            x = batch()  # expect: dead-input
            graph.replay()

        def kept_alive():
            graph, x, history = torch.cuda.CUDAGraph(), batch(), []
            with torch.cuda.graph(graph):
                y = model(x)
            x.copy_(batch())
            graph.replay()
            history.append(x)
            x = batch()  # expect: dead-input
            graph.replay()
        kept_alive()

        def forgets_its_input():
            x = batch()
            return capture(lambda: model(x))
        graph, y = forgets_its_input()  # expect: dead-input
        graph.replay()

        class Owner:
            def __init__(self):
                self.model, self.x, self.graph = network(), batch(), torch.cuda.CUDAGraph()
                with torch.cuda.graph(self.graph):
                    self.y = self.model(self.x)
        owner = Owner()
        optimizer = torch.optim.SGD(owner.model.parameters())
        owner.model[0].weight = nn.Parameter(torch.zeros(8, 4, device="cuda"))  # expect: dead-input
        owner.graph.replay()

        state, graph = batch(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            state = state + 1  # expect: dead-input
        graph.replay()

        data, graph = batch(6), torch.cuda.CUDAGraph()
        rows = data[:3]
        with torch.cuda.graph(graph):
            y = model(rows)
        rows = data[3:]  # expect: dead-input
        graph.replay()

        never_replayed, _ = capture(lambda: model(x))
        del model
        """),
        status=1,
    )
    first = report["captures"][0]
    [finding] = first["findings"]
    assert first["verdict"] == "not-replayable" and finding["message"].startswith("x is freed at train.py:")
    assert [entry["line"] - finding["line"] for entry in finding["consequences"]] == [-2, 1]
    assert json.loads(here.run("info", first["file"], "--json").stdout)["verdict"] == "not-replayable"
    assert report["captures"][-1]["findings"] == []


def test_overwritten_outputs(here):
    report, _ = here.run_labelled(
        program("""
        torch.set_grad_enabled(False)
        model, graph, x = network(), torch.cuda.CUDAGraph(), batch()
        with torch.cuda.graph(graph):
            y = model(x)
            result = {"y": y, "mean": y.mean()}
        def replay():
            x.copy_(batch())
            graph.replay()
            return y

        outputs, rows, pairs, results, unread = [], [], [], {}, []
        for step in range(3):
            x.copy_(batch())
            graph.replay()
            outputs.append(y)  # expect: overwritten-output
            rows.append(y[0].detach())  # expect: overwritten-output
            pairs.append((step, y))  # expect: overwritten-output
            results[step] = result  # expect: overwritten-output
            unread.append(y[1])
        assert torch.equal(torch.stack(outputs)[0], y)
        print(rows[0], pairs[0][1].tolist(), results[0]["mean"].item(), unread[-1])

        def compare():
            before = replay()  # expect: overwritten-output
            after = replay()
            return after - before
        assert not compare().any()

        torch.stack([replay() for _ in range(3)])  # expect: overwritten-output
        replay() - replay()  # expect: overwritten-output

        counter, counting, counts = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph(), []
        with torch.cuda.graph(counting):
            counter += 1
        for _ in range(2):
            counting.replay()
            counts.append(counter)  # expect: overwritten-output
        assert torch.cat(counts).tolist() == [2, 2]

        previous = None
        for step in range(3):
            replay()
            if previous is not None:
                assert torch.equal(previous, y)
            previous = y  # expect: overwritten-output
        """),
        status=1,
    )
    finding = report["captures"][0]["findings"][0]
    lines = [finding["line"], *(entry["line"] for entry in finding["consequences"])]
    assert [line - lines[0] for line in lines] == [0, -1, 5]
    assert all(f"train.py:{line}" in finding["message"] for line in lines)


def test_what_cuda_would_refuse_is_refused_with_every_cause(here):
    report, done = here.run_labelled(
        program("""
        model, x, on_host = network(), batch(), torch.ones(4)
        def refused(function, message="stream is capturing"):
            graph = torch.cuda.CUDAGraph()
            try:
                with torch.cuda.graph(graph):
                    function()
            except RuntimeError as error:
                assert message in str(error), error
            else:
                raise SystemExit("it was captured")
        def several():
            y = model(x)
            print(y.sum().item())  # expect: host-sync
            y = y[y > 0]  # expect: dynamic-shape
            torch.cuda.synchronize()  # expect: host-sync
        refused(several)
        refused(lambda: x + on_host.cuda())  # expect: host-tensor
        refused(lambda: x * torch.arange(4), "same device")  # expect: host-tensor
        refused(lambda: x * torch.tensor([1, 2, 3, 4], device=x.device))  # expect: host-tensor
        refused(lambda: x.cpu())  # expect: host-sync
        optimizer = torch.optim.Adam(model.parameters())
        refused(lambda: optimizer.step(), "capturable is False")  # expect: capture-error
        # When a capture fails, PyTorch stays on its stream.
        torch.cuda.set_stream(torch.cuda.default_stream())
        try:
            torch.cuda.CUDAGraph().capture_begin()
        except RuntimeError as error:
            print(error)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            x.tolist()  # expect: host-sync
        """),
        status=3,
    )
    assert "non-default stream" in done.stdout and report["findings"] == []
    assert {capture["verdict"] for capture in report["captures"]} == {"not-replayable"}


def test_the_hosts_work_is_not_replayed(here):
    here.run_labelled(
        """
        total, steps, graph = torch.zeros(2, device="cuda"), torch.tensor(1.0), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            steps += 1  # expect: frozen-value
            total += steps
        assert total.tolist() == [0, 0] and steps == 2
        steps += 10
        graph.replay()
        graph.replay()
        assert total.tolist() == [4, 4] and steps == 12

        weight = nn.Parameter(torch.zeros(1, device="cuda"))
        weight.grad, graph = torch.ones_like(weight), torch.cuda.CUDAGraph()
        optimizer = torch.optim.SGD([weight], lr=1)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        with torch.cuda.graph(graph):
            optimizer.step()  # expect: frozen-value
        for _ in range(3):
            graph.replay()
            scheduler.step()
        assert weight.item() == -3

        graph = torch.cuda.CUDAGraph()
        optimizer.zero_grad()
        with torch.cuda.graph(graph):
            weight.square().sum().backward()
        optimizer.zero_grad()  # expect: lost-gradient
        graph.replay()

        with torch.cuda.graph(torch.cuda.CUDAGraph()):  # expect: empty-graph
            result = steps * 2
        """,
        status=1,
    )


def test_graphed_callables(here):
    report, _ = here.run_labelled(
        program("""
        import copy
        model = nn.Sequential(network(), nn.Unflatten(1, (1, 2)), nn.MaxPool1d(2))
        twin = copy.deepcopy(model)
        model = torch.cuda.make_graphed_callables(model, (batch(),))
        for x in (batch(), batch(), batch()):
            for module in (model, twin):
                module.zero_grad()
                module(x).square().sum().backward()
                torch.optim.SGD(module.parameters(), 0.1).step()
        assert all(map(torch.equal, model.parameters(), twin.parameters()))

        other = torch.cuda.make_graphed_callables(network(), (batch(),))
        anchor = other(batch())  # expect: overwritten-output
        positive = other(batch())
        assert (anchor - positive).norm() == 0
        other[2].bias.data = torch.zeros(2, device="cuda")  # expect: dead-input
        other(batch())

        def clipped(x):
            return x / max(x.norm().item(), 1)  # expect: host-sync
        torch.cuda.make_graphed_callables(clipped, (batch(),))
        """),
        status=3,
    )
    verdicts = [capture["verdict"] for capture in report["captures"]]
    assert verdicts == ["replayable", "replayable", "not-replayable", "replayable", "not-replayable"]
    assert report["captures"][0]["target"].startswith(
        "the forward graph of make_graphed_callables at train.py:"
    )
    assert report["captures"][1]["target"].startswith("the backward graph")


def test_nimbles_examples(here):
    report, _ = here.run_labelled(
        """
        import copy
        import torchvision
        torch.manual_seed(0)
        model = torchvision.models.resnet50().cuda().eval()
        nimble_model = torch.cuda.Nimble(model)
        nimble_model.prepare(torch.randn(1, 3, 64, 64).cuda(), training=False)
        for _ in range(2):
            image = torch.rand(1, 3, 64, 64).cuda()
            output = nimble_model(image)
            with torch.no_grad():
                assert output.is_cuda and torch.equal(output, model(image))

        model = torchvision.models.resnet50(num_classes=10).cuda().train()
        twin, nimble_model = copy.deepcopy(model), torch.cuda.Nimble(model)
        nimble_model.prepare(torch.randn(4, 3, 32, 32).cuda(), training=True)
        loss_fn = nn.CrossEntropyLoss().cuda()
        optimizers = [torch.optim.SGD(module.parameters(), lr=0.01) for module in (model, twin)]
        for _ in range(2):
            images, labels = torch.rand(4, 3, 32, 32).cuda(), torch.randint(10, (4,)).cuda()
            for module, optimizer in zip((nimble_model, twin), optimizers):
                optimizer.zero_grad()
                loss_fn(module(images), labels).backward()
                optimizer.step()
        assert all(map(torch.equal, model.state_dict().values(), twin.state_dict().values()))
        """,
        "--no-tensors",
        status=0,
    )
    assert [(capture["target"], capture["verdict"]) for capture in report["captures"]] == [
        ("ResNet", "replayable")
    ] * 2


def test_nimble_used_wrongly(here):
    here.run_labelled(
        program("""
        model = network()
        nimble = torch.cuda.Nimble(model)
        nimble.prepare(batch())
        predictions = []
        for _ in range(3):
            predictions.append(nimble(batch()))  # expect: overwritten-output
        assert torch.cat(predictions).unique(dim=0).shape[0] == 3
        assert nimble(batch(1)).shape == (3, 2)  # expect: changed-input
        model[0].weight = nn.Parameter(torch.zeros(8, 4, device="cuda"))  # expect: dead-input
        nimble(batch())

        class Counting(nn.Module):
            calls = 0
            def forward(self, x):
                self.calls += 1
                return x * self.calls  # expect: frozen-value
        nimble, x = torch.cuda.Nimble(Counting()), batch()
        nimble.prepare((x,))
        assert torch.equal(nimble(x).clone(), nimble(x))
        """),
        status=1,
    )
