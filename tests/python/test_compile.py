"""torch.compile and Triton on the virtual GPU and on a CPU. gpu/test_compiled_code.py is for any GPU."""

import json
import os
import sys

import pytest
from commands import ROOT, Workspace, needs_cuda_build, raised

MODEL = """
    import torch._inductor.config

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Linear(16, 32), nn.Linear(32, 4)

        def forward(self, x):
            hidden = self.first(x).tanh()
            hidden = hidden * 2
            return self.last(hidden).relu() + 3

    def make():
        torch.manual_seed(0)
        return torch.compile(Net().eval()), (torch.randn(8, 16),)

    def miscompiled():
        torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
        torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
        return make()
"""
KERNEL = """
    import triton
    import triton.language as tl

    @triton.jit
    def double(source, target, count, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(target + at, 2 * tl.load(source + at, at < count), at < count)

    x, y = torch.ones(6, device="cuda"), torch.zeros(6, device="cuda")
"""
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda_build)]


@pytest.fixture(scope="module", params=DEVICES)
def checked(request, tmp_path_factory):
    here = Workspace(tmp_path_factory.mktemp("compiled"))
    here.device = request.param
    assert here.check_labelled(MODEL, "--device", here.device, "-o", "model.gstep")["verdict"] == "replayable"
    return here


def events_of(here, report, kind):
    lines = here.run("info", report["logs"][0], "--events").stdout.splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def test_kernels_from_a_file_run_only_if_allowed(checked):
    refused = checked.run("replay", "model.gstep", "--save", "out.safetensors", status=2)
    assert "--run-kernels" in refused.stderr and not (checked / "out.safetensors").exists()
    assert checked.replay("--until", "1")
    assert checked.replay("--run-kernels")["output.0"].min() >= 3


def test_a_wrong_kernel_is_found_by_comparing_with_eager(checked):
    comparing = "--run-kernels", "--against-eager"
    assert "No kernel differs" in checked.run("replay", "model.gstep", *comparing, status=0).stdout
    checked.check("--device", checked.device, "-o", "wrong.gstep", target="model.py:miscompiled")
    found = checked.run("replay", "wrong.gstep", *comparing, status=1).stdout
    assert "fused_add" in found and "model.py:15" in found


def test_a_launch_is_exported_as_a_script(checked):
    last = str(json.loads(checked.run("info", "model.gstep", "--json").stdout)["ops"] - 1)
    checked.run("replay", "model.gstep", "--run-kernels", "--until", last, "--script", "last.py", status=0)
    done = checked.run("run", "-o", "script", "--", sys.executable, "last.py", status=0)
    assert "fused_add" in done.stdout and done.stdout.endswith("the same as in the replay\n")


def test_regions_that_are_left_out_on_a_cpu_are_listed(here, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_FORCE_DISABLE_CACHES", "1")
    report, _ = here.run_program(
        """
        @torch.compile(mode="reduce-overhead")
        def step(x, w):
            y = x @ w.clone()
            print("a graph break")
            return torch.kthvalue(y, 1)[0]
        import torch._inductor.config
        torch._inductor.config.custom_should_partition_ops = ["aten::kthvalue"]
        x = torch.randn(4, 4)
        assert torch.equal(step(x, x), (x @ x).min(1)[0])
        """,
        status=0,
    )
    found = [(finding["rule"], finding["severity"], finding["line"]) for finding in report["findings"]]
    assert found == [("compile-skip", "note", 5), ("compile-skip", "note", 8), ("compile-skip", "warning", 9)]
    assert report["findings"][2]["message"].endswith("reason: custom partition op: aten::kthvalue.default.")


def test_a_host_read_in_compiled_code_is_found_on_a_cpu(here):
    source = """
        @torch.compile
        def step(x):
            if x.sin().sum() > 0:  # expect: host-sync
                return x * 2
            return x

        def make():
            return step, (torch.ones(4),)
    """
    assert here.check_labelled(source)["verdict"] == "not-replayable"


@needs_cuda_build
def test_triton_kernels_agree_with_pytorch(here):
    program = ROOT / "tests/python/triton_kernels.py"
    done = here.run("run", "-o", "out", "--", sys.executable, program)
    report = json.loads((here / "out/report.json").read_text())
    assert report["ending"].endswith("status 0") and not raised(report), done.stdout + done.stderr


@needs_cuda_build
def test_a_launch_is_an_event_with_its_source_arguments_and_lines(here):
    source = """
    double[(1,)](x[2:], y, 3, BLOCK=8)

    @torch.compile
    def step(x):
        x = x.sin()
        return x + 1

    step(x)
    """
    report, _ = here.run_program(KERNEL + source, status=0)
    own, fused = (event for event in events_of(here, report, "op") if "source" in event)
    assert "def double(" in own["source"] and "BLOCK=8" in own["constants"] and "count=3" in own["numbers"]
    ranges = [(used["argument"], used["offset"], used["bytes"]) for used in own["reads"] + own["writes"]]
    assert ranges == [("source", 8, 12), ("target", 0, 12)]
    assert sorted(frame["line"] for frame in fused["fused_lines"]) == [19, 20]


@needs_cuda_build
def test_an_access_out_of_bounds_names_the_line_and_the_argument(here):
    source = KERNEL.replace("at < count)\n", "at <= count)  # expect: out-of-bounds\n")
    report, _ = here.run_labelled(source + "    double[(1,)](x, y, 6, BLOCK=8)", status=1)
    [finding] = report["findings"]
    assert "stores to offset 6 of its argument target" in finding["message"]


@needs_cuda_build
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            """
    @triton.jit
    def clock(out):
        tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, False, 1))
    try:
        clock[(1,)](y)
    except RuntimeError:
        pass
    """,
            "run the Triton kernel clock",
        ),
        (
            """
    from graphstep._compat import hooks
    hooks.wrap("torch._inductor.cudagraph_trees", "CUDAGraphNode.renamed")(print)
    torch.compile(lambda x: x + 1, mode="reduce-overhead")(x)
    """,
            "lacks torch._inductor.cudagraph_trees.CUDAGraphNode.renamed",
        ),
        (
            """
    from graphstep._compat import hooks
    hooks.wrap("torch._inductor.output_code", "CompiledFxGraph.post_compile")(lambda original: None)
    assert torch.compile(lambda x: x + 1)(x).sum() == 12
    """,
            "lacks torch._inductor.output_code.CompiledFxGraph.post_compile",
        ),
    ],
    ids=["inline assembly", "missing hook", "changed hook"],
)
def test_what_cannot_be_seen_is_not_checked(here, source, cause):
    report, _ = here.run_program(KERNEL + source, status=4)
    assert any(cause in finding["message"] for finding in report["findings"]), report["findings"]


