"""Triton kernels, each compared with PyTorch's own answer. Run it on a GPU, or under `graphstep run`."""

import math
import sys
import traceback

import torch
import triton
import triton.language as tl
from packaging.version import Version
from torch.testing import assert_close
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

FLOATS = (torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2)
CASES = []


def case(function):
    CASES.append(function)
    return function


def randn(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


def assert_equal(actual, expected):
    assert_close(actual.double(), expected.double(), rtol=0, atol=0, equal_nan=True)


@triton.jit
def apply(x, y, out, count, FUNCTION: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + at, FUNCTION(tl.load(x + at, at < count), tl.load(y + at, at < count)), at < count)


def applied(function, x, y=None, dtype=None):
    out = torch.empty_like(x, dtype=dtype)
    apply[(triton.cdiv(x.numel(), 256),)](x, x if y is None else y, out, x.numel(), function)
    return out


@triton.jit
def first(x, y):
    return x


@triton.jit
def widened(x, y):
    return x.to(tl.float32)


@case
def every_narrow_float_is_read_and_written():
    for dtype in FLOATS:
        bits = torch.arange(256**dtype.itemsize, device="cuda").to(
            torch.uint8 if dtype.itemsize == 1 else torch.int16
        )
        assert_equal(applied(widened, bits.view(dtype), dtype=torch.float32), bits.view(dtype).float())
        assert torch.equal(applied(first, bits.view(dtype)).view(bits.dtype), bits)


@case
def narrowing_rounds_to_even():
    ties = torch.arange(-4096, 4096, device="cuda") / 16
    x = torch.cat([randn(4096) * torch.logspace(-12, 6, 4096, device="cuda"), ties, ties * 2**-20])
    for dtype in FLOATS:
        # A GPU saturates float8, and PyTorch's conversion does not.
        largest = torch.finfo(dtype).max if dtype.itemsize == 1 else math.inf
        assert_equal(applied(first, x, dtype=dtype), x.clamp(-largest, largest).to(dtype))


@triton.jit
def arithmetic(x, y):
    return tl.abs(-x * y + x) - tl.where(x > y, x, y)


@case
def sixteen_bit_arithmetic_rounds_each_step():
    for dtype in FLOATS[:2]:
        x, y = randn(2, 1000, dtype=dtype)
        assert_equal(applied(arithmetic, x, y), (-x * y + x).abs() - torch.where(x > y, x, y))


@triton.jit
def integers(x, y):
    return (x // y + x % y + (x >> 3) + (x << 2) * y) ^ tl.maximum(x, y)


@case
def integers_wrap_and_truncate():
    for dtype in (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64):
        info = torch.iinfo(dtype)
        x = torch.randint(info.min, info.max, (1000,), device="cuda", dtype=dtype)
        y = torch.randint(1, 100, (1000,), device="cuda", dtype=dtype)
        quotient = x.div(y, rounding_mode="trunc")
        expected = (quotient + x.fmod(y) + (x >> 3) + (x << 2) * y) ^ torch.maximum(x, y)
        assert torch.equal(applied(integers, x, y), expected)


@triton.jit
def special(x, y):
    value = libdevice.erfinv(x) + libdevice.tanh(x) + libdevice.lgamma(y) + libdevice.pow(y, x) + tl.erf(x)
    value += libdevice.atan2(x, y) + libdevice.cyl_bessel_i0(x) + libdevice.erfcx(y) + libdevice.expm1(x)
    return value + libdevice.isnan(x) + libdevice.fmod(y, x) + tl.rsqrt(y) + tl.sigmoid(x) + libdevice.rint(y)


@case
def libdevice_functions():
    for dtype in (torch.float32, torch.float64):
        x, y = torch.rand(2, 1000, device="cuda", dtype=dtype)
        x, y = x * 1.98 - 0.99, y * 30 + 0.1
        value = x.erfinv() + x.tanh() + y.lgamma() + y**x + x.erf()
        value += x.atan2(y) + x.i0() + torch.special.erfcx(y) + x.expm1()
        assert_close(applied(special, x, y), value + y.fmod(x) + y.rsqrt() + x.sigmoid() + y.round())


@triton.jit
def fast_tanh(x, y):
    return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)


@case
def one_instruction_of_assembly():
    x = randn(100)
    assert_close(applied(fast_tanh, x), x.tanh())


@triton.jit
def product(a, b, c, M, N, K, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]
    total = tl.zeros((BLOCK, BLOCK), c.dtype.element_ty)
    for start in range(0, K, BLOCK):
        inner = start + tl.arange(0, BLOCK)[None, :]
        x = tl.load(a + rows * K + inner, (rows < M) & (inner < K), other=0.0)
        y = tl.load(b + columns * K + inner, (columns < N) & (inner < K), other=0.0)
        total = tl.dot(x, y.T, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * N + columns.T, total, (rows < M) & (columns.T < N))


@triton.jit
def copy_block(source, target):
    block = tl.make_block_ptr(source, (5, 6), (6, 1), (0, 0), (8, 4), (1, 0))
    values = tl.load(tl.advance(block, (0, 4)), boundary_check=(0, 1), padding_option="zero")
    tl.store(tl.make_block_ptr(target, (8, 4), (4, 1), (0, 0), (8, 4), (1, 0)), values)


# Triton 3.9 has none.
@(case if Version(triton.__version__).release < (3, 9) else id)
def block_pointers():
    x, out = randn(5, 6), randn(8, 4)
    copy_block[(1,)](x, out)
    assert_equal(out, torch.nn.functional.pad(x[:, 4:], (0, 2, 0, 3)))


@case
def matrix_products():
    for dtype in (torch.float32, torch.int8, *FLOATS):
        a, b = (randn(50, 70) * 4).to(dtype), (randn(40, 70) * 4).to(dtype)
        c = torch.empty(50, 40, device="cuda", dtype=torch.int32 if dtype == torch.int8 else torch.float32)
        product[(2, 2)](a, b, c, 50, 40, 70, 32)
        assert_close(c.float(), a.float() @ b.float().T, rtol=1e-5, atol=1e-3)


@triton.jit
def along_axes(x, out):
    rows, columns = tl.arange(0, 8), tl.arange(0, 16)
    at = rows[:, None] * 16 + columns[None, :]
    value = tl.load(x + at)
    tl.store(out + at, tl.cumsum(value, 0) + tl.cumprod(value, 1, reverse=True))
    tl.store(out + 128 + at, tl.sort(value, 1, descending=True) + tl.flip(value, 0))
    tl.store(out + 256 + at, tl.argmax(value, 1)[:, None] + tl.min(value, 0)[None, :] + tl.sum(value))
    even, odd = tl.split(tl.reshape(value, (8, 8, 2)))
    tl.store(out + 384 + at, tl.interleave(odd, even) + tl.gather(value, (at * 5) % 8, 0))


@case
def reductions_scans_and_rearrangements():
    x, out = randn(8, 16), randn(4, 8, 16)
    along_axes[(1,)](x, out)
    rows = (torch.arange(128, device="cuda") * 5 % 8).view(8, 16)
    assert_close(out[0], x.cumsum(0) + x.flip(1).cumprod(1).flip(1))
    assert_close(out[1], x.sort(1, descending=True).values + x.flip(0))
    assert_close(out[2], x.argmax(1)[:, None] + x.amin(0) + x.sum())
    assert_close(out[3], x.view(8, 8, 2).flip(2).view(8, 16) + x.gather(0, rows))


@triton.jit
def scatter(index, x, sums, largest, counts, lock, turns):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    bins, value = tl.load(index + at), tl.load(x + at)
    tl.atomic_add(sums + bins, value)
    tl.atomic_max(largest + bins, value)
    tl.atomic_add(counts + tl.arange(0, 4), tl.histogram(bins, 4))
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(turns, tl.load(turns) + 1)
    tl.atomic_xchg(lock, 0)


@case
def atomics():
    index, x = torch.randint(4, (128,), device="cuda", dtype=torch.int32), randn(128) - 2
    sums, largest = torch.zeros(4, device="cuda"), torch.full((4,), -math.inf, device="cuda")
    counts, lock, turns = torch.zeros(3, 4, device="cuda", dtype=torch.int32)
    scatter[(4,)](index, x, sums, largest, counts, lock, turns)
    assert_close(sums, torch.zeros_like(sums).index_add(0, index, x))
    assert_equal(largest, torch.stack([x[index == n].max() for n in range(4)]))
    assert (counts.tolist(), turns[0].item()) == (index.bincount().tolist(), 4)


@triton.jit(noinline=True)
def next_number(number):
    if number % 2 == 0:
        return number // 2
    return 3 * number + 1


@triton.jit
def collatz(steps, count):
    number = tl.program_id(0) + tl.num_programs(0) * tl.program_id(1) + 1
    if number > count:
        return
    target, taken = steps + number - 1, 0
    while number != 1:
        number = next_number(number)
        taken += 1
    for _ in range(3, 0, -1):
        taken += 100
    tl.store(target, taken)


@case
def control_flow():
    steps = torch.zeros(7, device="cuda", dtype=torch.int32)
    collatz[(3, 3)](steps, 7)
    assert (steps - 300).tolist() == [0, 1, 7, 2, 5, 8, 16]


@triton.jit
def random_bits(out, seed):
    first, _, _, _ = tl.randint4x(seed, tl.arange(0, 2))
    tl.store(out + tl.arange(0, 2), first)


@case
def philox():
    out = torch.zeros(2, device="cuda", dtype=torch.int32)
    random_bits[(1,)](out, 0)
    # The known answer of Philox4x32-10 for a key and a counter of zeros.
    assert out[0].item() == 0x6627E8D5 != out[1].item()


@triton.jit
def packed(tensors, scale, descriptor):
    at = tl.arange(0, 16)
    tl.store(tensors[1] + at, tl.load(tensors[0] + at) * scale + tl.sum(descriptor.load([4, 0]), 0))


@case
def tuples_and_descriptors():
    x, y, table = randn(16), randn(16), randn(8, 16)
    packed[(1,)]((x, y), 0.5, TensorDescriptor.from_tensor(table, [4, 16]))
    assert_close(y, x * 0.5 + table[4:].sum(0))


@triton.autotune(
    [triton.Config({"WIDTH": 16}), triton.Config({"WIDTH": 64})], ["count"], reset_to_zero=["total"]
)
@triton.jit
def add_up(x, total, count, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.atomic_add(total, tl.sum(tl.load(x + at, at < count, other=0)))


@case
def a_tuned_kernel_in_a_graph():
    x, total, graph = randn(100), torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    add_up[lambda meta: (triton.cdiv(100, meta["WIDTH"]),)](x, total, 100)
    assert_close(total[0], x.sum())
    with torch.cuda.graph(graph):
        add_up[lambda meta: (triton.cdiv(100, meta["WIDTH"]),)](x, total.zero_(), 100)
    x.normal_()
    graph.replay()
    assert_close(total[0], x.sum())


if __name__ == "__main__":
    torch.manual_seed(0)
    failures = 0
    for function in CASES:
        try:
            function()
        except Exception:
            failures += 1
            traceback.print_exc()
    print(f"{len(CASES) - failures} of {len(CASES)} agree")
    sys.exit(failures > 0)
