"""NumPy: both symmetries, the tilts as a matrix product, and blocks that stay in cache."""

import numpy as np
from task import ETA, SIGMA2, Array, Peer, scipy_solvers, signs, sources

BLOCK_NUMBERS = 50_000


def build(units: int) -> Peer:
    places, sign, fields = sources(units), signs(units), 2 * units
    i, k = np.triu_indices(units)
    a, b = np.triu_indices(fields)
    upper, counts = a * fields + b, np.where(a == b, 1.0, 2.0)
    block = max(1, BLOCK_NUMBERS // fields**2)
    extended = np.append(np.zeros(len(i) + units * units), [0.0, 1.0])

    def rhs(_alpha: float, state: Array) -> Array:
        extended[:-2] = state
        c = extended[places]
        own, lengths = c[:units], 1 + c.diagonal()
        shrunk = own / lengths[:units, None]
        weights = sign * (2 / np.pi) / np.sqrt(lengths[:units, None] * (lengths - own * shrunk))
        drift = weights @ c - (weights * shrunk).sum(axis=1)[:, None] * own

        first_norm = 1 / np.sqrt(lengths[i])
        shared = c[i, k] * first_norm
        second_norm = 1 / np.sqrt(lengths[k] - shared * shared)
        first = c[i] * first_norm[:, None]
        second = (c[k] - shared[:, None] * first) * second_norm[:, None]
        norms = sign / np.sqrt(lengths - first * first - second * second)
        tilts = np.stack([first, second], axis=1)
        totals = np.empty(len(i))
        for at in range(0, len(i), block):
            tilt, norm = tilts[at : at + block], norms[at : at + block]
            x = tilt.transpose(0, 2, 1) @ tilt.copy()
            np.subtract(c, x, out=x)
            x *= norm[:, :, None]
            x *= norm[:, None, :]
            half = x.reshape(len(x), -1).take(upper, axis=1)
            totals[at : at + block] = np.arcsin(half, out=half) @ counts
        noise = (2 / np.pi) * first_norm * second_norm * (2 / np.pi * totals + SIGMA2)
        return np.concatenate([ETA * (drift[i, k] + drift[k, i]) + ETA**2 * noise, ETA * drift[:, units:].ravel()])

    return Peer(rhs, scipy_solvers(rhs))
