"""The `macrodyn` command."""

import signal
import sys

from macrodyn import _native


def main() -> int:
    # Python's handler would hold Ctrl-C back until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["macrodyn", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
