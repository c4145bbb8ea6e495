"""CasADi: one pair's sum as a scalar graph, mapped over the pairs and compiled to C."""

from functools import cache

import casadi as ca
import numpy as np
from task import ATOL_OVER_RTOL, ETA, SIGMA2, Array, Peer, Solve, Solver, scipy_solvers, signs, sources

COMPILED = {"jit": True, "compiler": "shell", "jit_options": {"flags": ["-O2", "-march=native", "-fno-math-errno"]}}
# CVODES has its dense Jacobian compiled too, again for each tolerance, which past this size takes many minutes.
LARGEST_FOR_CVODES = 4
# Up to this size, one flat graph is faster than the map.
LARGEST_FLAT = 4


def pair_function(units: int) -> ca.Function:
    """⟨δ_i δ_k⟩ from all covariances, the columns of i and k, and Q_ii, Q_ik and Q_kk."""
    fields = 2 * units
    c, left, right, own = (
        ca.SX.sym("c", fields, fields),
        ca.SX.sym("i", fields),
        ca.SX.sym("k", fields),
        ca.SX.sym("q", 3),
    )
    first_norm = 1 / ca.sqrt(1 + own[0])
    shared = own[1] * first_norm
    second_norm = 1 / ca.sqrt(1 + own[2] - shared**2)
    u = left * first_norm
    v = (right - shared * u) * second_norm
    norm = signs(units) / ca.sqrt(1 + ca.diag(c) - u**2 - v**2)
    a, b = (side.tolist() for side in np.triu_indices(fields))
    covariances = ca.vec(c)[[row * fields + column for row, column in zip(a, b, strict=True)]]
    angles = ca.asin((covariances - u[a] * u[b] - v[a] * v[b]) * norm[a] * norm[b])
    total = ca.dot(angles, np.where(np.equal(a, b), 1.0, 2.0))
    return ca.Function(
        "pair", [c, left, right, own], [2 / np.pi * first_norm * second_norm * (2 / np.pi * total + SIGMA2)]
    )


def equations(units: int) -> ca.Function:
    fields, places = 2 * units, sources(units)
    i, k = np.triu_indices(units)
    state = ca.MX.sym("state", len(i) + units * units)
    c = ca.reshape(ca.vertcat(state, 0, 1)[places.ravel().tolist()], fields, fields)

    own, lengths = c[:, :units], 1 + ca.diag(c)
    own_lengths = ca.repmat(lengths[:units].T, fields, 1)
    shrunk = own / own_lengths
    weights = 2 / np.pi * signs(units) / ca.sqrt(own_lengths * (lengths - own * shrunk))
    drift = c @ weights - ca.repmat(ca.sum1(weights * shrunk), fields, 1) * own

    corners = ca.reshape(state[np.stack([places[i, i], places[i, k], places[k, k]], axis=1).ravel().tolist()], 3, -1)
    noise = pair_function(units).map(len(i), [True, False, False, False], [False])
    both = ca.vec(drift)[(i * fields + k).tolist()] + ca.vec(drift)[(k * fields + i).tolist()]
    squares = noise(c, c[:, i.tolist()], c[:, k.tolist()], corners).T
    function = ca.Function("rhs", [state], [ca.vertcat(ETA * both + ETA**2 * squares, ETA * ca.vec(drift[units:, :]))])
    return function.expand() if units <= LARGEST_FLAT else function


def cvodes(function: ca.Function, options: dict[str, str]) -> Solver:
    state = ca.MX.sym("state", function.size1_in(0))

    @cache
    def integrator(times: tuple[float, ...], rtol: float) -> ca.Function:
        tolerances = {"reltol": rtol, "abstol": ATOL_OVER_RTOL * rtol, "max_num_steps": 10**6}
        ode = {"x": state, "ode": function(state)}
        return ca.integrator("curve", "cvodes", ode, times[0], times, COMPILED | options | tolerances)

    def prepare(times: Array, rtol: float) -> Solve:
        compiled = integrator(tuple(times), rtol)
        return lambda start: compiled(x0=start)["xf"].full().T

    return prepare


def build(units: int) -> Peer:
    graph = equations(units)
    state = ca.MX.sym("state", graph.size1_in(0))
    function = ca.Function("compiled", [state], [graph(state)], COMPILED)
    # A buffer spares each call CasADi's conversions.
    argument, result = np.zeros(function.size1_in(0)), np.zeros(function.size1_in(0))
    buffer, evaluate = function.buffer()
    buffer.set_arg(0, argument.data)
    buffer.set_res(0, result.data)

    def rhs(_alpha: float, state: Array, _kept_alive: object = buffer) -> Array:
        argument[:] = state
        evaluate()
        return result.copy()

    solvers = scipy_solvers(rhs)
    if units <= LARGEST_FOR_CVODES:
        adams = {"linear_multistep_method": "adams", "nonlinear_solver_iteration": "functional"}
        solvers |= {"CVODES Adams": cvodes(graph, adams), "CVODES BDF": cvodes(graph, {})}
    return Peer(rhs, solvers)
