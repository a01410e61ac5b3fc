"""`graphstep replay` on .npy files, on a retrace's inputs, several times over, and into a script."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from commands import assert_same_bits, load_module
from engine_client import Refusal


def test_npy_files_go_in_and_come_out(saved, here):
    model, (example,) = load_module(saved / "model.py").make()
    np.save(here / "in.npy", example.numpy() * 2)
    here.run(
        "replay",
        saved / "model.gstep",
        "--inputs",
        "in.npy",
        "--until",
        "module:0",
        "--save",
        "out.npy",
        status=0,
    )
    assert_same_bits(torch.from_numpy(np.load(here / "out.npy")), model[0](example * 2))


def test_every_form_of_npy_reads_alike_or_names_its_fault(debug, engine, here):
    program = debug("""
        def make():
            return (lambda x, scale: x * scale), (torch.ones(2, 3, 4), torch.ones((), dtype=torch.bfloat16))
    """)
    x, file, scale = np.random.default_rng(0).random((2, 3, 4), "f"), here / "x.NPY", here / "scale.npy"
    np.save(scale, np.float32(1.5))

    def replay_on(array, version=None, cut=None, files=(file, scale)):
        with file.open("wb") as stream:
            np.lib.format.write_array(stream, array, version)
        file.write_bytes(file.read_bytes()[:cut])
        engine.scenario = {"inputs": {"files": files, "revision": engine.last_id}}
        return program.value(program.output())

    for array, version in [(x, None), (np.asfortranarray(x), (2, 0)), (x.astype(">f4"), (3, 0))]:
        assert_same_bits(replay_on(array, version), torch.from_numpy(x) * 1.5)
    for arguments, words in [
        ({"array": x.astype("d")}, r"input.0 in .*x.NPY is float64\[2×3×4\], but the capture takes float32"),
        ({"array": x[0]}, r"is float32\[3×4\]"),
        ({"array": x, "files": [file]}, "lacks input.1"),
        ({"array": x, "files": [file, scale, scale]}, "holds input.2"),
        ({"array": x, "cut": -1}, "takes 96 bytes, but has 95"),
        ({"array": x, "cut": 40}, "cut short"),
        ({"array": x, "cut": 3}, "not a .npy file"),
        ({"array": x.astype(object)}, "pickled"),
        ({"array": np.zeros(2, "f,i")}, "named fields"),
    ]:
        with pytest.raises(Refusal, match=words):
            replay_on(**arguments)
    np.save(scale, np.float32(1.001))
    with pytest.raises(Refusal, match="takes bfloat16"):
        replay_on(x)


def test_a_retraces_inputs_later_replays_and_a_script(here):
    source = here.write("""
        def make():
            torch.manual_seed(0)
            total = torch.zeros(3)
            return (lambda x: (total.add_(x).sin(), x + torch.rand(3))), (torch.ones(3),)
        def inputs(n):
            return (torch.full((3,), n + 1.0),)
    """)
    here.check("-o", "model.gstep", "--warm-ups", "0", "--inputs", "model.py:inputs")
    module = load_module(source)
    call, _ = module.make()
    third_call = [call(*module.inputs(n)) for n in range(3)][-1]
    assert_same_bits(here.replay(capture="model.gstep@retrace-2")["output.1"], third_call[1])

    call, args = module.make()
    outputs = here.replay("--replays", "3")
    for index, expected in enumerate([call(*args) for _ in range(3)][-1]):
        assert_same_bits(outputs[f"output.{index}"], expected)

    here.run("replay", "model.gstep", "--until", "2", "--script", "op.py", status=0)
    done = subprocess.run([sys.executable, "-I", here / "op.py"], capture_output=True, text=True, check=True)
    assert "(rand)" in done.stdout and "the same as in the replay" in done.stdout
    assert "needs --until" in here.run("replay", "model.gstep", "--script", "op.py", status=2).stderr
    assert "has no run" in here.run("replay", "model.gstep@retrace-9", "--save", "x", status=2).stderr
    assert "holds one tensor" in here.run("replay", "model.gstep", "--save", "x.npy", status=2).stderr
    assert not (here / "x.npy").exists()
