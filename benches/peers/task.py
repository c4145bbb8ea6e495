"""The equations that every peer solves: gradient descent with K = M, T = 1 and output noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import odeint, solve_ivp

Array = NDArray[np.float64]
Rhs = Callable[[float, Array], Array]
# From a start to the state at each time.
Solve = Callable[[Array], Array]
# Makes that ready, for some times and a relative tolerance.
Solver = Callable[[Array, float], Solve]

ETA = 0.5
SIGMA2 = 0.01
ATOL_OVER_RTOL = 0.01


@dataclass
class Peer:
    """A state is the upper triangle of Q and then R, by rows."""

    rhs: Rhs
    solvers: dict[str, Solver]


def pack(q: Array, r: Array) -> Array:
    return np.concatenate([q[np.triu_indices(len(q))], r.ravel()])


def sources(units: int) -> NDArray[np.intp]:
    """For each covariance of the fields, its place in a state that has 0 and 1 appended."""
    pairs = units * (units + 1) // 2
    q = np.zeros((units, units), dtype=np.intp)
    q[np.triu_indices(units)] = np.arange(pairs)
    r = pairs + np.arange(units * units).reshape(units, units)
    t = pairs + units * units + np.eye(units, dtype=np.intp)
    return np.block([[np.maximum(q, q.T), r], [r.T, t]])


def signs(units: int) -> Array:
    """The sign of each field's unit in the error."""
    return np.repeat([-1.0, 1.0], units)


def errors(states: Array, units: int) -> Array:
    """ε_g at each state."""
    covariances = np.hstack([states, np.tile([0.0, 1.0], (len(states), 1))])[:, sources(units)]
    norms = signs(units) / np.sqrt(1 + np.diagonal(covariances, axis1=1, axis2=2))
    total: Array = np.arcsin(covariances * norms[:, :, None] * norms[:, None, :]).sum(axis=(1, 2))
    return total / np.pi


def scipy_solvers(rhs: Rhs) -> dict[str, Solver]:
    def explicit(method: Literal["RK45", "DOP853"], times: Array, rtol: float) -> Solve:
        span, atol = (times[0], times[-1]), ATOL_OVER_RTOL * rtol
        return lambda start: solve_ivp(rhs, span, start, method, times, rtol=rtol, atol=atol).y.T

    def lsoda(times: Array, rtol: float) -> Solve:
        # Unlike solve_ivp, odeint runs no Python between the calls.
        return lambda start: odeint(rhs, start, times, rtol=rtol, atol=ATOL_OVER_RTOL * rtol, tfirst=True, mxstep=10**6)

    return {"RK45": partial(explicit, "RK45"), "DOP853": partial(explicit, "DOP853"), "LSODA": lsoda}
