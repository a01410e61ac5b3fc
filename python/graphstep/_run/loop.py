"""Telling a program's model, and the steps of its loop, from the calls of its modules."""

from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

# Beyond this, the optimizer is taken to be none of this model's.
MOST_CALLS_IN_A_STEP = 64


def _has_optimizer(kind: type = torch.optim.Optimizer) -> bool:
    """PyTorch marks a class's `step` when the first of it is made."""
    is_made = getattr(getattr(kind, "step", None), "hooked", False)
    return is_made or any(map(_has_optimizer, kind.__subclasses__()))


class Loop:
    """In training, a step lasts until the first call after the optimizer's; otherwise each call is one."""

    def __init__(self) -> None:
        self.model: torch.nn.Module | None = None
        self.calls = self.steps = self._calls_in_step = 0
        self._trains = self._has_updated = False
        self._hook = register_optimizer_step_post_hook(self._note_update)

    def _note_update(self, *step: Any) -> None:
        self._has_updated = True

    def close(self) -> None:
        self._hook.remove()
        self.model = None

    def may_start_training(self) -> bool:
        """Many programs evaluate first."""
        return not self._trains and _has_optimizer()

    def starts_afresh_with(self, module: torch.nn.Module) -> bool:
        """Whether this call shows better what the loop is than those so far, which then do not count."""
        parallel = torch.nn.parallel.DistributedDataParallel
        if self.model is None:
            is_better = next(module.parameters(), None) is not None
        elif module is self.model:
            is_better = torch.is_grad_enabled() and self.may_start_training()
        else:
            is_better = isinstance(module, parallel) and not isinstance(self.model, parallel)
        if is_better:
            self.model, self.calls, self.steps = module, 0, 0
            self._trains = torch.is_grad_enabled() and _has_optimizer()
        return is_better

    def is_turn(self, module: torch.nn.Module) -> bool:
        return module is self.model and (torch.is_grad_enabled() or not self._trains)

    def count_call(self) -> bool:
        """Whether it begins a step."""
        accumulates = self._trains and not self._has_updated and self._calls_in_step < MOST_CALLS_IN_A_STEP
        begins = self.calls == 0 or not accumulates
        if begins:
            self.steps, self._calls_in_step, self._has_updated = self.steps + 1, 0, False
        self.calls += 1
        self._calls_in_step += 1
        return begins
