"""Times macrodyn against NumPy, numba and CasADi, on one thread: a right-hand side, and a whole curve.

    cargo build --release && pip install -r benches/peers/requirements.txt && python benches/peers/compare.py

Every method gets the loosest tolerance at which its ε_g is within `ACCURACY` of a reference at all
rows, and each contestant is shown with its fastest method. Then the contestants take turns, so that
a busy machine slows all alike, and each keeps its best. It exits 1 if macrodyn is behind anywhere.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import with_casadi
import with_numba
import with_numpy
from task import ATOL_OVER_RTOL, ETA, SIGMA2, Array, Peer, Solver, errors, pack
from threadpoolctl import threadpool_limits

PEERS = {"NumPy": with_numpy.build, "numba": with_numba.build, "CasADi": with_casadi.build}
ACCURACY = 1e-6
TOLERANCES = [10.0 ** -(half / 2) for half in range(10, 23)]
ROWS = 201
# A method that is this many times slower than the best so far is not tried at tighter tolerances.
HOPELESS = 2.0
# The contestants take so many turns, or as many as begin within these seconds.
TURNS = 20
PATIENCE = 30.0
# In one turn, and to rank the methods, short work is repeated for so many seconds. macrodyn does that itself.
TURN = 0.1

# From a tolerance to ε_g at each row, and the seconds that it took.
Attempt = Callable[[float], tuple[Array, float]]
# Takes one turn, and gives the best seconds in it.
Timing = Callable[[], float]


@dataclass
class Case:
    """The right-hand side is taken at `random`, and the curve starts at `start`. Each is Q and R."""

    units: int
    random: tuple[Array, Array]
    start: tuple[Array, Array]
    times: Array


@dataclass
class Contestant:
    compilation: float
    rhs: Timing
    curve: Timing
    method: str


def draw_case(units: int) -> Case:
    generator = np.random.default_rng(1)
    students = generator.normal(scale=0.7 / np.sqrt(6 * units), size=(units, 6 * units))
    start = np.diag(generator.uniform(0.1, 0.5, units)), 0.05 * np.eye(units)
    return Case(units, (students @ students.T, students[:, :units]), start, np.linspace(0, 100 * units, ROWS))


def repeated(timing: Timing) -> float:
    deadline, best = time.perf_counter() + TURN, timing()
    while time.perf_counter() + best < deadline:
        best = min(best, timing())
    return best


def take_turns(timings: list[Timing], turns: int = TURNS) -> Array:
    deadline, best = time.perf_counter() + PATIENCE, np.full(len(timings), np.inf)
    for _ in range(turns):
        best = np.minimum(best, [repeated(timing) for timing in timings])
        if time.perf_counter() > deadline:
            break
    return best


def fastest(methods: dict[str, Attempt], reference: Array) -> tuple[Timing, str]:
    def seconds_of(name: str, rtol: float) -> float:
        return methods[name](rtol)[1]

    best = (np.inf, "none", np.nan)
    for name, attempt in methods.items():
        for rtol in TOLERANCES:
            curve, seconds = attempt(rtol)
            if np.max(np.abs(curve / reference - 1)) <= ACCURACY:
                best = min(best, (repeated(partial(seconds_of, name, rtol)) if seconds < TURN else seconds, name, rtol))
                break
            if seconds > HOPELESS * best[0]:
                break
    if best[0] == np.inf:
        sys.exit(f"none of {list(methods)} agrees with the reference curve")
    return partial(seconds_of, *best[1:]), best[1]


def prepare_peer(build: Callable[[int], Peer], case: Case, rhs: Array, reference: Array) -> Contestant:
    began = time.perf_counter()
    peer = build(case.units)
    compilation = time.perf_counter() - began
    state = pack(*case.random)
    np.testing.assert_allclose(peer.rhs(0.0, state), rhs, rtol=0, atol=1e-12)
    timer = timeit.Timer(partial(peer.rhs, 0.0, state))
    calls = max(1, timer.autorange()[0] // 10)

    def attempt(prepare: Solver, rtol: float) -> tuple[Array, float]:
        solve = prepare(case.times, rtol)
        began = time.perf_counter()
        states = solve(pack(*case.start))
        seconds = time.perf_counter() - began
        return errors(states, case.units), seconds

    curve = fastest({name: partial(attempt, solver) for name, solver in peer.solvers.items()}, reference)
    return Contestant(compilation, lambda: timer.timeit(calls) / calls, *curve)


def macrodyn(binary: Path, command: str, overlaps: tuple[Array, Array], *options: str) -> tuple[Any, float]:
    """The command's JSON, and the time of its whole process."""
    Path("start.json").write_text(json.dumps({"Q": overlaps[0].tolist(), "R": overlaps[1].tolist()}))
    model = ["gd", f"eta={ETA}", f"sigma2={SIGMA2}", "--init", "start.json", "--threads", "1"]
    began = time.perf_counter()
    subprocess.run([binary, command, *model, *options, "-o", "out.json"], check=True, capture_output=True)
    seconds = time.perf_counter() - began
    return json.loads(Path("out.json").read_text()), seconds


def contestants(binary: Path, case: Case) -> dict[str, Contestant]:
    tightest = with_numba.build(case.units).solvers["DOP853"](case.times, 1e-12)
    reference = errors(tightest(pack(*case.start)), case.units)

    def attempt(rtol: float) -> tuple[Array, float]:
        options = f"--until {case.times[-1]} --points {ROWS} --rtol {rtol} --atol {ATOL_OVER_RTOL * rtol} --time"
        record, _ = macrodyn(binary, "run", case.start, *options.split())
        return np.array(record["rows"])[:, record["columns"].index("eps_g")], record["seconds"]

    def rhs_seconds() -> float:
        return 1e-9 * float(macrodyn(binary, "eval", case.random, "--time")[0]["ns_per_call"])

    report, _ = macrodyn(binary, "eval", case.random)
    rhs = pack(np.array(report["rhs"]["Q"]), np.array(report["rhs"]["R"]))
    first_step = ["--until", "1e-9", "--points", "2"]
    start_up = min(macrodyn(binary, "run", case.start, *first_step)[1] for _ in range(5))
    ours = Contestant(start_up, rhs_seconds, *fastest({"auto": attempt}, reference))
    return {"macrodyn": ours} | {name: prepare_peer(build, case, rhs, reference) for name, build in PEERS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="*", default=[2, 4, 8, 16, 32])
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/macrodyn")
    arguments = parser.parse_args()
    binary, is_ahead = arguments.binary.resolve(), True
    print(f"{'K':>3} {'':8} {'compile, s':>10} {'rhs, µs':>10} {'ratio':>6} {'curve, ms':>10} {'ratio':>6} method")
    # CasADi compiles in the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        for units in arguments.sizes:
            field = contestants(binary, draw_case(units))
            calls = take_turns([own.rhs for own in field.values()])
            curves = take_turns([own.curve for own in field.values()])
            is_ahead &= bool(calls.argmin() == curves.argmin() == 0)
            for (name, own), call, curve in zip(field.items(), calls, curves, strict=True):
                print(
                    f"{units:3} {name:8} {own.compilation:10.3f} {1e6 * call:10.2f} {call / calls[0]:6.1f}"
                    f" {1e3 * curve:10.2f} {curve / curves[0]:6.1f} {own.method}",
                    flush=True,
                )
    sys.exit(0 if is_ahead else "macrodyn is behind")


if __name__ == "__main__":
    main()
