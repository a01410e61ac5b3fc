"""Programs that were written for CUDA, on a machine without it."""

import gzip
import os
import subprocess

import pytest
import torch
from commands import ROOT, assert_same_bits, needs_cuda_build, raised
from graphstep._virtual_gpu import machine
from jobs import LOOPBACK, job_command

pytestmark = pytest.mark.each_build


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
        on_host_before, drawn = torch.get_rng_state(), torch.rand(2, device=device)
        torch.cuda.manual_seed(3)
        assert torch.equal(drawn, torch.rand(2, device=device))
        assert torch.equal(on_host_before, torch.get_rng_state())
        with torch.autocast("cuda", torch.bfloat16), torch.random.fork_rng(devices=[0]):
            assert torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") == torch.bfloat16
        assert nn.LazyLinear(2).to(0)(x).is_cuda
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.EFFICIENT_ATTENTION):
            F.scaled_dot_product_attention(*[x.view(1, 1, 1, 4)] * 3)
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


PROBES = """
    import contextlib, io, os, pickle, threading, time

    @contextlib.contextmanager
    def raises(text, kind=RuntimeError):
        try:
            yield
        except kind as error:
            assert text in str(error), error
        else:
            raise AssertionError(f"nothing raised {text}")

    def captured(function, **options):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, **options):
            result = function()
        return graph, result

    x = torch.ones(4, device="cuda")
"""


def probe(here, source, status=0, **variables):
    return here.run_labelled(PROBES + source, status=status, env=os.environ | variables)


def test_devices_are_kept_apart(here):
    source = """
    assert torch.cuda.device_count() == 2 and torch.accelerator.current_accelerator().type == "cuda"
    second = x.to("cuda:1")
    assert (second + 1).device.index == 1 and (second * torch.tensor(2)).tolist() == [2] * 4
    with torch.cuda.device(1):
        assert torch.rand(2, device="cuda").device.index == 1
    for other in (second, torch.ones(4)):
        with raises("same device"):
            x + other
    with raises("same device"):
        torch.tensor(1.0).add_(x[0])
    with raises("same device"):
        x.clamp(min=torch.tensor(0.0))
    with raises("not implemented for 'Long'"):
        x.long() @ x.long()
    with raises("cuda:0", TypeError):
        x.numpy()
    with raises("invalid device ordinal"):
        x.to("cuda:2")
    with raises("generator"):
        torch.rand(2, device="cuda", generator=torch.Generator())
    assert x[torch.tensor([0, 1])].is_cuda and pickle.loads(pickle.dumps(second)).device.index == 1
    assert pickle.loads(pickle.dumps(torch.zeros_like)) is torch.zeros_like
    """
    here.run_program(PROBES + source, env=os.environ | {"CUDA_VISIBLE_DEVICES": "3,5"}, status=0)


