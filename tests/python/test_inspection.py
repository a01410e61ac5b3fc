"""What the inspector shows of a tensor, against PyTorch and NumPy."""

import ast
import math

import numpy as np
import pytest
import torch
from commands import assert_same_bits
from engine_client import Refusal

DTYPES = """float32 float64 float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz
    float8_e8m0fnu complex64 complex128 bool uint8 int8 int16 int32 int64 uint16 uint32 uint64"""
NAN, INFINITY, GAP = 127, 126, -128


def number(text):
    return complex(text) if text.endswith("j") else float(text) if "n" in text else ast.literal_eval(text)


def test_every_dtype_and_layout(debug, engine, here):
    program = debug(f"""
        def forward(x):
            converted = [x.to(getattr(torch, name)) for name in {DTYPES.split()}]
            z = torch.complex(x, -x.flip(0))
            odd = [x.permute(2, 0, 1)[::2], x[1, 2].expand(3, 5), x.unfold(2, 3, 1), z.conj(), z.conj().imag]
            return *converted, *odd, x.sum(), x[:, :0], x.long() + 2**62
        def make():
            torch.manual_seed(0)
            return forward, (torch.rand(3, 4, 5).mul(9).floor() * 1.37,)
    """)
    forward, args = program.model().make()
    for index, tensor in enumerate(forward(*args)):
        wide = (
            tensor.to(torch.cdouble if tensor.is_complex() else torch.double)
            .resolve_conj()
            .resolve_neg()
            .numpy()
        )
        exact = tensor.numpy() if tensor.dtype == torch.int64 else wide
        for text, key in [("", ...), ("::-1, ..., 1::2", np.s_[::-1, ..., 1::2])][: 1 + (tensor.dim() > 1)]:
            query = program.output(index, slice=text)
            shown = np.array([number(cell) for cell in program.texts(query)])
            narrow = (
                wide.dtype
                if tensor.dtype in (torch.double, torch.cdouble)
                else "F"
                if tensor.is_complex()
                else "f"
            )
            if tensor.dtype != torch.int64:
                shown = shown.astype(narrow)
            assert shown.tolist() == exact[key].ravel().tolist(), tensor.dtype

            values = np.abs(wide[key]) if tensor.is_complex() else wide[key]
            figures = engine.ask("statistics", query=query)
            assert (figures["sizes"], figures["zeros"]) == (list(values.shape), (values == 0).sum())
            found = [float(figures[name]) for name in ("minimum", "maximum", "mean", "deviation")]
            wanted = (
                [values.min(), values.max(), values.mean(), values.std()] if values.size else [math.nan] * 4
            )
            assert found == pytest.approx(wanted, rel=1e-12, nan_ok=True)

            note = engine.ask("save", query=query, key="", staged=here / "staged", name="x.npy")["note"]
            np.testing.assert_array_equal(np.load(here / "staged"), exact[key])
            assert bool(note) == ("float8" in str(tensor.dtype) or tensor.dtype == torch.bfloat16)
            if (
                not text
                and tensor.dtype != torch.cdouble
                and "uz" not in str(tensor.dtype)
                and "e8" not in str(tensor.dtype)
            ):
                assert program.value(query).dtype == tensor.dtype


@pytest.fixture
def spotted(debug):
    program = debug("""
        def make():
            torch.manual_seed(0)
            x = torch.randn(1, 5, 60, 90)
            x[0, 3, 41, 7] = x[0, 3, 50, 80] = torch.nan
            x[0, 1, 2, 3], x[0, 0, 0, :9] = -torch.inf, 0
            return torch.clone, (x,)
    """)
    return program, program.model().make()[1][0]


def test_figures_and_histogram_leave_out_nan_and_infinity(spotted, engine):
    program, x = spotted
    finite = x[x.isfinite()].double()
    figures = engine.ask("statistics", query=program.output())
    assert [figures[name] for name in ("nans", "infinities", "zeros")] == [2, 1, 9]
    assert np.unravel_index(figures["worst"], x.shape) == (0, 3, 41, 7)
    assert figures["deviation"] == pytest.approx(finite.std(correction=0).item(), rel=1e-12)
    assert engine.ask("statistics", query=program.output(slice="0, 4"))["worst"] == x[0, 4].abs().argmax()
    assert engine.ask("histogram", query=program.output())["counts"] == np.histogram(finite, 64)[0].tolist()
    with pytest.raises(Refusal, match="index 5 is outside axis 1"):
        engine.ask("statistics", query=program.output(slice="0, 5"))


def test_the_figures_of_a_tensor_that_threads_share(debug, engine):
    program = debug("""
        def make():
            torch.manual_seed(0)
            x = torch.randn(1_000_003).relu() + torch.arange(1_000_003) // 300_000
            x[262_144:524_288], x[900_001], x[999_999] = torch.inf, torch.nan, torch.nan
            return torch.clone, (x,)
    """)
    [x] = program.model().make()[1]
    finite = x[x.isfinite()].double()
    figures = engine.ask("statistics", query=program.output())
    counts = [figures[name] for name in ("nans", "infinities", "zeros", "worst")]
    assert counts == [2, 262_144, (x == 0).sum(), 900_001]
    found = [figures[name] for name in ("minimum", "maximum", "mean", "deviation")]
    wanted = torch.stack([finite.min(), finite.max(), finite.mean(), finite.std(correction=0)])
    assert found == pytest.approx(wanted.tolist(), rel=1e-12)


def test_pictures_show_a_lone_nan_at_any_zoom(spotted, engine):
    program, x = spotted

    def picture(rows, columns, **request):
        request |= {"window": {"rows": rows, "columns": columns}, "range": 6}
        engine.ask("picture", query=program.output(), picture=request)
        return torch.frombuffer(bytearray(engine.payload), dtype=torch.int8).view(rows, columns)

    plane = picture(60, 90, kind=1, plane=2)
    assert_same_bits(
        plane, ((x[0, 2].double().abs() * 20).round().clamp(min=1) * x[0, 2].sign()).to(torch.int8)
    )
    small = picture(6, 10, kind=1, plane=3, row_step=10, column_step=9)
    assert (small == NAN).nonzero().tolist() == [[4, 0], [5, 8]]

    mosaic = picture(3 * 61 - 1, 2 * 91 - 1, kind=2)
    assert_same_bits(mosaic[61:121, :90], plane)
    assert (mosaic == INFINITY).nonzero().tolist() == [[2, 91 + 3]]
    assert (mosaic == GAP).sum() == mosaic.numel() - x.numel()
