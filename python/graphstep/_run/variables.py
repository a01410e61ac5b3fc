"""The variables of the functions that are running."""

import contextlib
import ctypes
import dis
import inspect
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FrameType, MappingProxyType, ModuleType
from typing import Any

from graphstep import _native
from graphstep._frames import owner_of
from graphstep._slots import PLAIN_TYPES, Members, Slot


class Locals:
    """A function's variables as they were when asked for. Assigning to one changes the function's own."""

    def __init__(self, frame: FrameType) -> None:
        self.frame = frame
        self.values: dict[str, Any] = {}
        self.cells: dict[str, CellType] = {}
        # Not through `f_locals`, which before Python 3.13 changes the dict that `locals()` gave out.
        code = frame.f_code
        in_cells = (*code.co_cellvars, *code.co_freevars)
        for index, name in enumerate(dict.fromkeys((*code.co_varnames, *in_cells))):
            # A variable that is not bound has no value, or an empty cell.
            for value in _native.frame_slots(frame, index, 1):
                if name in in_cells and type(value) is CellType:
                    self.cells[name] = value
                with contextlib.suppress(ValueError):
                    self.values[name] = value.cell_contents if name in self.cells else value

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.values[name] = self.frame.f_locals[name] = value
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self.frame), ctypes.c_int(0))
        self._let_go()

    def _let_go(self) -> None:
        """Before 3.13 the frame keeps a copy of its variables, which would keep their old values alive.

        A debugger writes that copy back, so under one it has to stay whole.
        """
        # The frame and the call hold it. A third reference is the program's, from `locals()`.
        is_shared = sys.getrefcount(self.frame.f_locals) > 2
        if sys.version_info < (3, 13) and self.frame.f_trace is None and not is_shared:
            self.frame.f_locals.clear()


def local_of(frame: FrameType, name: str, default: Any) -> Any:
    """For a variable that is in no cell."""
    found = _native.frame_slots(frame, frame.f_code.co_varnames.index(name), 1)
    return found[0] if found else default


def running_frames() -> Iterator[FrameType]:
    """Innermost first, without graphstep's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if owner_of(frame.f_code.co_filename) != "graphstep":
            yield frame
        frame = frame.f_back


def users_frames() -> list[FrameType]:
    return [frame for frame in running_frames() if owner_of(frame.f_code.co_filename) == "user"]


def variables_of(frames: list[FrameType]) -> list[Slot]:
    """The slots hold the frames, so they must not be kept."""
    tables: dict[int, Any] = {}
    for frame in frames:
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            tables[id(frame)] = Locals(frame)
        if owner_of(frame.f_code.co_filename) == "user":
            tables.setdefault(id(frame.f_globals), frame.f_globals)
    return [
        Slot(name, value, table, name)
        for table in tables.values()
        for name, value in list((table.values if isinstance(table, Locals) else table).items())
        if type(value) not in PLAIN_TYPES
        and type(value) is not ModuleType
        and not name.startswith(("__", "."))
    ]


def running_tables() -> dict[CodeType | int, Any]:
    """The locals and globals of the user's running functions, by the first half of `place_of`."""
    tables: dict[CodeType | int, Any] = {}
    for frame in users_frames():
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED and frame.f_code not in tables:
            tables[frame.f_code] = Locals(frame)
        tables[id(frame.f_globals)] = frame.f_globals
    return tables


def place_of(slot: Slot) -> tuple[CodeType | int, Any]:
    """Equal for the same attribute, item or variable whenever it is asked for. It keeps nothing alive."""
    owner = slot.holder.owner if isinstance(slot.holder, Members) else slot.holder
    holder = owner.frame.f_code if isinstance(owner, Locals) else id(owner)
    return holder, slot.key if type(slot.key) in PLAIN_TYPES else id(slot.key)


def names_on_lines(code: CodeType, lines: range) -> set[str]:
    names: set[str] = set()
    for step in dis.get_instructions(code):
        line = step.positions.lineno if step.positions else None
        if line is not None and line in lines:
            names.update(
                name
                for name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
                if isinstance(name, str)
            )
    return names


def assign(slot: Slot, value: Any) -> None:
    """Makes the slot hold `value`. A tuple is replaced by another, where it is held."""
    holder = slot.holder
    if isinstance(holder, CellType):
        holder.cell_contents = value
    elif isinstance(holder, tuple):
        if slot.parent is not None and (type(holder) is tuple or hasattr(holder, "_make")):
            items = list(slot.parent.value)
            items[slot.key] = value
            assign(slot.parent, getattr(holder, "_make", tuple)(items))
    elif type(holder) is MappingProxyType and slot.parent is not None:
        type.__setattr__(slot.parent.value, slot.key, value)
    elif holder is not None:
        holder[slot.key] = value
    slot.value = value