def test_work_for_another_device_runs_outside_the_capture(here):
    source = """
    second = x.to("cuda:1")
    graph, _ = captured(lambda: second.add_(1))
    graph.replay()
    print(second.tolist())
    """
    _, done = here.run_program(PROBES + source, env=os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"}, status=1)
    assert done.stdout == "[2.0, 2.0, 2.0, 2.0]\n" and "has a tensor on cuda:1" in done.stderr


def test_a_missing_device_and_a_bad_size_say_which_variable_to_set(here):
    report, _ = probe(here, '\n    x.to("cuda:1")  # expect: not-checked', status=3)
    assert "CUDA_VISIBLE_DEVICES=0,1" in report["findings"][0]["fix"]
    _, done = here.run_program("", env=os.environ | {"GRAPHSTEP_GPU_MEMORY": "plenty"}, status=2)
    assert "GRAPHSTEP_GPU_MEMORY is 'plenty'" in done.stderr


def test_check_does_not_blame_the_model_for_an_index_that_it_shuffled(here):
    source = """
    def make():
        tables = nn.ModuleList([nn.Embedding(2, 2), nn.Embedding(50, 2)])
        ids = torch.tensor([[0, 40], [1, 41], [0, 42]])
        return lambda ids: tables[0](ids[:, 0]) + tables[1](ids[:, 1]), (ids,)
    """
    assert here.check_labelled(source, "--device", "cuda")["verdict"] == "replayable"


def test_memory_is_reused_and_runs_out(here):
    source = """
    assert torch.cuda.mem_get_info()[1] == 64 << 20
    address = torch.empty(1000, device="cuda").data_ptr()
    assert torch.empty(1000, device="cuda").data_ptr() == address
    held = torch.empty(40 << 20, dtype=torch.uint8, device="cuda")
    assert torch.cuda.memory_allocated() > 40 << 20
    with raises("out of memory", torch.OutOfMemoryError):
        torch.empty_like(held)
    del held
    torch.empty(50 << 20, dtype=torch.uint8, device="cuda")

    first, kept = captured(lambda: x * 7 + 1)
    second, overwritten = captured(lambda: x * 2, pool=first.pool())
    second.replay()
    assert overwritten.tolist() == [2] * 4
    first.replay()  # expect: shared-pool
    assert overwritten.tolist() == [7] * 4
    """
    here.run_labelled(PROBES + source, env=os.environ | {"GRAPHSTEP_GPU_MEMORY": "64 MiB"}, status=1)


@needs_cuda_build
def test_expandable_segments_work_in_graphs(here):
    source = """
    graph, y = captured(lambda: x.repeat(8 << 20).sum())
    graph.replay()
    assert y.item() == 32 << 20 and all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    """
    probe(here, source, PYTORCH_ALLOC_CONF="expandable_segments:True")


def test_a_graph_fixes_addresses_and_host_scalars_but_not_random_numbers(here):
    source = """
    def step():
        count.add_(1)
        return F.dropout(x.repeat(25)) + torch.randn(100, device="cuda")

    count = torch.zeros((), device="cuda")
    graph, y = captured(step)
    assert count.item() == 0
    torch.manual_seed(1)
    eager = [step() for _ in range(2)]
    torch.manual_seed(1)
    for expected in eager:
        graph.replay()
        assert torch.equal(y, expected)
    assert count.item() == 4 and not torch.equal(*eager)

    scale = torch.tensor(2.0)
    other, scaled = captured(lambda: x * scale)  # expect: frozen-value
    scale.fill_(5)
    other.replay()
    assert scaled.tolist() == [2] * 4

    with torch.autocast("cuda"):
        product = x.repeat(64, 16) @ x.repeat(64, 16)
        assert (product.dtype, product.softmax(0).dtype) == (torch.half, torch.float)
        assert product.sum().item() == 64**3
    """
    here.run_labelled(PROBES + source, status=1)


def test_sleeps_queries_and_event_times_agree(here):
    source = """
    side, (start, end) = torch.cuda.Stream(), (torch.cuda.Event(enable_timing=True) for _ in range(2))
    began = time.monotonic()
    start.record()
    torch.cuda._sleep(2_000_000_000)
    side.wait_stream(torch.cuda.current_stream())
    end.record(side)
    assert start.query() and (not (end.query() or side.query()) or time.monotonic() - began >= 2)
    end.synchronize()
    assert time.monotonic() - began >= 2 and side.query() and start.elapsed_time(end) >= 2000

    def timed(external):
        start, end = (torch.cuda.Event(enable_timing=True, external=external) for _ in range(2))
        graph, _ = captured(lambda: (start.record(), x + 1, torch.cuda._sleep(50_000_000), end.record()))
        graph.replay()
        torch.cuda.synchronize()
        return start.elapsed_time(end)

    with raises("invalid argument"):
        timed(False)
    assert not torch.version.cuda or timed(True) >= 50

    torch.cuda.set_sync_debug_mode("error")
    for waiting in (x.sum().item, x.nonzero, x.cpu, torch.ones(2).cuda, lambda: x[x > 0]):
        with raises("synchronizing CUDA operation"):
            waiting()
    x[x > 0] = 2
    """
    here.run_program(PROBES + source, status=0)


def test_a_failed_capture_reports_every_cause_and_leaves_memory_as_it_was(here):
    source = """
    graph = torch.cuda.CUDAGraph()
    with raises("not permitted when stream is capturing"), torch.cuda.graph(graph):
        x += 1
        seen = x.sum().item()  # expect: host-sync
        x *= 3
        rows = x.nonzero()  # expect: dynamic-shape
        torch.cuda.synchronize()  # expect: host-sync
        y = x + torch.ones(4).cuda()  # expect: host-tensor
        torch.cuda.current_stream().query()  # expect: host-sync
    assert seen == 8 and x.tolist() == [1] * 4
    """
    assert "Stream.query() asks whether work is done" in probe(here, source, status=1)[1].stderr


def test_captures_that_overlap_on_two_threads_work_and_are_not_checked(here):
    source = """
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))
    graphs, results = (torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()), []

    def second():
        first_began.wait()
        with torch.cuda.stream(torch.cuda.Stream()):
            graphs[1].capture_begin(capture_error_mode="thread_local")  # expect: not-checked
            second_began.set()
            first_ended.wait()
            results.append(x * 3)
            graphs[1].capture_end()

    thread = threading.Thread(target=second)
    thread.start()
    with torch.cuda.stream(torch.cuda.Stream()):
        graphs[0].capture_begin(capture_error_mode="thread_local")
        results.append(x * 2)
        first_began.set()
        second_began.wait()
        graphs[0].capture_end()  # expect: not-checked
    first_ended.set()
    thread.join()
    for graph in graphs:
        graph.replay()
    assert [result[0].item() for result in results] == [2, 3]
    """
    probe(here, source, status=4)


def test_a_capture_leaves_the_programs_locals_alone(here):
    source = """
    def train(lr=0.1):
        settings = locals()
        graph, y = captured(x.neg)
        graph.replay()
        assert settings == {"lr": 0.1}, settings
    train()
    """
    probe(here, source)


def test_an_unjoined_stream_fails_the_capture_at_the_users_line(here):
    source = """
    side = torch.cuda.Stream()
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = x + 1  # expect: unjoined-stream
    """
    probe(here, source, status=3)


def test_a_bad_index_is_a_sticky_error(here):
    source = """
    index = torch.zeros(1, dtype=torch.long, device="cuda")
    graph, y = captured(lambda: x[index])
    index.fill_(9)
    graph.replay()
    for later in (torch.cuda.synchronize, x.neg, torch.cuda.synchronize):
        with raises("device-side assert"):
            later()
    """
    _, done = here.run_program(PROBES + source, status=0)
    assert "index 9 is out of bounds" in done.stderr


# As an extension's host code, which does not look at what its launch returns.
EXTENSION = """
    import ctypes

    class Dim3(ctypes.Structure):
        _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]

    runtime, name = ctypes.CDLL(None), ctypes.create_string_buffer(b"_Z9my_kernelPf")
    getattr(runtime, "__cudaRegisterFunction")(None, name, None, name, 0, *[None] * 5)

    def launch():
        runtime.cudaLaunchKernel(name, Dim3(1, 1, 1), Dim3(1, 1, 1), None, ctypes.c_size_t(0), None)
"""


@needs_cuda_build
def test_a_kernel_that_cannot_run_is_named_and_is_no_fault_of_the_programs(here):
    source = """
    def make():
        def step(x):
            launch()
            return x + 1  # expect: not-checked
        return step, (torch.ones(2, device="cuda"),)
    """
    [finding] = here.check_labelled(EXTENSION + source)["findings"]
    assert "my_kernel(float*)" in finding["message"] and "limit of the virtual GPU" in finding["message"]

    caught = "\n    with contextlib.suppress(RuntimeError):\n        launch(), x.neg()\n"
    report, _ = here.run_program(EXTENSION + PROBES + caught, status=4)
    assert [finding["rule"] for finding in report["findings"]] == ["not-checked"]


@needs_cuda_build
def test_a_model_that_catches_a_limit_and_takes_another_route_is_not_checked(here):
    source = """
    def step(x):
        try:
            launch()
            return x.neg()
        except RuntimeError:
            return x + 1

    def make():
        return step, (torch.ones(2, device="cuda"),)
    """
    here.write(EXTENSION + source)
    result = here.check()
    assert result["verdict"] == "not-checked" and "my_kernel" in result["findings"][0]["message"]
    graphs = "\n    kept = captured(lambda: step(x)), captured(x.neg)\n"
    report, _ = here.run_program(EXTENSION + source + PROBES + graphs, status=4)
    assert [capture["verdict"] for capture in report["captures"]] == ["not-checked", "replayable"]


@needs_cuda_build
def test_a_library_with_its_own_runtime_leaves_every_later_graph_not_checked(here):
    """Such a runtime asks the driver for its version once, and from then on skips its launches."""
    (here / "own.c").write_text(
        "int cuDriverGetVersion(int*);"
        "int start(void) { int version; cuDriverGetVersion(&version); return version; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", here / "libcustom.so", here / "own.c"], check=True)
    source = """
    import ctypes
    ctypes.CDLL("./libcustom.so").start()
    with contextlib.suppress(RuntimeError):
        torch.cuda.synchronize()
    kept = captured(x.neg)

    def make():
        return torch.neg, (x,)
    """
    report, _ = here.run_program(PROBES + source, status=4)
    for result in (*report["captures"], here.check(target="train.py:make")):
        assert result["verdict"] == "not-checked" and "libcustom.so" in result["findings"][0]["message"]


