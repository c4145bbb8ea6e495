"""Times one example of `gd` at K = M = 2: numba's SGD on vectors, against `simulate` by overlaps with 64 runs.

Run as `python benches/peers/sgd.py [PATH OF macrodyn]`. Both use one thread.
"""

import math
import subprocess
import sys
import time
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

DIMENSION = 1000
ETA = 0.1
RUNS = 64


def train(
    students: NDArray[np.float64], teachers: NDArray[np.float64], generator: np.random.Generator, steps: int
) -> None:
    xi, slopes = np.empty(DIMENSION), np.empty(2)
    for _ in range(steps):
        for axis in range(DIMENSION):
            xi[axis] = generator.standard_normal()
        error = 0.0
        for unit in range(2):
            x = y = 0.0
            for axis in range(DIMENSION):
                x += students[unit, axis] * xi[axis]
                y += teachers[unit, axis] * xi[axis]
            error += math.erf(y / math.sqrt(2)) - math.erf(x / math.sqrt(2))
            slopes[unit] = math.sqrt(2 / math.pi) * math.exp(-x * x / 2)
        for unit in range(2):
            for axis in range(DIMENSION):
                students[unit, axis] += ETA / DIMENSION * slopes[unit] * error * xi[axis]


def best(work: Callable[[], object]) -> float:
    def seconds() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(seconds() for _ in range(3))


def by_overlaps(program: str, dimension: int, steps: int = 200_000) -> float:
    """The seconds of one example of one run, with the compilation."""
    line = f"simulate gd N={dimension} eta={ETA} --by overlaps --runs {RUNS} --threads 1 --at {steps / dimension}"
    return best(lambda: subprocess.run([program, *line.split()], check=True, capture_output=True)) / (steps * RUNS)


def main() -> None:
    generator, compiled, steps = np.random.default_rng(0), numba.njit(fastmath=True)(train), 100_000
    students, teachers = generator.normal(size=(2, 2, DIMENSION)) / math.sqrt(DIMENSION)
    vectors = best(lambda: compiled(students, teachers, generator, steps)) / steps
    print(f"numba at N = {DIMENSION}: {1e9 * vectors:.0f} ns")
    for dimension in (DIMENSION, 100_000):
        own = by_overlaps(sys.argv[1] if sys.argv[1:] else "macrodyn", dimension)
        print(f"overlaps at N = {dimension}: {1e9 * own:.0f} ns, {vectors / own:.0f} times as fast")


if __name__ == "__main__":
    main()
