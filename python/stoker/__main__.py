"""The `stoker` command."""

import signal
import sys

from stoker import _core


def main() -> int:
    # As in the native program: Ctrl-C or a closed pipe ends it, without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