@needs_cuda_build
def test_torchscript_and_data_parallel_need_neither_nvrtc_nor_nccl(here):
    source = """
    def fusible(x):
        return (x * 2 + 1).relu()

    fusible = torch.jit.script(fusible) if hasattr(torch.jit, "script") else fusible
    assert all(fusible(x).tolist() == [3] * 4 for _ in range(4)) and torch.cuda.current_blas_handle()
    layer, rows = nn.Linear(4, 2).cuda(), torch.randn(6, 4, device="cuda")
    nn.DataParallel(layer)(rows).sum().backward()
    torch.testing.assert_close(layer.weight.grad, rows.sum(0).expand(2, 4))
    torch.cuda.nccl.all_reduce([x, x.to(1)])  # expect: not-checked
    """
    report, _ = probe(here, source, status=3, CUDA_VISIBLE_DEVICES="0,1")
    assert "cannot run the kernels of NCCL" in report["findings"][0]["message"]


@needs_cuda_build
def test_cuda_bindings_sees_the_graph(here):
    pytest.importorskip("cuda.bindings")
    source = """
    from cuda.bindings import driver, runtime

    assert driver.cuInit(0) == (driver.CUresult.CUDA_SUCCESS,)
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        y = x.neg().clone()
    _, nodes, count = runtime.cudaGraphGetNodes(graph.raw_cuda_graph(), 2)
    kinds = [driver.cuGraphNodeGetType(int(node))[1].name.rpartition("_")[2] for node in nodes]
    assert (count, kinds) == (2, ["KERNEL", "MEMCPY"])
    edges = runtime.cudaGraphGetEdges(graph.raw_cuda_graph(), 1)
    assert [int(ends[0]) for ends in edges[1:3]] == list(map(int, nodes))
    assert runtime.cudaGraphCreate(0)[0] == runtime.cudaError_t.cudaErrorNotSupported
    """
    report, _ = here.run_program(PROBES + source, status=4)
    assert "cannot serve cudaGraphCreate" in report["findings"][0]["message"]


