"""The virtual GPU's kernels, against the CPU's results."""

import json
import subprocess
from pathlib import Path

import pytest
from commands import ROOT, needs_cuda_build

pytestmark = pytest.mark.each_build

HELPERS = """
    import copy
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils._pytree import tree_leaves

    aten, same = torch.ops.aten, torch.testing.assert_close
    torch.manual_seed(0)

    def agree(function, *tensors, tolerance=1e-4):
        found = []
        for device in ("cpu", "cuda"):
            called = copy.deepcopy(function).to(device) if isinstance(function, nn.Module) else function
            operands = [tensor.to(device).requires_grad_() for tensor in copy.deepcopy(tensors)]
            outputs = [out for out in tree_leaves(called(*operands)) if getattr(out, "requires_grad", 0)]
            sum(out.float().sin().sum() for out in outputs).backward()
            operands += called.parameters() if isinstance(called, nn.Module) else []
            found.append([value.cpu() for value in outputs + [operand.grad for operand in operands]])
        same(*found, rtol=tolerance, atol=tolerance)

    def replayed(function):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = function()
        graph.replay()
        return result
"""


def run(here, source):
    here.run_program(HELPERS + source, "--no-tensors", status=0)


def test_ops_that_only_cuda_has_give_the_cpus_results(here):
    source = """
    backends = {SDPBackend.FLASH_ATTENTION: torch.half, SDPBackend.EFFICIENT_ATTENTION: torch.float}
    for backend, dtype in backends.items():
        for options in ({}, {"is_causal": True}, {"scale": 0.1}):
            def attend(*operands):
                with sdpa_kernel(backend if operands[0].is_cuda else SDPBackend.MATH):
                    return F.scaled_dot_product_attention(*operands, **options)
            agree(attend, *torch.randn(3, 2, 2, 5, 8, dtype=dtype).clone().unbind(), tolerance=2e-2)
    agree(F.scaled_dot_product_attention, *torch.randn(4, 1, 2, 8, 8).unbind())

    class Packed(nn.GRU):
        def forward(self, x):
            return super().forward(nn.utils.rnn.pack_padded_sequence(x, [5, 3]))

    for enabled in (True, False):
        torch.backends.cudnn.enabled = enabled
        for network in (nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2), Packed(3, 4, 2),
                        nn.RNN(3, 4, bias=False, batch_first=True), nn.BatchNorm1d(2), nn.RMSNorm(3)):
            agree(network, torch.randn(5, 2, 3))

    def ctc(scores):
        labels = torch.tensor([1, 2, 2], dtype=torch.int32), [5, 4], [2, 1]
        if scores.is_cuda:
            return aten._cudnn_ctc_loss(scores.log_softmax(2), *labels, 0, True, False)[0]
        return F.ctc_loss(scores.log_softmax(2), *labels, reduction="none")
    agree(ctc, torch.randn(5, 2, 3))
    """
    run(here, source)


def test_types_and_options_that_only_cuda_takes(here):
    source = """
    flags = torch.eye(3, dtype=torch.bool, device="cuda")
    assert torch.equal(replayed(flags.abs), flags) and flags.trace().item() == 3
    same(torch.arange(5, device="cuda").histc(3).cpu(), torch.arange(5.0).histc(3).long())
    assert torch.tensor([1j, torch.nan, 2], device="cuda").nansum().item() == 2 + 1j
    same(torch.linalg.svdvals(flags * 2.0, driver="gesvd").cpu(), torch.full([3], 2.0))
    signal = torch.randn(8, device="cuda").half()
    same(replayed(lambda: torch.fft.rfft(signal)).cfloat(), torch.fft.rfft(signal.float()), atol=1e-2, rtol=0)

    def normalized(x, norm):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(norm(x).sin().sum(), [x, *norm.parameters()])

    for norm in (nn.LayerNorm(8), nn.LayerNorm(8, elementwise_affine=False), nn.BatchNorm1d(8)):
        x = torch.randn(4, 8).half()
        expected, on_device = normalized(x.float(), norm), (x.cuda(), norm.cuda().half())
        found = replayed(lambda: normalized(*on_device))
        same([each.cpu() for each in found], [each.half() for each in expected], atol=2e-2, rtol=0)
    assert torch.native_layer_norm(x.cuda(), [8], None, None, 1e-5)[1].dtype == torch.float
    """
    run(here, source)


def test_packed_sequences_and_paged_caches_are_attended_to_one_by_one(here):
    source = """
    def starts(*rows):
        return torch.tensor(rows, dtype=torch.int32, device="cuda")

    def attend(*operands):
        return F.scaled_dot_product_attention(*(each.transpose(0, 1) for each in operands)).transpose(0, 1)

    def packed(*operands):
        if operands[0].is_cuda:
            return aten._cudnn_attention_forward(*operands, None, *[starts(0, 2, 5)] * 2, 3, 3, True)[0]
        return torch.cat([attend(*parts) for parts in zip(*(each.split([2, 3]) for each in operands))])
    agree(packed, *torch.randn(3, 5, 2, 8).unbind())

    def whole(*operands):
        if operands[0].is_cuda:
            return aten._scaled_dot_product_cudnn_attention(*operands, None, True, 0.0, True)[0]
        return F.scaled_dot_product_attention(*operands, is_causal=True)
    agree(whole, *torch.randn(3, 1, 2, 5, 8).unbind())

    if hasattr(aten, "_flash_attention_forward_no_dropout_inplace"):
        query, caches = torch.randn(2, 2, 8, device="cuda"), torch.randn(2, 3, 4, 2, 8, device="cuda")
        caches[:, 0, 2:] = caches[:, 1, 3:] = torch.nan
        pages, used, output = starts([2, 0], [1, -1]), starts(6, 3), torch.empty_like(query)
        arguments = output, query, *caches, starts(0, 1, 2), None, 1, 8, 0.0, True, False
        attend_into = aten._flash_attention_forward_no_dropout_inplace
        replayed(lambda: attend_into(*arguments, seqused_k=used, block_table=pages))
        rows = caches.flatten(1, 2)
        expected = attend(query[:1], *rows[:, [8, 9, 10, 11, 0, 1]]), attend(query[1:], *rows[:, 4:7])
        same(output, torch.cat(expected))
    """
    run(here, source)


