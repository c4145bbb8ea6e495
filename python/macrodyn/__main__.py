"""The `macrodyn` command."""

import signal
import sys

from macrodyn import _native


def main() -> int:
    # Python's handler would hold Ctrl-C back until the command had ended. If Ctrl-C is ignored, there is none.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["macrodyn", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
