"""The licences of the libraries and fonts that the binary wheel holds."""

import json
import shutil
from pathlib import Path

from graphstep_build.pins import CONDA_PINS, PINS


def copy_licences(file_names: set[str], environment: Path, fetched: Path, out: Path) -> None:
    """For the environment's packages that hold one of the files, and for the libraries that were fetched."""
    packages = [
        folder
        for name in CONDA_PINS.keys() - {"patchelf"}
        for folder in fetched.glob(f"{name}-{CONDA_PINS[name].sha256[:8]}")
    ]
    for record in environment.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        held = {Path(file).name for file in package["files"] if file.startswith(("lib/", "fonts/"))}
        if any(".so" in name or name.endswith(".ttf") for name in held & file_names):
            packages.append(Path(package["extracted_package_dir"]))

    lines = [f"simdjson, from {PINS['simdjson'].requirement}: Apache-2.0 OR MIT"]
    for folder in packages:
        index = json.loads((folder / "info/index.json").read_text())
        lines.append(
            f"{index['name']} {index['version']}, conda-forge's build {index['build']}: {index['license']}"
        )
        if (folder / "info/licenses").is_dir():
            shutil.copytree(folder / "info/licenses", out / index["name"])
    (out / "THIRD_PARTY.txt").write_text("".join(line + "\n" for line in sorted(lines)))
