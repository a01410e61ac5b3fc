"""Getting an "opcode" event for each instruction of chosen frames, and of no others."""

import sys
from types import CodeType, FrameType
from typing import Any

# In Python 3.12, `f_trace_opcodes` on one frame slows all code down, a trace function's own too.
_monitoring: Any = vars(sys)["monitoring"] if sys.version_info[:2] == (3, 12) else None
_TOOL_IDS = (3, 4, 5, 2)


def _on_instruction(code: CodeType, offset: int) -> None:
    frame = sys._getframe(1)
    # The code may also run in frames that nobody has chosen.
    if (trace := frame.f_trace) is not None and getattr(trace, "wants_opcodes", False):
        trace(frame, "opcode", None)


class OpcodeEvents:
    """The events go to a frame's `f_trace`, which must have the attribute `wants_opcodes`."""

    def __init__(self) -> None:
        self._tool: int | None = None
        self._codes: dict[int, CodeType] = {}

    def start(self, frame: FrameType) -> None:
        if _monitoring is None:
            frame.f_trace_opcodes = True
        elif id(code := frame.f_code) not in self._codes:
            if self._tool is None:
                self._tool = next(tool for tool in _TOOL_IDS if _monitoring.get_tool(tool) is None)
                _monitoring.use_tool_id(self._tool, "graphstep")
                _monitoring.register_callback(self._tool, _monitoring.events.INSTRUCTION, _on_instruction)
            self._codes[id(code)] = code
            _monitoring.set_local_events(self._tool, code, _monitoring.events.INSTRUCTION)

    def close(self) -> None:
        if self._tool is not None:
            while self._codes:
                _monitoring.set_local_events(self._tool, self._codes.popitem()[1], 0)
            _monitoring.register_callback(self._tool, _monitoring.events.INSTRUCTION, None)
            _monitoring.free_tool_id(self._tool)
            self._tool = None
