"""Keeps py-spy recording for as long as a command runs: python_launcher.py [PY_SPY_WORDS...] -- COMMAND...

By itself, py-spy gives up on a command that does not become Python within moments, as a script or a version manager's shim may
not. It also stops as soon as the first Python process has ended. So hotdiff starts this file with py-spy's words, and py-spy
starts it again without them, as a Python process that is there from the command's start to its end.
"""

import os
import signal
import subprocess
import sys


def main() -> None:
    separator = sys.argv.index("--")
    py_spy, command = sys.argv[1:separator], sys.argv[separator + 1 :]
    if py_spy:
        # If a shim has started this process, it has also put the real interpreter on the command's PATH.
        os.execvp(py_spy[0], [*py_spy, "--", sys.executable, "-I", "-S", __file__, "--", *command])

    # Ctrl-C reaches the command too, which may need time to end.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command, close_fds=False))


main()
