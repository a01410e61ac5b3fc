"""Steps to a kept replay's first NaN with the Python API, as the window would.

usage: python demo_without_display.py FILE@replay-N
"""

import sys

import graphstep

with graphstep.open(sys.argv[1]) as replay:
    op = replay.first_nan()
    assert op is not None
    print(f"\nStepped to the first NaN of that replay: op {op.id}, {op.name}, at {op.file}:{op.line}")
    for name, tensor in zip(("dividend", "divisor", "result"), (*op.inputs(), *op.outputs()), strict=True):
        print(f"  {name:8} {tensor[:, 0].cpu().numpy().round(2)}")
