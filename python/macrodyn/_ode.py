"""The compiled equations, for other integrators."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from macrodyn import _native
from macrodyn._errors import InputError, warn
from macrodyn._job import finish
from macrodyn._request import Request
from macrodyn._table import Curve
from macrodyn._types import Array


class Ode:
    """A model's right-hand side and its exact Jacobian, as `scipy.integrate.solve_ivp` takes them.

    A state `y` is a vector of the numbers that `components` names.
    """

    rhs: Callable[[float, ArrayLike], Array]
    """`rhs(alpha, y)`, the derivative of the state."""
    jacobian: Callable[[float, ArrayLike], Array]
    """`jacobian(alpha, y)`, whose row r and column c is the derivative of `rhs[r]` by `y[c]`."""
    start_alpha: float
    """The starting time."""
    start: Array
    """The starting state."""
    components: tuple[str, ...]
    """The name of each number of a state, such as `Q_1_2`."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._compiled, self.start_alpha, self.start, components, warnings = finish(
            _native.ode(request, compiled), lambda result: result
        )
        # The compiled methods themselves, so that a call passes through no Python.
        self.rhs, self.jacobian, self.components = self._compiled.rhs, self._compiled.jacobian, tuple(components)
        warn(warnings)

    def curve(self, alpha: ArrayLike, y: ArrayLike) -> Curve:
        """The outputs and the tensors of a solution, from its `t` and its `y`, which has a column for each time."""
        times, states = np.atleast_1d(np.asarray(alpha, dtype=float)), np.atleast_2d(np.asarray(y, dtype=float).T)
        if times.size == 0 or times.shape != states.shape[:1]:
            raise InputError(f"`y` must have a column for each of the {times.size} times, of which there must be one")
        return Curve(self._compiled.curve(list(zip(times, states, strict=True))))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self._request)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Ode.__init__(self, Request(**state))

    def __repr__(self) -> str:
        return f"<Ode of {len(self.components)} equations>"


def compiled(request: Request) -> _native.Ode:
    """What a pickle of `rhs` or of `jacobian` calls."""
    return Ode(request)._compiled