@pytest.mark.each_build
def test_without_triton_compiled_code_runs_eagerly_and_is_not_checked(here):
    source = """
        import sys
        sys.modules["triton"] = None
        x = torch.ones(4, device="cuda")
        y = torch.compile(lambda x: x * 2, fullgraph=True, mode="reduce-overhead")(x)  # expect: not-checked
        assert y.tolist() == [2] * 4
    """
    report, _ = here.run_labelled(source, status=4)
    assert "CUDA build" in report["findings"][0]["message"]


@needs_cuda_build
def test_compilations_are_reused_and_keep_out_of_the_users_caches(here):
    source = """
    double[(1,)](x, y, 6, BLOCK=8)
    step = torch.compile(lambda x: (x.cpu() + 1).cuda().sin(), mode="reduce-overhead")
    step(x)
    print(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
    """
    folders = {"TRITON_CACHE_DIR": "triton", "TORCHINDUCTOR_CACHE_DIR": "inductor", "GRAPHSTEP_CACHE": "own"}
    environment = os.environ | {name: str(here / folder) for name, folder in folders.items()}
    (first, cold), (second, warm) = (
        here.run_program(KERNEL + source, status=0, env=environment) for _ in range(2)
    )
    assert (cold.stdout, warm.stdout) == ("0\n", "1\n")
    assert first["coverage"] == second["coverage"] and first["coverage"][0]["reasons"]
    edited, _ = here.run_program(KERNEL + "\n" + source, status=0, env=environment)
    assert [line for _, line in raised(edited)] == [line + 1 for _, line in raised(first)]
    assert [file for folder in ("triton", "inductor") for file in (here / folder).rglob("*.*")] == []


@needs_cuda_build
def test_transformers_generates_with_a_static_cache(here):
    pytest.importorskip("transformers")
    source = """
        import transformers
        torch.manual_seed(0)
        sizes = dict(hidden_size=32, intermediate_size=64, num_attention_heads=4, num_key_value_heads=2)
        config = transformers.LlamaConfig(vocab_size=128, num_hidden_layers=1, **sizes)
        model, prompt = transformers.LlamaForCausalLM(config).eval(), torch.randint(3, 100, (1, 6))
        wanted = dict(min_new_tokens=6, max_new_tokens=6, output_logits=True, return_dict_in_generate=True)
        eager = model.generate(prompt, **wanted)
        graphed = model.cuda().generate(prompt.cuda(), cache_implementation="static", **wanted)
        torch.testing.assert_close(torch.stack(graphed.logits).cpu(), torch.stack(eager.logits))
    """
    report, _ = here.run_labelled(source, status=0)
    [decode], [capture] = report["coverage"], report["captures"]
    assert (decode["calls"], decode["reasons"], capture["replays"]) == (5, [], 4)
    assert decode["total"]["in_graphs"] == 4 * decode["last_call"]["launches"]


@needs_cuda_build
def test_a_training_step_of_gpt2_gives_eagers_losses(here):
    pytest.importorskip("transformers")
    source = """
        import copy, transformers
        torch.manual_seed(0)
        no_dropout = dict(attn_pdrop=0, resid_pdrop=0, embd_pdrop=0)
        config = transformers.GPT2Config(vocab_size=256, n_embd=32, n_layer=1, n_head=4, **no_dropout)
        eager = transformers.GPT2LMHeadModel(config)
        graphed = torch.compile(copy.deepcopy(eager).cuda(), mode="reduce-overhead")
        batches, losses = torch.randint(0, 256, (4, 2, 16)), {}
        for model, device in ((eager, "cpu"), (graphed, "cuda")):
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for x in batches.to(device):
                loss = model(x, labels=x).loss
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                losses.setdefault(device, []).append(loss.item())
        torch.testing.assert_close(losses["cuda"], losses["cpu"], atol=1e-4, rtol=0)
    """
    report, _ = here.run_labelled(source, status=0)
    [step] = report["coverage"]
    assert step["last_call"]["in_graphs"] > 0.9 * step["last_call"]["launches"]
    assert any("backward graph" in graph["name"] for graph in step["graphs"])
