"""Most of the instructions in a call of a small module are `torch.nn.Module`'s own.

They read the same values each time for one module, unless the call changes an object that was there before
it. So they are followed only the first time.
"""

from types import FrameType
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._guards.reads import Reads
from graphstep._slots import own_attributes

_GET_ATTRIBUTE = torch.nn.Module.__getattr__.__code__
# By `id`, since hashing code is slow.
CODES = set(map(id, (*_compat.MODULE_CALL_CODES, _GET_ATTRIBUTE)))


class RepeatedCalls:
    def __init__(self, reads: Reads) -> None:
        self._reads, self._changes = reads, 0
        # The sources of what each has returned.
        self._followed: dict[Any, int] = {}

    def key_of(self, frame: FrameType, is_by_name: bool) -> tuple[Any, ...] | None:
        """For a new frame of one of the CODES. None if it must be followed every time.

        `is_by_name` says that it is called by `getattr`, with a name that may have sources of its own.
        """
        if self._changes != self._reads.changes:
            self._changes = self._reads.changes
            self._followed.clear()
        module, name = _native.frame_slots(frame, 0, 2)
        if "self" in frame.f_code.co_cellvars:
            module = module.cell_contents
        if frame.f_code is _GET_ATTRIBUTE:
            is_repeatable = not is_by_name
        else:
            name, is_repeatable = None, _compat.is_plain_call(own_attributes(module))
        is_repeatable &= self._reads.existed(module)
        return (id(frame.f_code), id(module), name, self._changes) if is_repeatable else None

    def earlier_result(self, key: tuple[Any, ...]) -> int | None:
        return self._followed.get(key)

    def note_result(self, key: tuple[Any, ...], sources: int) -> None:
        self._followed[key] = sources
