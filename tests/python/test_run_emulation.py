"""Programs that were written for CUDA, on a machine without it."""

import pytest


def test_placement_is_tracked_and_results_are_the_cpus(here):
    here.run_labelled(
        """
        import copy, io, threading
        import numpy as np
        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        device = torch.device("cuda")
        host = torch.arange(4.0)
        x = host.to(device)
        on_device = [
            x, x[1:], x + 1, x.double(), x.to("cuda:0", torch.half), host.cuda(0), host.to(0), host.to(x),
            host.type_as(x), host.type(torch.cuda.FloatTensor), torch.cuda.LongTensor([1]), x.new_zeros(2),
            x.new_tensor([1]), torch.zeros_like(x), torch.ones(2, device=x.device), torch.as_tensor(x),
            torch.ones_like(host, device=0), torch.tensor([1], device="cuda"), copy.deepcopy(x),
            torch.as_tensor(np.ones(2), device=device), F.one_hot(x.long()), x * torch.tensor(2),
            torch.ops.aten.ones([2], device=device), torch.hann_window(4, device=device),
            torch.randn(2, device=device, generator=torch.Generator(device)), x.new(2),
        ]
        on_host = [
            host, host + 1, x.cpu(), x.to("cpu"), x.to(host), x.type(torch.FloatTensor), torch.zeros(2),
            torch.zeros_like(x, device="cpu"), torch.from_numpy(np.ones(2)), host.pin_memory(),
            torch.zeros(4).copy_(x),
        ]
        assert [str(t.device) for t in on_device] == ["cuda:0"] * len(on_device)
        assert [str(t.device) for t in on_host] == ["cpu"] * len(on_host)
        assert all(t.is_cuda for t in on_device) and not any(t.is_cuda for t in on_host)
        assert x.cuda() is x and x.to(device) is x and host.cpu() is host and x.to("meta").is_meta
        assert x.type() == "torch.cuda.FloatTensor" and isinstance(x, torch.cuda.FloatTensor)
        copied, array = x.cpu(), np.zeros(2)
        x += 1
        torch.as_tensor(array, device=device).add_(1)
        assert copied.tolist() == host.tolist() == [0, 1, 2, 3] and not array.any()

        with torch.device("cuda"):
            model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
            assert torch.tensor([1.0]).is_cuda and torch.get_default_device().type == "cuda"
        assert all(t.is_cuda for t in copy.deepcopy(model).state_dict().values())
        file = io.BytesIO()
        torch.save(model.state_dict(), file)
        file.seek(0)
        assert torch.load(file, map_location="cuda")["0.weight"].is_cuda

        data = torch.utils.data.TensorDataset(torch.randn(8, 4))
        scaler, optimizer = torch.amp.GradScaler(), torch.optim.AdamW(model.parameters(), fused=True)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for (rows,) in torch.utils.data.DataLoader(data, 4, num_workers=1, pin_memory=True):
            with torch.autocast("cuda"):
                y = model(rows.to(device, non_blocking=True))
            assert y.dtype == torch.half and y.is_cuda
            scaler.scale(y.float().mean()).backward()
            scaler.step(optimizer)
            scaler.update()
        end.record()
        torch.cuda.synchronize()
        assert start.elapsed_time(end) > 0 and model[0].weight.grad.is_cuda and scaler.is_enabled()

        torch.cuda.manual_seed(3)
        drawn = torch.rand(2, device=device)
        torch.manual_seed(3)
        assert torch.equal(drawn.cpu(), torch.rand(2))
        with torch.autocast("cuda", torch.bfloat16), torch.random.fork_rng(devices=[0]):
            assert torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") == torch.bfloat16
        assert nn.LazyLinear(2).to(0)(x).is_cuda
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.EFFICIENT_ATTENTION):
            F.scaled_dot_product_attention(*[x.view(1, 1, 2, 2)] * 3)
        results = []
        thread = threading.Thread(target=lambda: results.append(x * 2))
        thread.start()
        thread.join()
        assert results[0].is_cuda and not model.cpu()[0].weight.is_cuda

        import graphstep
        prepared = graphstep.prepare(model.cuda().eval(), (x[None],))
        assert prepared(x[None]).is_cuda and torch.equal(prepared(x[None]), model(x[None]))
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            prepared(x[None])
        """,
        status=0,
    )


def test_transformers_is_told_of_the_capture(here):
    pytest.importorskip("transformers")
    here.run_labelled(
        """
        import transformers
        config = transformers.GPT2Config(n_embd=16, n_layer=2, n_head=2, vocab_size=32, use_cache=False)
        model = transformers.GPT2LMHeadModel(config).to("cuda").eval()
        ids, graph = torch.randint(32, (1, 6), device="cuda"), torch.cuda.CUDAGraph()
        mask = torch.ones_like(ids)
        with torch.inference_mode():
            with torch.cuda.graph(graph):
                result = model(ids, attention_mask=mask)
            ids.random_(32)
            graph.replay()
            torch.testing.assert_close(result.logits, model(ids, attention_mask=mask).logits)
            assert model.generate(ids, max_new_tokens=2, pad_token_id=0).is_cuda
        """,
        status=0,
    )


def test_emulation_can_be_left_off(here):
    report, done = here.run_program("print(torch.cuda.is_available())", "--no-emulation", status=0)
    assert done.stdout == "False\n" and not report["emulated"]


def test_regions_that_torch_compile_skips_are_listed(here, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(here / "inductor"))
    report, _ = here.run_program(
        """
        @torch.compile(mode="reduce-overhead")
        def step(x, w):
            y = x @ w.to("cuda")
            print("a graph break")
            return torch.kthvalue(y, 1)[0]
        import torch._inductor.cudagraph_utils
        torch._inductor.config.custom_should_partition_ops = ["aten::kthvalue"]
        x = torch.randn(4, 4, device="cuda")
        assert (y := step(x, x)).is_cuda and torch.equal(y, (x @ x).min(1)[0])
        # As Inductor does on a GPU.
        torch._inductor.cudagraph_utils.log_cudagraph_skip_and_bump_counter(
            'skipping cudagraphs due to mutated inputs (1 instances). '
            'Found from :\\n  File "a.py", line 3, in f'
        )
        """,
        status=0,
    )
    found = [(finding["severity"], finding["line"], finding["message"]) for finding in report["findings"]]
    assert {finding["rule"] for finding in report["findings"]} == {"compile-skip"}
    assert [entry[:2] for entry in found] == [("note", 5), ("warning", 9), ("note", 8), ("warning", 3)], found
    assert found[1][2].endswith("reason: custom partition op: aten::kthvalue.default.")
    assert found[3][2].endswith("reason: mutated inputs (1 instances).")
