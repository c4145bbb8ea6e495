import decimal
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


# Averages of ReLU units. h_p(u) = step(u) u^p / p! for p >= 0, and h_(p-1) is the derivative of h_p.
# Covariances are matrices of decimals, since the terms cancel where two fields come together.

# A part of a unit variance that is below this is rounding.
ROUNDING = 1e-14
# Below this variance, the deltas of other fields have made a standard field zero.
VANISHED = decimal.Decimal("1e-20")
NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)


def rectified(powers: list[int], *covariances: ArrayLike) -> Array:
    """The average of a product of h_p of centred Gaussian fields, from their covariances c_11, c_12, ..., c_22, ..."""

    def one(*upper: float) -> float:
        c = np.empty((len(powers), len(powers)), dtype=object)
        c[np.triu_indices_from(c)] = c.T[np.triu_indices_from(c)] = [decimal.Decimal(float(own)) for own in upper]
        if not all(map(math.isfinite, upper)):
            return math.nan
        if min(c.diagonal()) <= 0:
            return 0.0
        deviations = np.sqrt(c.diagonal())
        factor, merged, c = merge(powers, c / np.outer(deviations, deviations))
        return factor and factor * float(np.prod(deviations**powers)) * average(merged, repaired(c), c[:0])

    with decimal.localcontext(decimal.Context(prec=34)):
        return np.asarray(np.vectorize(one, otypes=[float])(*covariances))


def merge(powers: list[int], c: Array) -> tuple[float, list[int], Array]:
    """Makes one of the standard fields that are parallel, and gives the factor that this brings."""
    if (1 + c < ROUNDING / 2).any():
        return 0.0, powers, c
    groups = np.argmax(1 - c < ROUNDING / 2, axis=0)
    factor, merged, weights = 1.0, [], []
    for members in (groups == group for group in np.unique(groups)):
        own = np.array(powers)[members].tolist()
        factor *= sum(share(own[keeper], own[:keeper] + own[keeper + 1 :]) for keeper in range(len(own))) / len(own)
        merged.append(sum(own))
        # To first order step(x) y is step(y) y, so the group points along the fields that have powers.
        weight = (members * (np.maximum(powers, 0) if max(own) > 0 else 1)).tolist()
        weights.append([decimal.Decimal(part) / sum(weight) for part in weight])
    c = np.array(weights) @ c @ np.array(weights).T
    np.fill_diagonal(c, decimal.Decimal(1))
    return factor, merged, c


def share(keeper: int, others: list[int]) -> float:
    """For factors of one field, the number c with h_p h_q ... = c h_(p+q+...), where the first keeps its step."""
    if min(others, default=0) < 0:
        return 0.0
    return math.prod(range(keeper + 1, keeper + sum(others) + 1)) / math.prod(map(math.factorial, others))


def repaired(rest: Array) -> Array:
    """A positive semidefinite covariance near that of standard fields, by Cholesky's factor with clamped entries."""
    c: Array = rest * 0
    while rest.diagonal().max() > ROUNDING:
        pivot = rest.diagonal().argmax()
        most = np.array([max(own, decimal.Decimal(0)).sqrt() for own in rest.diagonal()])
        column = np.clip(rest[pivot] / most[pivot], -most, most)
        c, rest = c + np.outer(column, column), rest - np.outer(column, column)
    return c


def without(c: Array, field: int) -> Array:
    return np.delete(np.delete(c, field, 0), field, 1)


def held(c: Array, field: int) -> Array:
    """The covariance of the other fields, where this one is zero."""
    return without(c - np.outer(c[field], c[field]) / c[field, field], field)


def determinant(c: Array) -> float:
    return 1.0 if len(c) == 0 else float(c[0, 0]) * determinant(held(c, 0)) if c[0, 0] > 0 else 0.0


def average(powers: list[int], c: Array, regression: Array) -> float:
    """By Stein's lemma, p_a M(p) is the sum over b of c_ab M(p - e_a - e_b). At -1 a field is held at zero.

    The regression has a row for each field that has been held.
    """
    fields = range(len(powers))
    if powers == [0, 0] and min(c.diagonal()) < VANISHED:
        # A field that is zero has the sign of the largest of four small noises, which come in a random order.
        agreement = sum(math.copysign(1, first * second) for first, second in regression)
        return 0.25 + (agreement / 16 if max(c.diagonal()) < VANISHED else 0.0)
    if not any(powers):
        return orthant(c)
    own = max(fields, key=lambda field: (powers[field] < 0, powers[field]))

    def changed(change: int, other: int, other_change: int) -> float:
        moved = [powers[at] + change * (at == own) + other_change * (at == other) for at in fields]
        return average(moved, c, regression)

    if powers[own] > 0:
        return sum(float(c[own, other]) * changed(-1, other, -1) for other in fields) / powers[own]
    if c[own, own] < VANISHED:
        # The delta of a field that is zero cancels in any sum that is finite.
        return 0.0
    if powers[own] == -1:
        slopes = c[own] / c[own, own]
        rows = np.delete(np.vstack([regression - np.outer(regression[:, own], slopes), slopes]), own, 1)
        return average(powers[:own] + powers[own + 1 :], held(c, own), rows) / math.sqrt(math.tau * float(c[own, own]))
    raised = (powers[own] + 2) * changed(1, own, 1) if powers[own] < -2 else 0.0
    others = sum(float(c[own, other]) * changed(1, other, -1) for other in fields if other != own)
    return (raised - others) / float(c[own, own])


def orthant(c: Array) -> float:
    """The chance that all fields are positive."""
    if len(c) < 4:
        pairs = [(a, b) for a in range(len(c)) for b in range(a)]
        angles = sum(math.atan2(math.sqrt(max(0, c[a, a] * c[b, b] - c[a, b] ** 2)), c[a, b]) for a, b in pairs)
        return 1.0 if len(c) == 0 else 0.5 - angles / (math.tau * (2 if len(c) == 3 else 1))
    # The covariances of one field with the others are scaled by cos(angle), and the slope by that is known:
    # R. L. Plackett, Biometrika 41, 351 (1954). Every minor is linear in the square of that cosine.
    c = c + np.diag([VANISHED] * 4)
    minor, own = min((determinant(without(c, field)), field) for field in range(4))
    whole, variance = determinant(c), float(c[own, own])
    # The integrand changes over angles as small as this width, so angle = width sinh(u).
    width = max(1e-12, math.sqrt(whole / (minor * variance)))
    end = math.asinh(math.pi / 2 / width)
    panels = math.ceil(end / 2)
    u = (np.arange(panels)[:, None] + (1 + NODES) / 2) * end / panels
    near, far = np.cos(width * np.sinh(u)) ** 2, np.sin(width * np.sinh(u)) ** 2
    slope = np.zeros_like(u)
    for other in set(range(4)) - {own}:
        order = [other, own, *(field for field in range(4) if field not in (other, own))]
        first, three = float(c[other, other]), held(c[np.ix_(order, order)], 0)
        pair = first * (near * float(three[0, 0]) + far * variance)
        cofactor = near * float(three[1, 2] * three[0, 0] - three[0, 1] * three[0, 2])
        cofactor += far * float(three[1, 2]) * variance
        area = np.sqrt((near * whole + far * minor * variance) * pair)
        slope += float(c[own, other]) / np.sqrt(pair) * np.arctan2(area, -first * cofactor)
    integral = float(np.sum(WEIGHTS / 2 * width * np.cosh(u) * np.sqrt(far) * slope)) * end / panels
    return orthant(without(c, own)) / 2 + integral / math.tau**2
