"""Uses a short visit to a GPU host in full, and compares what comes back with what graphstep assumes.

docs/building.md gives the commands.
"""

from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

# One line of a job's results. It has an "id", and an "error" if nothing could be measured.
Row = dict[str, Any]
