"""Reading `[tool.graphstep]` from pyproject.toml. The command runs this file as a script."""

import difflib
import json
import tomllib
from pathlib import Path
from typing import Any

# Each is an option of `check` or `run`.
_TYPES: dict[str, tuple[type, ...]] = {
    "ignore": (list,),
    "baseline": (str,),
    "sarif": (str,),
    "show-accepted": (bool,),
    "warm-ups": (int,),
    "retraces": (int,),
    "timeout": (int, float),
    "no-tensors": (bool,),
    "no-emulation": (bool,),
    "keep-replays": (str,),
    "log-limit": (str, int),
}
_TYPE_NAMES = {list: "a list of strings", str: "a string", bool: "true or false", int: "a number"}
_LARGEST_FILE = 10_000_000


def _checked(file: Path, key: str, value: Any) -> Any:
    if key not in _TYPES:
        near = difflib.get_close_matches(key, _TYPES, 1)
        hint = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(_TYPES)}"
        raise ValueError(f"[tool.graphstep] has the unknown key {key}; {hint}")
    if type(value) not in _TYPES[key] or (
        type(value) is list and any(type(item) is not str for item in value)
    ):
        raise ValueError(f"{key} in [tool.graphstep] must be {_TYPE_NAMES[_TYPES[key][0]]}, not {value!r}")
    return str(file.parent / value) if key in ("baseline", "sarif") and value else value


def _settings_in(file: Path) -> dict[str, Any] | None:
    if file.stat().st_size > _LARGEST_FILE:
        raise ValueError("it is larger than 10 MB")
    text = file.read_bytes()
    tools = tomllib.loads(text.decode("utf-8-sig")).get("tool") if b"graphstep" in text else None
    table = tools.get("graphstep") if isinstance(tools, dict) else None
    if not isinstance(table, dict | None):
        raise ValueError("tool.graphstep must be a table")
    return table and {key: _checked(file, key, value) for key, value in table.items()}


def project_settings() -> tuple[Path | None, dict[str, Any]]:
    """The nearest pyproject.toml that has the table, and its settings. Raises `ValueError` for a bad one."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        file = folder / "pyproject.toml"
        try:
            if file.is_file() and (settings := _settings_in(file)) is not None:
                return file, settings
        except (OSError, ValueError, RecursionError) as error:
            raise ValueError(f"{file}: {error}") from None
    return None, {}


def main() -> None:
    try:
        file, settings = project_settings()
        print(json.dumps({"file": str(file), "settings": settings}))
    except ValueError as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    main()
