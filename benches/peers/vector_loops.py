"""Times a right-hand side of `gd` against the baseline's loops in C, built for this processor with a vector arcsine.

Run as `python benches/peers/vector_loops.py [PATH OF macrodyn]`. It needs GCC and glibc 2.35 or later.
"""

import contextlib
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from compare import draw_case, macrodyn, take_turns
from task import ETA, SIGMA2, pack

SOURCE = Path(__file__).with_suffix(".c").resolve()
FLAGS = "-O3 -march=native -ffast-math -fPIC"


def seconds(binary: Path, units: int) -> tuple[float, float]:
    """Those of macrodyn, and of the loops."""
    defined = f"-DUNITS={units} -DETA={ETA} -DSIGMA2={SIGMA2}"
    subprocess.run(["cc", *FLAGS.split(), *defined.split(), "-c", SOURCE, "-o", "loops.o"], check=True)
    subprocess.run(["cc", "-shared", "loops.o", "-o", f"loops{units}.so", "-lm"], check=True)
    repeat, overlaps = ctypes.CDLL(f"./loops{units}.so").repeat, draw_case(units).random
    state, calls = pack(*overlaps), max(1, 2_000_000 // units**4)
    result = np.empty_like(state)

    def theirs() -> float:
        began = time.perf_counter()
        repeat(state.ctypes, result.ctypes, ctypes.c_long(calls))
        return (time.perf_counter() - began) / calls

    theirs()
    rhs = macrodyn(binary, "eval", overlaps)[0]["rhs"]
    np.testing.assert_allclose(result, pack(np.array(rhs["Q"]), np.array(rhs["R"])), rtol=0, atol=1e-12)
    ours, loops = take_turns([lambda: 1e-9 * macrodyn(binary, "eval", overlaps, "--time")[0]["ns_per_call"], theirs], 4)
    return ours, loops


def main() -> None:
    binary = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "target/release/macrodyn").resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for units in (2, 3, 4, 5, 8, 16, 32):
            ours, loops = seconds(binary, units)
            print(
                f"K = {units:2}: {1e6 * ours:8.2f} µs, and the loops take {loops / ours:.1f} times as long", flush=True
            )


if __name__ == "__main__":
    main()
