"""A capture whose checksum matches may still be hostile. Replay, stepping and op export all refuse it."""

import pytest
import torch
from commands import assert_same_bits
from engine_client import Refusal
from forgery import forge

HUGE = 2**49


def source_of(expression):
    return f"def make(): return (lambda x: {expression}), (torch.arange(12.0),)"


def refusals(engine, debugged, op):
    """What each way of running the op says. None of them may write its file."""
    staged = debugged.here / "staged"
    requests = {
        "replay": {"until": "", "staged": staged, "name": "out.safetensors"},
        "statistics": {"query": debugged.output()},
        "script": {"replay_position": {"position": op["id"]}, "staged": staged},
    }
    messages = []
    for kind, parameters in requests.items():
        with pytest.raises(Refusal) as refusal:
            engine.open(debugged.file)
            engine.ask(kind, **parameters)
        messages.append(str(refusal.value))
        assert not staged.exists() or not staged.read_bytes()
    return messages


def assert_refused_alike(engine, debugged, op, *causes):
    for message in refusals(engine, debugged, op):
        assert all(cause in message for cause in causes), message


def replace_op(debugged, op, name, parameters, arguments, overload="", **cells):
    forge(debugged.file, "operators", op["operator"], name=name, overload=overload, parameters=parameters)
    forge(debugged.file, "ops", op["id"], arguments=arguments, **cells)


def test_a_harmless_forgery_replays(debug, engine):
    debugged = debug(source_of("x.sin()"))
    forge(debugged.file, "operators", debugged.op("sin")["operator"], name="aten::cos")
    engine.open(debugged.file)
    assert_same_bits(debugged.value(debugged.output()), torch.arange(12.0).cos())


@pytest.mark.parametrize("kind", ["work", "view", "allocation"])
@pytest.mark.parametrize(
    ("name", "overload", "parameters"),
    [
        ("aten::from_file", "", "filename shared size dtype layout device pin_memory"),
        ("aten::from_file", "out", "filename shared size out"),
        ("aten::save", "", "item filename"),
        ("debugprims::load_tensor", "", "name size stride dtype device"),
        ("image::write_file", "", "filename data"),
    ],
)
def test_an_op_that_touches_files(debug, engine, here, name, overload, parameters, kind):
    debugged = debug(source_of("x.sin() + 1"))
    op, made = debugged.op("sin"), here / "made"
    given = {"filename": str(made), "name": str(made), "shared": True, "size": 12}
    arguments = [given.get(parameter) for parameter in parameters.split()]
    replace_op(debugged, op, name, parameters.split(), arguments, overload, kind=kind)
    assert_refused_alike(engine, debugged, op, name, "touches files")
    assert not made.exists()


def test_nothing_that_a_capture_names_is_imported(debug, engine, here):
    module = here.write("open(__file__ + '.ran', 'w')", name="planted.py", prelude="")
    debugged = debug(source_of("x.sin()"))
    op, target = debugged.op("sin"), f"{module}:make"
    options = {"target": target, "inputs": target, "folder": str(here.folder), "imports": [str(module)]}
    forge(debugged.file, "capture", 0, options=options | {"device": "cpu"})
    replace_op(debugged, op, "planted::op", ["self"], list(op["arguments"]))
    assert_refused_alike(engine, debugged, op, "planted::op is not registered", "--import")
    assert "planted::op" in here.run("replay", debugged.file, "--save", "out", status=2).stderr
    assert not (here / "planted.py.ran").exists()


@pytest.mark.parametrize("kind", ["dtype", "layout", "memory_format", "device"])
def test_a_name_cannot_put_code_into_a_script(debug, engine, kind):
    debugged = debug(source_of("torch.ones_like(x)"))
    op = debugged.op("ones_like")
    arguments = list(op["arguments"])
    arguments[1] = {kind: "strided, __import__('planted')"}
    forge(debugged.file, "ops", op["id"], arguments=arguments)
    assert_refused_alike(engine, debugged, op, "__import__")


@pytest.mark.parametrize("side", ["ins", "outs"])
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"storage_offset": 1}, "outside its storage"),
        ({"strides": [2]}, "outside its storage"),
        ({"sizes": [13]}, "outside its storage"),
        ({"dtype": "float64"}, "outside its storage"),
        ({"sizes": [2**15 + 1], "strides": [HUGE]}, "outside its storage"),  # wraps round to 0
        ({"storage_offset": -1}, "offset is out of range"),
        ({"strides": [-1]}, "stride is out of range"),
        ({"sizes": [HUGE, HUGE], "strides": [0, 0]}, "element count is out of range"),
    ],
)
def test_a_tensor_outside_its_storage(debug, engine, side, cells, cause):
    debugged = debug(source_of("x.sin().cos().exp()"))
    op = debugged.op("sin")
    forge(debugged.file, "tensors", op[side][0], **cells)
    assert_refused_alike(engine, debugged, op, cause)


