"""Calls on either side of the op table's conditions, and the forms that its advice recommends.

Each line says whether CUDA can capture it; "breaks before 2.16" names a release of PyTorch. The labels are
model-labelled, from PyTorch's source and binaries. A visit to a GPU host measures every line.
"""

import torch
import torch.nn.functional as F
from torch import linalg


def kept(tensor):
    """A check on the CPU takes a parameter to be on the device."""
    return torch.nn.Parameter(tensor, requires_grad=False)


def gradient(function, x):
    leaf = x.detach().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(function(leaf).sum(), leaf)[0]


def matrices(batch, rows, columns=None):
    return kept(torch.eye(rows, columns or rows).repeat(batch, 1, 1) * 2)


def calls():
    x, mask, order = (
        kept(torch.randn(8, 8)),
        kept(torch.arange(64).view(8, 8) % 3 == 0),
        kept(torch.arange(8)),
    )
    ids, keys, lengths = kept(torch.arange(64)), kept(torch.arange(100) * 3), kept(torch.tensor([3, 5]))
    wide, ends = kept(torch.randint(5, (2, 2049))), kept(torch.tensor([0, 3, 8]))
    letters, frames, spans = (
        kept(torch.ones(2, 2).long()),
        kept(torch.tensor([4, 4])),
        kept(torch.tensor([2, 2])),
    )
    scales, zeros, one = kept(torch.ones(8)), kept(torch.zeros(8, dtype=torch.int32)), kept(torch.ones(1))
    experts, offsets = kept(torch.randn(2, 8, 8)), kept(torch.tensor([4, 8], dtype=torch.int32))
    square, small, many, large = kept(torch.eye(8) * 2), matrices(32, 16), matrices(17, 17), matrices(2, 129)
    pivots, sparse = kept(torch.arange(1, 9, dtype=torch.int32)), kept(torch.eye(8).to_sparse())

    def made_on_host():
        return torch.tensor(-1e4, device="cpu")

    def fake_quantized(x, scale, zero_point):
        rounded = ((x / scale + zero_point).round().clamp(-128, 127) - zero_point) * scale
        return x + (rounded - x).detach()

    def scattered(source):
        return torch.where(mask, source.flatten()[(mask.flatten().cumsum(0) - 1).view_as(mask)], x)

    def solved_twice(b, factor):
        return linalg.solve_triangular(factor.mT, linalg.solve_triangular(factor, b, upper=False), upper=True)

    def least_squares(a, b):
        q, r = linalg.qr(a)
        return linalg.solve_triangular(r, q.mT @ b, upper=True)

    def inverse_from(factor):
        inverse = linalg.solve_triangular(factor, torch.eye(8, device=factor.device), upper=False)
        return inverse.mT @ inverse

    def counts(values, bins):
        return torch.zeros(bins, device=values.device).scatter_add_(
            0, values, torch.ones_like(values).float()
        )

    def uncoalesced():
        return torch.sparse_coo_tensor(order[None], x[0], (8,), check_invariants=False)

    return [
        lambda: torch.where(mask, x, made_on_host()),  # breaks
        lambda: torch.where(mask, made_on_host(), x),  # breaks
        lambda: torch.where(made_on_host() < 0, x, -x),  # breaks
        lambda: torch.where(mask, x, -1e4),  # legal
        lambda: torch.where(mask, x[0, 0], x),  # legal
        lambda: x.masked_fill(mask, x[0, 0]),  # breaks
        lambda: x.masked_fill(mask, made_on_host()),  # legal
        lambda: x.index_fill(0, order[:2], x[0, 0]),  # breaks
        lambda: x.index_copy(0, order[:2], x[0, 0].expand(2, 8)),  # legal
        lambda: x.index_put((order,), made_on_host()),  # breaks
        lambda: x.index_fill(0, order, -1e4),  # legal
        lambda: x.select_scatter(x[0], 0, 1),  # legal
        lambda: x[0].select_scatter(made_on_host(), 0, 1),  # breaks
        lambda: x * made_on_host(),  # legal
        lambda: torch.equal(x, square),  # breaks
        lambda: torch.equal(x, x[0]),  # legal
        lambda: (x == square).all(),  # legal
        lambda: torch.allclose(x, square),  # breaks
        lambda: torch.isclose(x, square).all(),  # legal
        lambda: torch.linspace(x[0, 0], 1, 4, device=x.device),  # breaks
        lambda: torch.linspace(made_on_host(), x[0, 0], 4, device=x.device),  # breaks
        lambda: x[0, 0] + (1 - x[0, 0]) * torch.linspace(0, 1, 4, device=x.device),  # legal
        lambda: (torch.rand(8, device=x.device) * lengths[0]).long(),  # legal
        lambda: x.histc(4),  # breaks
        lambda: x.histc(4, -1, 1),  # legal
        lambda: torch.normal(x[0], scales),  # breaks before 2.16
        lambda: x[0] + scales * torch.randn_like(scales),  # legal
        lambda: torch.multinomial(x.softmax(-1), 1),  # legal
        lambda: torch.isin(ids, keys[:18]),  # breaks
        lambda: torch.isin(ids, keys[:17]),  # legal
        lambda: torch.isin(3, keys[:10]),  # breaks
        lambda: torch.isin(3, keys[:9]),  # legal
        lambda: (ids[..., None] == keys).any(-1),  # legal
        lambda: wide.mode(1),  # breaks
        lambda: wide[0].mode(),  # breaks
        lambda: wide[:, 1:].mode(1),  # legal
        lambda: wide.mode(0),  # legal
        lambda: counts(wide[0], 5).argmax(),  # legal
        lambda: torch.searchsorted(scales, x[1], sorter=order),  # breaks
        lambda: torch.searchsorted(scales.gather(-1, order), x[1]),  # legal
        lambda: torch.segment_reduce(x, "sum", lengths=lengths),  # breaks
        lambda: torch.segment_reduce(x, "sum", lengths=lengths, unsafe=True),  # legal
        lambda: torch.segment_reduce(x, "sum", offsets=ends),  # legal
        lambda: F.ctc_loss(x.view(4, 2, 8).log_softmax(-1), letters, frames, spans),  # breaks
        lambda: F.ctc_loss(x.view(4, 2, 8).log_softmax(-1), letters, (4, 4), (2, 2)),  # breaks
        lambda: torch._grouped_mm(x, experts, offsets),  # breaks
        lambda: torch._grouped_mm(x.bfloat16(), experts.bfloat16(), offsets),  # legal
        lambda: torch._grouped_mm(experts, experts),  # legal
        lambda: torch.bmm(x.view(2, 4, 8), experts),  # legal
        lambda: x.masked_scatter(mask, square),  # legal
        lambda: gradient(lambda y: y.masked_scatter(mask, square), x),  # legal
        lambda: gradient(lambda y: x.masked_scatter(mask, y), x),  # breaks
        lambda: gradient(scattered, x),  # legal
        lambda: gradient(torch.max, x),  # legal
        lambda: gradient(torch.min, x),  # legal
        lambda: gradient(torch.median, x),  # legal
        lambda: gradient(torch.nanmedian, x),  # legal
        lambda: gradient(torch.prod, x),  # breaks
        lambda: linalg.inv(square),  # breaks
        lambda: linalg.inv_ex(square, check_errors=True),  # breaks
        lambda: linalg.inv_ex(square),  # legal
        lambda: linalg.inv_ex(small),  # legal
        lambda: linalg.inv_ex(many),  # breaks before 2.16
        lambda: linalg.inv_ex(many[:16]),  # legal
        lambda: linalg.inv_ex(large),  # breaks before 2.16
        lambda: linalg.inv_ex(large[:1]),  # legal
        lambda: linalg.inv_ex(large[:, 1:, 1:]),  # legal
        lambda: linalg.solve_ex(many, many),  # breaks before 2.16
        lambda: linalg.solve_ex(many[0], many),  # legal
        lambda: linalg.det(many),  # breaks before 2.16
        lambda: linalg.slogdet(many),  # breaks before 2.16
        lambda: linalg.slogdet(small),  # legal
        lambda: linalg.lu(many),  # breaks before 2.16
        lambda: linalg.lu_factor_ex(square[:4]),  # breaks before 2.16
        lambda: linalg.lu_factor_ex(square),  # legal
        lambda: linalg.cholesky(square),  # breaks
        lambda: linalg.cholesky_ex(many),  # legal
        lambda: torch.cholesky_inverse(small),  # breaks before 2.16
        lambda: inverse_from(square),  # legal
        lambda: torch.cholesky_solve(small, small),  # breaks before 2.16
        lambda: torch.cholesky_solve(square, square),  # legal
        lambda: solved_twice(small, small),  # legal
        lambda: linalg.lstsq(square, x, driver="gels").solution,  # breaks
        lambda: least_squares(square, x),  # legal
        lambda: linalg.ldl_solve(square, pivots, x),  # breaks
        lambda: linalg.matrix_exp(x),  # breaks
        lambda: linalg.matrix_exp(x[:1, :1]),  # legal
        lambda: linalg.matrix_power(square + x / 16 + x @ x / 512, 16),  # legal
        lambda: linalg.eigvalsh(square),  # breaks
        lambda: linalg.svdvals(x),  # breaks
        lambda: linalg.pinv(x),  # breaks
        lambda: torch.fake_quantize_per_channel_affine(x, scales, zeros, 0, -128, 127),  # breaks
        lambda: torch._fake_quantize_learnable_per_tensor_affine(x, one, one * 0, -128, 127, 1.0),  # breaks
        lambda: torch.fake_quantize_per_tensor_affine(x, one, zeros[:1], -128, 127),  # legal
        lambda: fake_quantized(x, scales, zeros),  # legal
        lambda: mask.nonzero(),  # breaks
        lambda: torch.nonzero_static(mask, size=4),  # legal
        lambda: x[mask],  # breaks
        lambda: keys.unique(),  # breaks
        lambda: order.bincount(),  # breaks
        lambda: counts(order, 8),  # legal
        lambda: lengths.repeat_interleave(lengths),  # breaks
        lambda: lengths.repeat_interleave(lengths, output_size=8),  # legal
        lambda: uncoalesced().coalesce().to_dense(),  # breaks
        lambda: torch.zeros_like(scales).index_put_((order,), x[0], accumulate=True),  # legal
        lambda: square.to_sparse().to_dense(),  # breaks
        lambda: sparse.index_select(0, order).to_dense(),  # breaks
        lambda: torch.sparse.softmax(sparse, 1).to_dense(),  # breaks
        lambda: sparse.to_dense().index_select(0, order),  # legal
        lambda: sparse @ x,  # legal
        lambda: sparse.t() @ x,  # breaks
        lambda: torch.sparse.mm(sparse.t(), x),  # breaks
        lambda: uncoalesced().tanh().to_dense(),  # breaks
        lambda: sparse.tanh().to_dense(),  # legal
        lambda: uncoalesced().to_dense(),  # legal
    ]


def make():
    torch.manual_seed(0)
    chosen = calls()
    return lambda: [call() for call in chosen], ()
