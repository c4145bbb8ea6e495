"""numba: the loops of the scalar baseline, with fast mathematics."""

import numba
import numpy as np
from numpy.typing import NDArray
from task import ETA, SIGMA2, Array, Peer, scipy_solvers, signs, sources


def build(units: int) -> Peer:
    # Constants to numba, so that it knows every loop's length.
    fields, pairs, sign = 2 * units, units * (units + 1) // 2, signs(units)
    places: NDArray[np.intp] = sources(units)

    def rhs(_alpha: float, state: Array) -> Array:
        c = np.empty((fields, fields))
        for a in range(fields):
            for b in range(fields):
                place = places[a, b]
                c[a, b] = state[place] if place < len(state) else place - len(state)

        drift = np.zeros((units, fields))
        for i in range(units):
            shrink, along_own = 1 / (1 + c[i, i]), 0.0
            for a in range(fields):
                weight = sign[a] * 2 / np.pi * np.sqrt(shrink / (1 + c[a, a] - c[i, a] ** 2 * shrink))
                along_own += weight * c[i, a] * shrink
                for b in range(fields):
                    drift[i, b] += weight * c[a, b]
            for b in range(fields):
                drift[i, b] -= along_own * c[i, b]

        result, rows, pair = np.empty(len(state)), np.empty((3, fields)), 0
        u, v, norm = rows[0], rows[1], rows[2]
        for i in range(units):
            first_norm = 1 / np.sqrt(1 + c[i, i])
            for k in range(i, units):
                shared = c[i, k] * first_norm
                second_norm = 1 / np.sqrt(1 + c[k, k] - shared * shared)
                for a in range(fields):
                    u[a] = c[i, a] * first_norm
                    v[a] = (c[k, a] - shared * u[a]) * second_norm
                    norm[a] = sign[a] / np.sqrt(1 + c[a, a] - u[a] ** 2 - v[a] ** 2)
                total = 0.0
                for a in range(fields):
                    total += np.arcsin((c[a, a] - u[a] ** 2 - v[a] ** 2) * norm[a] ** 2)
                    for b in range(a):
                        total += 2 * np.arcsin((c[a, b] - u[a] * u[b] - v[a] * v[b]) * norm[a] * norm[b])
                noise = 2 / np.pi * first_norm * second_norm * (2 / np.pi * total + SIGMA2)
                result[pair] = ETA * (drift[i, k] + drift[k, i]) + ETA**2 * noise
                pair += 1
            for n in range(units):
                result[pairs + i * units + n] = ETA * drift[i, units + n]
        return result

    compiled = numba.njit("float64[::1](float64, float64[::1])", fastmath=True, error_model="numpy")(rhs)
    return Peer(compiled, scipy_solvers(compiled))
