"""Times `gd` with tanh and GELU units against a tensor Gauss-Hermite grid in numba, on one thread.

    cargo build --release && pip install -r benches/peers/requirements.txt && python benches/peers/gauss_hermite.py

The grid takes each term over its own independent fields, with the fewest nodes that reach `ACCURACY`.
It is timed on dQ_12 alone, and charged that for each pair of students. The rest is given to it.
"""

import argparse
import itertools
import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numba
import numpy as np
from task import Array

ACCURACY = 1e-8


@numba.njit(fastmath=True, inline="always")  # type: ignore[untyped-decorator]
def unit(is_tanh: bool, order: int, u: float) -> float:
    """The unit or its derivative. The order 2 stands for the field itself."""
    if order == 2:
        return u
    if is_tanh:
        value = math.tanh(u)
        return 1 - value * value if order else value
    below = (1 + math.erf(u / math.sqrt(2))) / 2
    return below + u * math.exp(-u * u / 2) / math.sqrt(2 * math.pi) if order else u * below


@numba.njit(fastmath=True)  # type: ignore[untyped-decorator]
def on_grid(is_tanh: bool, powers: Array, factor: Array, nodes: Array, weights: Array, centre: Array, at: int) -> float:
    """Field `at` has the derivative of each order to the power `powers[at, order]`, and is taken once it is known."""
    total, moved = 0.0, np.empty(len(centre))
    for node in range(len(nodes)):
        u, product = centre[at] + factor[at, at] * nodes[node], weights[node]
        for order in range(3):
            if powers[at, order]:
                product *= unit(is_tanh, order, u) ** powers[at, order]
        if at + 1 < len(centre):
            for later in range(at + 1, len(centre)):
                moved[later] = centre[later] + factor[later, at] * nodes[node]
            product *= on_grid(is_tanh, powers, factor, nodes, weights, moved, at + 1)
        total += product
    return total


def slope(is_tanh: bool, covariance: Array, count: int) -> float:
    """dQ_12 at η = 1, with so many nodes along each field."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    weights /= weights.sum()

    def average(*factors: tuple[int, int]) -> float:
        fields = sorted({field for field, _ in factors})
        powers = np.array([[factors.count((field, order)) for order in range(3)] for field in fields])
        factor = np.linalg.cholesky(covariance[np.ix_(fields, fields)])
        return float(on_grid(is_tanh, powers, factor, nodes, weights, np.zeros(len(fields)), 0))

    signs = np.repeat([-1.0, 1.0], len(covariance) // 2)
    drift = sum(sign * average((i, 1), (1 - i, 2), (a, 0)) for i in (0, 1) for a, sign in enumerate(signs))
    pairs = itertools.combinations_with_replacement(range(len(signs)), 2)
    diffusion = sum((2 - (a == b)) * signs[a] * signs[b] * average((0, 1), (1, 1), (a, 0), (b, 0)) for a, b in pairs)
    return float(drift + diffusion)


def macrodyn(binary: Path, name: str, covariance: Array) -> dict[str, Any]:
    units = len(covariance) // 2
    blocks = {"Q": covariance[:units, :units], "R": covariance[:units, units:], "T": covariance[units:, units:]}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as start:
        json.dump({key: block.tolist() for key, block in blocks.items()}, start)
        start.flush()
        line = ["eval", "gd", f"g={name}", "eta=1", "--init", start.name, "--threads", "1", "--time"]
        return dict(json.loads(subprocess.run([binary, *line], check=True, capture_output=True).stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="*", default=[2, 8])
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/macrodyn")
    arguments = parser.parse_args()
    print(f"{'K':>3} {'unit':5} {'macrodyn, ms':>12} {'grid, ms':>10} {'nodes':>5} {'ratio':>7}")
    for units, name in itertools.product(arguments.sizes, ["tanh", "gelu"]):
        vectors = np.random.default_rng(1).normal(size=(2 * units, 6 * units)) / np.sqrt(6 * units)
        vectors[:units] *= 0.7
        covariance = vectors @ vectors.T
        report = macrodyn(arguments.binary, name, covariance)
        expected, seconds = np.array(report["rhs"]["Q"]), 1e-9 * report["ns_per_call"]
        slope(name == "tanh", covariance, 2)
        for count in range(8, 200, 4):
            began = time.perf_counter()
            error = abs(slope(name == "tanh", covariance, count) - expected[0, 1])
            grid = (time.perf_counter() - began) * math.comb(units, 2)
            if error <= ACCURACY * np.abs(expected).max():
                print(f"{units:3} {name:5} {1e3 * seconds:12.3f} {1e3 * grid:10.1f} {count:5} {grid / seconds:7.0f}")
                break
        else:
            raise SystemExit("the grid does not agree with macrodyn")


if __name__ == "__main__":
    main()
