"""The `graphstep` that pip puts on the PATH. It becomes the compiled command, and tells it its Python."""

import os
import signal
import sys


def main() -> None:
    program = os.path.dirname(os.path.abspath(__file__)) + ".app/bin/graphstep"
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
