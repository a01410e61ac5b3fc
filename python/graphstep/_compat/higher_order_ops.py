"""`torch.cond`, `flex_attention` and the like have a dispatcher of their own, in Python."""

from typing import Any

import torch

from graphstep import _native


def pass_interception() -> None:
    """They would fail at the recorder's dispatch key. Now they skip it, and their inner ops are recorded."""
    key = torch._C.DispatchKey(_native.interception_key())
    operators: Any = torch._ops
    operators._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(key)
    for operator in operators._higher_order_ops.values():
        operator.fallthrough(key)
