"""`%load_ext graphstep`: the kernel gets the virtual GPU if it has no other, and each cell its findings."""

import atexit
import linecache
import os
import uuid
from typing import Any

from graphstep._api.html import finding_html
from graphstep._api.watcher import Watcher, WatchError
from graphstep._finding import Finding


class _ShownFinding:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __repr__(self) -> str:
        return str(self._fields["text"])

    def _repr_html_(self) -> str:
        capture = self._fields["capture"]
        footer = f"graphstep.open({os.path.relpath(capture)!r}).show()" if capture else ""
        return finding_html(Finding.from_json(self._fields), footer)


def load_ipython_extension(shell: Any) -> None:
    try:
        watcher = Watcher("notebook", [])
    except WatchError as error:
        hint = (
            ". Restart the kernel, and make %load_ext graphstep its first line"
            if "imported" in str(error)
            else ""
        )
        raise RuntimeError(f"{error}{hint}") from None
    atexit.register(watcher.finish)
    cache = shell.compile.cache

    def cache_and_tell(*args: Any, **kwargs: Any) -> str:
        file: str = cache(*args, **kwargs)
        watcher.tell("source", file=file, text="".join(linecache.getlines(file)))
        return file

    def show_findings(result: object) -> None:
        for finding in watcher.new_findings():
            if finding["severity"] != "note":
                data, metadata = shell.display_formatter.format(_ShownFinding(finding))
                shell.display_pub.publish(data, metadata)

    # The cell that loads this may go on to use CUDA.
    for file in [file for file in linecache.cache if file in shell.compile._filename_map]:
        watcher.tell("source", file=file, text="".join(linecache.getlines(file)))
    watcher.begin(f"cell {uuid.uuid4().hex}")
    shell.compile.cache = cache_and_tell
    shell.events.register("post_run_cell", show_findings)
