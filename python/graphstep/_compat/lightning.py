"""What graphstep needs to know of Lightning, which it never imports."""

from typing import Any


def is_module_class(kind: type) -> bool:
    return any(base.__name__ == "LightningModule" for base in kind.__mro__[1:])


def optimizes_automatically(module: Any) -> bool:
    """Whether a trainer is running its training steps, and steps its optimizer for it."""
    trainer = is_module_class(type(module)) and module.automatic_optimization and module._trainer
    return bool(trainer and trainer.training)


def batch_of(closure: Any) -> Any:
    """`closure` is what `optimizer_step` is given."""
    return next(iter(closure._step_fn.args[0].values()))