def test_two_ranks_get_the_results_of_one_on_the_whole_batch(here):
    source = """
    import copy, os
    import torch.distributed as dist

    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    torch.manual_seed(0)
    whole, rows = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2)), torch.randn(6, 4)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole)).cuda()
    parallel = nn.parallel.DistributedDataParallel(model)
    parallel(rows.chunk(2)[rank].cuda()).square().mean().backward()
    whole(rows).square().mean().backward()
    for ours, theirs in zip(model.parameters(), whole.parameters()):
        torch.testing.assert_close(ours.grad.cpu(), theirs.grad)
    torch.testing.assert_close(model[1].running_var.cpu(), whole[1].running_var)

    counts = torch.ones(2, device="cuda")
    with dist._coalescing_manager(device=counts.device):
        for count in counts.split(1):
            dist.all_reduce(count)
    assert counts.tolist() == [2, 2]
    dist.destroy_process_group()
    """
    here.write(source, "job.py")
    here.run("run", "--", *job_command("torchrun"), status=0, env=os.environ | LOOPBACK)


@pytest.mark.skipif(torch.version.cuda is not None, reason="it needs a CPU build of PyTorch")
@pytest.mark.parametrize(
    "call", ["torch.cuda.memory_snapshot()", "x.to_sparse()", "torch.backends.cuda.cufft_plan_cache.clear()"]
)
def test_what_a_cpu_build_cannot_do_points_to_the_cuda_build(here, call):
    report, _ = probe(here, f"\n    {call}  # expect: not-checked", status=3)
    assert "install the CUDA build" in report["findings"][0]["message"]


@needs_cuda_build
def test_a_kernel_that_nvrtc_compiles_is_a_limit(here):
    source = """
    twice = torch.cuda.jiterator._create_jit_fn("template <typename T> T twice(T x) { return x + x; }")
    twice(x)  # expect: not-checked
    """
    assert "load compiled kernels" in probe(here, source, status=3)[0]["findings"][0]["message"]


