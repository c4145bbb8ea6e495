"""Times a sweep of 1,000 runs of `gd` against heyoka's batch mode and diffrax's `vmap`, on one core.

Run as `python benches/peers/sweeps.py [PATH OF macrodyn]`. Each gets the loosest tolerance at which the last ε_g of
every run is within `ACCURACY` of a reference. macrodyn's time is that of its whole process, and the peers' have no
compilation.
"""

import io
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import diffrax
import heyoka
import jax
import numpy as np
from compare import ACCURACY, TOLERANCES, Attempt, fastest, take_turns
from task import ATOL_OVER_RTOL, Array, errors, signs, sources

# A number, an expression or an array of one of the peers, or one of their own objects. They have no types here.
Value: TypeAlias = Any
Function = Callable[[Value], Value]

END = 200.0
GRID = "eta=0.1..1:50 --seed 1..20 --last --threads 1"


def equations(units: int, state: Value, eta: Value, rsqrt: Function, asin: Function) -> list[Value]:
    """The scalar baseline with no noise, on any kind of number."""
    fields, sign = range(2 * units), signs(units).tolist()
    c = [[[*state, 0.0, 1.0][place] for place in row] for row in sources(units)]
    norms = [rsqrt(1 + c[i][i]) for i in range(units)]
    tilts = [[c[i][a] * norms[i] for a in fields] for i in range(units)]
    rests = [[1 + c[a][a] - u[a] * u[a] for a in fields] for u in tilts]
    roots = [[rsqrt(rest) for rest in row] for row in rests]
    drift = []
    for u, norm, root in zip(tilts, norms, roots, strict=True):
        along = sum(sign[a] * root[a] * u[a] for a in fields)
        drift.append([norm * (sum(sign[a] * root[a] * c[a][b] for a in fields) - along * u[b]) for b in fields])
    rate, result = 2 / np.pi * eta, []
    for i, k in zip(*np.triu_indices(units), strict=True):
        u, second_norm = tilts[i], roots[i][k]
        v = [(c[k][a] - u[k] * u[a]) * second_norm for a in fields]
        n = [sign[a] * rsqrt(rests[i][a] - v[a] * v[a]) for a in fields]
        total = sum(
            (1.0 if a == b else 2.0) * asin((c[a][b] - u[a] * u[b] - v[a] * v[b]) * n[a] * n[b])
            for a in fields
            for b in fields[a:]
        )
        result.append(rate * (drift[i][k] + drift[k][i] + rate * norms[i] * second_norm * total))
    return result + [rate * drift[i][units + n] for i in range(units) for n in range(units)]


def with_heyoka(units: int, rates: Array, starts: Array) -> tuple[dict[str, Attempt], Array]:
    """Also gives the reference. Its compact mode compiles quickly, and so finds the tolerance for the faster one."""
    state = [heyoka.expression(f"x{number}") for number in range(starts.shape[1])]
    system = list(zip(state, equations(units, state, heyoka.par[0], lambda x: x**-0.5, heyoka.asin), strict=True))
    lanes = heyoka.recommended_simd_size()

    def compiled(tolerance: float, is_compact: bool) -> Value:
        first = starts[:lanes].T.copy()
        return heyoka.taylor_adaptive_batch(system, first, tol=tolerance, compact_mode=is_compact, fast_math=True)

    def solve(integrator: Value) -> tuple[Array, float]:
        ends, began = np.empty_like(starts), time.perf_counter()
        for run in range(0, len(rates), lanes):
            integrator.set_time(0.0)
            integrator.state[:], integrator.pars[0] = starts[run : run + lanes].T, rates[run : run + lanes]
            integrator.propagate_until(END)
            ends[run : run + lanes] = integrator.state.T
        return errors(ends, units), time.perf_counter() - began

    reference, _ = solve(compiled(0.01 * TOLERANCES[-1], True))
    loosest = next(own for own in TOLERANCES if np.max(abs(solve(compiled(own, True))[0] / reference - 1)) <= ACCURACY)
    unrolled = compiled(loosest, False)
    return {"Taylor": lambda _rtol: solve(unrolled)}, reference


def with_diffrax(units: int, rates: Array, starts: Array) -> dict[str, Attempt]:
    def field(_alpha: Value, state: Value, eta: Value) -> Value:
        return jax.numpy.stack(equations(units, state, eta, jax.lax.rsqrt, jax.numpy.arcsin))

    def solve(method: Value, rtol: Value, eta: Value, start: Value) -> Value:
        control = diffrax.PIDController(rtol=rtol, atol=ATOL_OVER_RTOL * rtol)
        term = diffrax.ODETerm(field)
        return diffrax.diffeqsolve(term, method, 0.0, END, 0.1, start, eta, stepsize_controller=control).ys[0]

    def attempt(compiled: Value, rtol: float) -> tuple[Array, float]:
        began = time.perf_counter()
        ends = np.asarray(compiled(rtol, rates, starts))
        return errors(ends, units), time.perf_counter() - began

    def prepare(method: Value) -> Attempt:
        batched = jax.jit(jax.vmap(partial(solve, method), (None, 0, 0)))
        return partial(attempt, batched.lower(1e-6, rates, starts).compile())

    return {"Tsit5": prepare(diffrax.Tsit5()), "Dopri8": prepare(diffrax.Dopri8())}


def sweep(binary: Path, units: int, options: str) -> tuple[Array, float]:
    """The columns are eta, the seed, α, ε_g and the state."""
    began = time.perf_counter()
    line = f"sweep gd K={units} {GRID} {options}"
    table = subprocess.run([binary, *line.split()], check=True, capture_output=True).stdout
    seconds = time.perf_counter() - began
    columns = range(4 + units * (units + 1) // 2 + units * units)
    return np.loadtxt(io.BytesIO(table), delimiter=",", skiprows=1, usecols=columns), seconds


def compare(binary: Path, units: int) -> None:
    def ours(rtol: float) -> tuple[Array, float]:
        table, seconds = sweep(binary, units, f"--until {END} --rtol {rtol} --atol {ATOL_OVER_RTOL * rtol}")
        return table[:, 3], seconds

    first, _ = sweep(binary, units, "--at 0")
    runs = first[:, 0].copy(), first[:, 4:].copy()
    taylor, reference = with_heyoka(units, *runs)
    field: dict[str, dict[str, Attempt]] = {"macrodyn": {"auto": ours}, "heyoka": taylor}
    field["diffrax"] = with_diffrax(units, *runs)
    timings, methods = zip(*(fastest(own, reference) for own in field.values()), strict=True)
    best = take_turns(list(timings), 3)
    for name, method, seconds in zip(field, methods, best, strict=True):
        print(f"K = {units}, to {ACCURACY}: {name} by {method}, {seconds:.3f} s, {seconds / best[0]:.2f}", flush=True)


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    jax.config.update("jax_enable_x64", True)
    for units in (2, 3):
        compare(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "target/release/macrodyn"), units)


if __name__ == "__main__":
    main()
