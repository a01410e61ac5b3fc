"""A step's results: a folder that grows, and the archive in which it travels."""

import json
import threading
import zipfile
import zlib
from pathlib import Path

from gpu_host import Row

# Four steps can fill theirs, and a host returns at most 16 MiB a file and 64 MiB in all.
MOST_ARCHIVE_BYTES = 15 << 20
REHEARSAL_PREFIX = "rehearsal-"
MANIFEST = "step.json"


def parse_rows(text: str) -> list[Row]:
    """A last line that was still being written is left out."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def machine_title(machine: Row) -> str:
    return f"{'REHEARSAL, not a GPU: ' * machine['rehearsal']}{machine['gpu']}, PyTorch {machine['torch']}"


class StepResults:
    def __init__(self, step: str, machine: Row, work_folder: Path, output_folder: Path) -> None:
        self.folder = work_folder / step
        self.folder.mkdir()
        self.archive = output_folder / f"{REHEARSAL_PREFIX if machine['rehearsal'] else ''}{step}.zip"
        self.manifest: Row = {"step": step, "state": "running", "machine": machine}
        self._lock = threading.Lock()

    def continue_from(self, archives: list[Path]) -> None:
        """Takes over what an earlier run of this step has measured."""
        for earlier in archives:
            if earlier.name == self.archive.name:
                with zipfile.ZipFile(earlier) as archive:
                    archive.extractall(self.folder, set(archive.namelist()) - {MANIFEST})
        for file in self.folder.glob("*.jsonl"):
            file.write_text("".join(json.dumps(row) + "\n" for row in self.rows(file.stem)))

    def rows(self, job: str) -> list[Row]:
        file = self.folder / f"{job}.jsonl"
        return parse_rows(file.read_text()) if file.exists() else []

    def append(self, job: str, row: Row) -> None:
        with self._lock, (self.folder / f"{job}.jsonl").open("a") as file:
            print(json.dumps(row), file=file)

    def pack(self) -> None:
        """Replaces the archive in one move. If it would be too large, the largest files are left out."""
        files = [file for file in self.folder.rglob("*") if file.is_file()]
        files.sort(key=lambda file: (file.suffix != ".jsonl", file.stat().st_size))
        room, left_out = MOST_ARCHIVE_BYTES, []
        partial = self.archive.with_name("partial")
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                name, content = str(file.relative_to(self.folder)), file.read_bytes()
                if len(content) > room and len(zlib.compress(content)) > room:
                    left_out.append(name)
                    continue
                archive.writestr(name, content)
                room -= archive.getinfo(name).compress_size
            archive.writestr(MANIFEST, json.dumps(self.manifest | {"left_out": left_out}, indent=1))
        partial.replace(self.archive)


class SavedResults:
    """The archives in one folder, from any number of commands on one machine."""

    def __init__(self, folder: Path) -> None:
        self.archives = sorted(folder.glob("*.zip"))
        self.manifests: list[Row] = []
        self._rows: dict[str, list[Row]] = {}
        for file in self.archives:
            try:
                with zipfile.ZipFile(file) as archive:
                    self.manifests.append(json.loads(archive.read(MANIFEST)))
                    for name in archive.namelist():
                        if name.endswith(".jsonl"):
                            self._rows[Path(name).stem] = parse_rows(archive.read(name).decode())
            except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
                raise ValueError(f"{file} is not a whole archive from on_gpu_host.sh: {error}") from None
        if not self.archives:
            raise ValueError(f"{folder} has no archives from on_gpu_host.sh")
        self.machine: Row = self.manifests[0]["machine"]
        kinds = {
            tuple(step["machine"][key] for key in ("rehearsal", "gpu", "torch")) for step in self.manifests
        }
        if len(kinds) > 1:
            raise ValueError(f"the archives in {folder} come from different GPUs or PyTorch releases")

    def rows(self, job: str) -> list[Row]:
        return self._rows.get(job, [])