def test_check_uses_it_only_for_a_target_that_asks(here):
    here.write("""
    def make():
        return nn.Linear(4, 4).cuda().eval(), (torch.randn(2, 4, device="cuda"),)
    def flexible():
        return torch.sin, (torch.ones(2, device="cuda" if torch.cuda.is_available() else "cpu"),)
    """)
    assert "on the virtual GPU" in here.run("check", "model.py:make", status=0).stdout
    for options, device in (((), "cpu"), (("--device", "cuda"), "cuda")):
        result = here.check(*options, target="model.py:flexible")
        assert (result["device"], result["emulated"], raised(result)) == (device, device == "cuda", [])
    assert "CUDA cannot be used" in here.run("check", "model.py:make", "--no-emulation", status=3).stdout
    refused = here.run("check", "model.py:make", "--device", "cuda", "--no-emulation", status=2)
    assert "cannot use the device cuda" in refused.stderr


def test_a_gpus_capture_is_replayed_with_the_cpus_kernels_and_that_is_said(here):
    (here / "model.gstep").write_bytes(gzip.decompress((ROOT / "tests/formats/2.gstep.gz").read_bytes()))
    assert (
        "on the virtual GPU" in here.run("replay", "model.gstep", "--save", "o.safetensors", status=0).stderr
    )
    product = torch.tensor([[1.0, 2.0]]) @ torch.arange(6.0).view(2, 3)
    assert_same_bits(here.replay()["output.0"], product + 1)
    assert here.replay("--until", "node:1")["output.0"].shape == (1, 3)


LIBRARIES = {
    "accelerate": """
        import transformers
        config = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, vocab_size=32)
        model = transformers.GPT2LMHeadModel(config)
        rows = [{"input_ids": ids, "labels": ids} for ids in torch.arange(8).repeat(16, 1)]
        options = transformers.TrainingArguments("runs", fp16=True, learning_rate=0.03, max_steps=12)
        loss = transformers.Trainer(model, options, train_dataset=rows).train().training_loss
        assert model.device.type == "cuda" and loss < 3, loss
    """,
    "lightning": """
        import lightning
        class Fit(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(4, 1)
            def training_step(self, batch):
                assert batch.is_cuda and (y := self.layer(batch)).dtype == torch.half
                self.log("loss", loss := (y - 1).square().mean())
                return loss
            def configure_optimizers(self):
                return torch.optim.AdamW(self.parameters(), 0.05)
        trainer = lightning.Trainer(accelerator="gpu", precision="16-mixed", max_epochs=8, logger=False)
        trainer.fit(Fit(), torch.utils.data.DataLoader(torch.ones(16, 4), 4, pin_memory=True))
        assert trainer.callback_metrics["loss"] < 0.2
    """,
    "tensordict": """
        from tensordict import TensorDict
        from tensordict.nn import CudaGraphModule, TensorDictModule
        from tensordict.nn.functional_modules import _exclude_td_from_pytree
        _exclude_td_from_pytree().set()
        layer = nn.Linear(4, 2).cuda().requires_grad_(False)
        graphed = CudaGraphModule(TensorDictModule(layer, ["x"], ["y"]))
        for _ in range(5):
            x = torch.randn(3, 4, device="cuda")
            assert torch.equal(graphed(TensorDict(x=x))["y"], layer(x))
    """,
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_libraries_run_unmodified(here, library):
    pytest.importorskip(library)
    report, done = here.run_program(LIBRARIES[library], status=0)
    found = {rule for holder in (report, *report["captures"]) for rule, _ in raised(holder)}
    assert report["emulated"] and found <= {"no-capture"}, done.stderr


@needs_cuda_build
@pytest.mark.parametrize(
    ("version", "error", "reason"),
    [(99_000, 0, ""), (11_080, 0, "supports CUDA 11"), (99_000, 100, "finds no GPU")],
    ids=["usable", "too old", "no device"],
)
def test_it_stands_in_only_for_a_driver_without_a_usable_gpu(here, monkeypatch, version, error, reason):
    (here / "driver.c").write_text(f"""
        int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}
        int cuInit(unsigned flags) {{ return {error}; }}
        int cuDeviceGetCount(int* count) {{ *count = 1; return 0; }}
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", here / "libcuda.so.1", here / "driver.c"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(here.folder))
    why = machine.why_no_gpu({"cuda": torch.version.cuda})
    assert reason in why and bool(why) == bool(reason)
    _, done = here.run_program('print("stand_in_runtime" in open("/proc/self/maps").read())')
    assert done.stdout == f"{bool(reason)}\n"


def test_emulation_can_be_left_off(here):
    report, done = here.run_program("print(torch.cuda.is_available())", "--no-emulation", status=0)
    assert done.stdout == "False\n" and not report["emulated"]
