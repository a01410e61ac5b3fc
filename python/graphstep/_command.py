"""The `graphstep` that pip puts on the PATH, and that `--host` starts through an interpreter.

It becomes the compiled command, and tells it its Python.
"""

import os
import signal
import sys


def compiled_command() -> str:
    """pip puts it beside the package. cmake/Install.cmake has the other layout."""
    package = os.path.dirname(os.path.abspath(__file__))
    prefix = package.removesuffix("/lib/graphstep/python/graphstep")
    return (package + ".app" if prefix == package else prefix) + "/bin/graphstep"


def main() -> None:
    program = compiled_command()
    # Python ignores these, and that would be inherited.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, [program, *sys.argv[1:]], os.environ | {"GRAPHSTEP_OWN_PYTHON": sys.executable})
    except OSError as error:
        print(
            f"graphstep: cannot start {program}: {error.strerror}. Install graphstep again.", file=sys.stderr
        )
        sys.exit(2)
