"""How a copy of graphstep was installed. Old interpreters import this, so the syntax here is plain."""

import glob
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def read_json(path: str) -> "dict[str, Any]":
    """Empty if the file is missing or damaged."""
    try:
        with open(path, encoding="utf-8") as file:
            return dict(json.load(file))
    except (OSError, TypeError, ValueError):
        return {}


class Installation(NamedTuple):
    package: str
    # "wheel" if pip compiled it, "binary_wheel", or "app" from `cmake --install`.
    layout: str
    # A digest of the engine's sources.
    sources: str
    # The sys.prefix that it was built against.
    environment: str

    @staticmethod
    def at(package: str) -> "Installation | None":
        """None for a build tree."""
        try:
            return Installation(package, **read_json(os.path.join(package, "installation.json")))
        except TypeError:
            return None

    def archive(self) -> str:
        return os.path.join(self.package, "sources.tar.gz")

    def was_built_in_this_environment(self) -> bool:
        """Not so under --python, nor for a wheel that an installer's cache kept from another environment."""
        return self.layout == "wheel" and os.path.realpath(self.environment) == os.path.realpath(sys.prefix)

    def prebuilt_engines(self) -> "list[str]":
        """Those of the same sources, from the wheels that `./dev wheel` makes."""
        return glob.glob(f"{glob.escape(self.package)}.engine-{self.sources[:12]}-*")

    def twins(self) -> "list[str]":
        """The packages of the same sources that this interpreter could import."""
        others = (Installation.at(os.path.join(folder, "graphstep")) for folder in sys.path)
        return [
            other.package for other in others if other and other != self and other.sources == self.sources
        ]

    def rebuild_command(self) -> str:
        """Builds the same version again, past the installer's cache of the wheel that no longer fits."""
        site = os.path.dirname(self.package)
        # The archive that it came from may be gone, so all but a repository give way to the shipped one.
        source, installer = self.archive(), "pip"
        for record in glob.glob(os.path.join(glob.escape(site), "graphstep-*.dist-info")):
            origin = read_json(os.path.join(record, "direct_url.json"))
            if "vcs_info" in origin and "subdirectory" not in origin:
                source = "{vcs}+{url}@{commit_id}".format(url=origin["url"], **origin["vcs_info"])
            if os.path.exists(os.path.join(record, "INSTALLER")):
                with open(os.path.join(record, "INSTALLER")) as file:
                    installer = file.read().strip()
        if installer == "uv":
            words = ["uv", "pip", "install", "--python", sys.executable, "--reinstall", "--no-cache"]
        else:
            words = [sys.executable, "-m", "pip", "install", "--force-reinstall", "--no-cache-dir"]
        return " ".join(shlex.quote(word) for word in [*words, "--no-deps", source])


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("GRAPHSTEP_CACHE") or f"{caches}/graphstep").absolute()
