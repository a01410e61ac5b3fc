"""`graphstep.prepare` and `graphstep run` on a GPU. The programs assert their own results against eager."""

import pytest
from on_device import BRANCHY, HIDDEN_LAUNCH, ask_pytorch, info_of


def test_prepare_replays_a_graph(here):
    here.write(BRANCHY)
    eager_calls = ask_pytorch(
        here,
        """
        import graphstep
        model, args = make()
        inputs = [torch.randn_like(args[0]) for _ in range(3)]
        with torch.no_grad():
            prepared = graphstep.prepare(model, args)
            outputs = [prepared(x) for x in inputs]
            assert all(torch.equal(output, model(x)) for x, output in zip(inputs, outputs))
            model.stem.weight.mul_(2)
            assert torch.equal(prepared(inputs[0]), model(inputs[0]))
            model.head.bias.data = model.head.bias + 1
            assert torch.equal(prepared(inputs[1].flip(0).mT), model(inputs[1].flip(0).mT.contiguous()))

            options = {"multi_stream": False, "copy_outputs": False, "fold_batch_norm": True}
            shared = graphstep.prepare(model, args, **options)
            first, second = shared(inputs[0]), shared(inputs[1])
            assert first.data_ptr() == second.data_ptr()
            torch.testing.assert_close(second.cpu(), model(inputs[1]).cpu(), rtol=1e-2, atol=1e-2)
        prepared.save("model.gstep")
        answer = []
        import sys
        sys.setprofile(lambda frame, *_: frame.f_code is type(model).forward.__code__ and answer.append(1))
        prepared(inputs[0])
        sys.setprofile(None)
        """,
    )
    assert eager_calls == []
    assert info_of(here)["device"] == "cuda"


def test_prepared_training_equals_eager(here):
    here.write(BRANCHY)
    losses = ask_pytorch(
        here,
        """
        import graphstep
        model, (x,) = training()
        twin = training()[0]
        prepared = graphstep.prepare(model, (x.requires_grad_(),), training=True)
        answer = []
        for call, module in ((prepared, model), (twin, twin)):
            torch.manual_seed(1)
            optimizer, losses = torch.optim.SGD(module.parameters(), 0.001), []
            for step in range(20):
                optimizer.zero_grad()
                x = torch.randn(2, 3, 8, 8, requires_grad=True)
                # Every other step has a second call, which must not spoil what the first has saved.
                loss = call(x).square().sum() + (call(x * 2).sum() if step % 2 else 0)
                loss.backward()
                optimizer.step()
                losses += [loss.item(), x.grad.sum().item()]
            answer.append(losses)
        """,
    )
    assert losses[0] == losses[1] and len(set(losses[0])) == 40


def test_real_captures_are_watched(here, device):
    report, _ = here.run_labelled(
        """
        torch.set_grad_enabled(False)
        model, x = nn.Linear(4, 2).cuda(), torch.randn(3, 4, device="cuda")
        expected, graph = model(x), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = model(x)
        kept = []
        for _ in range(2):
            graph.replay()
            kept.append(y[0])  # expect: overwritten-output
        assert torch.equal(kept[0].cpu(), expected[0].cpu())
        old = x
        x = torch.randn(3, 4, device="cuda")  # expect: dead-input
        graph.replay()
        for _ in range(4):
            nn.Sequential(model)(x)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            model(x).sum().item()  # expect: host-sync
        """,
        *("--no-emulation", "--module", "Linear"),
        python=device.python,
        status=3,
    )
    captures = {(capture["made_by"], capture["verdict"]): capture for capture in report["captures"]}
    assert len(report["captures"]) == 3 and not report["emulated"]
    assert {capture["device"] for capture in report["captures"]} == {"cuda"}
    assert here.replay(capture=report["captures"][0]["file"])["output.0"].shape == (3, 2)
    assert all(run["replay"]["exact"] for run in captures["module", "replayable"]["runs"][2:])


def test_prepare_lets_a_loader_thread_pin_memory(here):
    here.write("""
        import itertools
        from concurrent.futures import ThreadPoolExecutor

        loader, sizes, pinned = ThreadPoolExecutor(1), itertools.count(16), []

        @torch.library.custom_op("tests::meanwhile", mutates_args=())
        def meanwhile(x: torch.Tensor) -> torch.Tensor:
            if torch.accelerator.current_stream().is_capturing():
                # Each is larger than any that PyTorch has cached.
                batch = loader.submit(lambda: torch.ones(1 << next(sizes), device="cpu").pin_memory())
                pinned.append(batch.result())
            return x + 1
    """)
    script = """
        import graphstep
        prepared = graphstep.prepare(lambda x: meanwhile(x) + x.sin(), (torch.zeros(2),))
        answer = prepared(torch.zeros(2)).tolist(), len(pinned)
    """
    # The model's own graph, two graphs of its ops, and the one that is kept.
    assert ask_pytorch(here, script) == ([1, 1], 4)


def test_a_prepared_model_survives_torch_compile_freeing_the_cublas_workspaces(here, device):
    if device.is_virtual:
        pytest.skip("the virtual GPU has no cuBLAS")
    here.write("model = nn.Linear(512, 512).cuda().eval()")
    script = """
        import graphstep
        x = torch.randn(4, 512)
        prepared = graphstep.prepare(model, (x,))
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        answer = torch.equal(prepared(x), model(x))
    """
    assert ask_pytorch(here, script)


def test_prepare_refuses_work_that_it_would_leave_out(here):
    here.write(HIDDEN_LAUNCH)
    script = """
        import graphstep

        def step(x):
            launch(x, out := torch.empty_like(x))
            return out * 2
        try:
            graphstep.prepare(step, (torch.randn(32),))
        except graphstep.CaptureError as error:
            answer = error.findings[0].rule
    """
    assert ask_pytorch(here, script) == "unrecorded-work"