def test_int4_and_semi_structured_weights(here):
    source = """
    values, rows = torch.randint(16, (16, 256), dtype=torch.int32), torch.randn(3, 256).bfloat16()
    scales = torch.rand(8, 16, 2).bfloat16() / 16
    on_host = aten._convert_weight_to_int4pack_for_cpu(values, 2)
    expected = aten._weight_int4pack_mm_for_cpu(rows, on_host, 32, scales)
    in_pairs = (values[:, ::2] << 4 | values[:, 1::2]).byte().cuda()
    for tiles in (2, 8):
        packed = aten._convert_weight_to_int4pack(in_pairs, tiles)
        operands = rows.cuda(), packed, 32, scales.cuda()
        same(replayed(lambda: aten._weight_int4pack_mm(*operands)).cpu(), expected, atol=0.05, rtol=0.02)
    # Lane 5 of a warp has row 1, and these columns of the first two tiles, from the lowest bits up.
    word = packed[0, 0, 5, 0].item()
    assert [word >> bit & 15 for bit in range(0, 32, 4)] == values[1, [2, 10, 18, 26, 3, 11, 19, 27]].tolist()

    if torch.version.cuda:
        torch.sparse.SparseSemiStructuredTensor._FORCE_CUTLASS = True
        weight = (torch.randn(64, 64) * torch.tensor([0, 1, 1, 0]).repeat(16)).half().cuda()
        x, bias = torch.randn(8, 64).half().cuda(), torch.randn(64).half().cuda()
        sparse = torch.sparse.to_sparse_semi_structured(weight)
        same(F.linear(x, sparse, bias), F.linear(x, weight, bias), atol=1e-2, rtol=1e-2)
        same(replayed(lambda: aten._sparse_semi_structured_mm(sparse.packed, sparse.meta, x.T)), weight @ x.T)
    """
    run(here, source)


def test_the_stateless_generator_depends_on_its_key_alone(here):
    pytest.importorskip("torch.func._random")
    source = """
    from torch.func import _random as random

    keys = random.split(random.key(7, device="cuda"), 3)
    drawn = replayed(lambda: random.normal(keys[:, None], (3, 20_000)))
    assert torch.equal(drawn[2], random.normal(random.fold_in(random.key(7, device="cuda"), 2), (20_000,)))
    same(torch.cov(drawn).cpu(), torch.eye(3), atol=0.04, rtol=0)
    shares = random.uniform(keys[0], (20_000,), low=2, high=4).histc(4, 2, 4) / 20_000
    same(shares.cpu(), torch.full([4], 0.25), atol=0.015, rtol=0)
    """
    run(here, source)


@needs_cuda_build
def test_sparse_nested_and_quantized_tensors(here):
    source = """
    matrix = torch.randn(5, 5).relu()
    for layout in (torch.sparse_coo, torch.sparse_csr):
        agree(lambda x: matrix.to(x.device).to_sparse(layout=layout) @ x, torch.randn(5, 2))
        sparse, x = matrix.cuda().to_sparse(layout=layout), torch.randn(5, 2, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            product = sparse @ x
        sparse.values().mul_(2)
        graph.replay()
        same(product, 2 * matrix.cuda() @ x)

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[0, 0, 1], [0, 1, 1]]).bool()
    with torch.no_grad():
        expected = encoder(x, src_key_padding_mask=padding)
        same(encoder.cuda()(x.cuda(), src_key_padding_mask=padding.cuda()).cpu(), expected)

    same(*(torch.quantize_per_tensor(x.to(to), 0.1, 0, torch.qint8).dequantize().cpu() for to in (0, "cpu")))
    """
    run(here, source)


def test_the_ops_said_to_refuse_host_scalars_have_pytorchs_device_check():
    pytest.importorskip("yaml")
    import torchgen.gen

    folder = Path(torchgen.__file__).parent / "packaged/ATen/native"
    parsed = torchgen.gen.parse_native_yaml(str(folder / "native_functions.yaml"), str(folder / "tags.yaml"))
    facts = json.loads((ROOT / "core/analysis/op_table.json").read_text())["facts"]
    listed = {name for entry in facts if entry.get("refuses_host_scalars") for name in entry["ops"]}
    checks = {
        function.device_check.name
        for function in parsed.native_functions
        if {str(function.func.name), str(function.func.name.name)} & listed
        and (function.structured_delegate or function.structured or not function.has_composite_kernel)
    }
    assert checks == {"ExactSame"}


@needs_cuda_build
def test_a_sample_of_pytorchs_op_database_gives_the_cpus_results():
    command = [
        "virtual-gpu-python",
        ROOT / "scripts/virtual_gpu/op_sweep.py",
        "--every",
        "13",
        "--samples",
        "2",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and int(done.stdout.splitlines()[-1].split()[0]) > 50, (
        done.stdout + done.stderr
    )