def test_a_storage_that_claims_more_than_is_saved(debug, engine):
    debugged = debug(source_of("x.sin()"))
    op = debugged.op("sin")
    forge(debugged.file, "storages", 0, bytes=2**30)
    forge(debugged.file, "tensors", op["ins"][0], strides=[2**20])
    assert_refused_alike(engine, debugged, op, "outside its storage")


@pytest.mark.parametrize(
    ("expression", "name", "position", "value"),
    [
        ("x.as_strided((3, 4), (4, 1)) + 1", "as_strided", 1, {"integers": [4, 4]}),
        ("x.as_strided((3, 4), (4, 1)) + 1", "as_strided", 2, {"integers": [2**63 - 1, 1]}),
        ("x.as_strided((3, 4), (4, 1)) + 1", "as_strided", 2, {"integers": [-4, 1]}),
        ("x.as_strided((3, 4), (4, 1)) + 1", "as_strided", 3, 1),
        ("x.as_strided((3, 4), (4, 1)) + 1", "as_strided", 3, -(2**63)),
        ("x.clone().as_strided_((3, 4), (4, 1)) + 1", "as_strided_", 3, 2**63 - 1),
        ("torch.as_strided_copy(x, (3, 4), (4, 1))", "as_strided_copy", 3, 1),
        ("x.as_strided_scatter(x[:2], (2,), (1,))", "as_strided_scatter", 3, {"integers": [12]}),
        (
            "torch.ops.aten._reshape_alias(x, (3, 4), (4, 1)) + 1",
            "_reshape_alias",
            2,
            {"integers": [HUGE, 1]},
        ),
        ("torch._reshape_alias_copy(x, (3, 4), (4, 1))", "_reshape_alias_copy", 2, {"integers": [HUGE, 1]}),
        ("torch._reshape_alias_copy(x, (3, 4), (4, 1))", "_reshape_alias_copy", 2, [HUGE, 1]),
        ("torch.ops.inductor._reinterpret_tensor(x, [4], [1], 8) + 1", "inductor::_reinterpret_tensor", 3, 9),
        ("x.new_empty(0).set_(x.untyped_storage(), 2, (4,), (1,)) + 1", "set_", 2, 9),
        ("x.new_empty(0).set_(x.untyped_storage(), 0, (3, 4)) + 1", "set_", 3, {"integers": [2**40, 2**40]}),
        ("x.clone().resize_(20).fill_(1)", "resize_", 1, {"integers": [HUGE]}),
        ("x.clone().resize_(20).fill_(1)", "resize_", 1, {"integers": [2**32, 2**32, 2**32]}),
        ("x.clone().resize_(20).fill_(1)", "resize_", 1, {"integers": [-1]}),
    ],
)
def test_a_view_whose_numbers_reach_outside_its_storage(debug, engine, expression, name, position, value):
    debugged = debug(source_of(expression))
    model, inputs = debugged.model().make()
    assert_same_bits(debugged.value(debugged.output()), model(*inputs))

    op = debugged.op(name)
    arguments = list(op["arguments"])
    arguments[position] = value
    forge(debugged.file, "ops", op["id"], arguments=arguments)
    assert_refused_alike(engine, debugged, op, f"op {op['id']} ({name}) reaches outside its storage")


def test_the_ops_before_a_refused_view_can_still_be_stepped(debug, engine):
    debugged = debug(source_of("(x.sin() + 1).as_strided((2,), (1,)) * 2"))
    op = debugged.op("as_strided")
    forge(debugged.file, "ops", op["id"], arguments=[*list(op["arguments"])[:3], 11])
    engine.open(debugged.file)
    with pytest.raises(
        Refusal, match=r"outside its storage of 48 B, with the sizes \[2], strides \[1] and offset 11"
    ):
        debugged.value(debugged.output())
    operand = {"position": op["id"], "tensor": debugged.op("add")["ins"][0]}
    assert_same_bits(debugged.value(operand), torch.arange(12.0).sin())


def test_a_model_that_itself_asked_for_too_large_a_view_is_exported(debug, engine, here):
    debugged = debug(source_of("x.sin().as_strided((13,), (1,))"))
    engine.ask("script", replay_position={"position": debugged.op("as_strided")["id"]}, staged=here / "op.py")
    assert "[13],  # size" in (here / "op.py").read_text()


def test_a_view_of_a_storage_that_the_model_freed_replays(debug):
    debugged = debug("""
        def make():
            freed = torch.ones(12)
            freed.untyped_storage().resize_(0)
            alias = torch.ops.aten._reshape_alias
            return (lambda x: x + alias(freed, (3, 4), (4, 1)).dim()), (torch.ones(2),)
    """)
    assert_same_bits(debugged.value(debugged.output()), torch.full((2,), 3.0))
