"""The spectrum of a data set, and a list of eigenvalues as a setting."""

import os

import numpy as np
from numpy.typing import ArrayLike

from macrodyn import _native
from macrodyn._errors import InputError
from macrodyn._request import Value, flag, is_axis, limited, number, value_of
from macrodyn._types import Array


def _numbers(name: str, values: object, dimensions: int, form: str) -> Array:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as cause:
        raise InputError(f"`{name}` must be {form}: {cause}") from None
    if array.ndim != dimensions or array.size == 0:
        raise InputError(f"`{name}` must be {form}, but it has the shape {array.shape}")
    return array


def spectrum(data: ArrayLike, /, *, normalise: bool = False) -> Array:
    """The eigenvalues of the covariance of some examples, a row each, from the largest down.

    They are a setting for a model's spectrum, as in `load("power_law", Sigma=spectrum(data))`.
    With `normalise`, their mean is 1.
    """
    rows = _numbers("data", data, 2, "a table of numbers with a row for each example")
    return np.array(_native.spectrum(rows, flag("normalise", normalise)))


def _listed(name: str, value: object) -> str:
    """The components of a parameter with indices, as the language writes them."""
    if is_axis(value):
        return f"[{', '.join(_listed(name, item) for item in limited(name, value))}]"
    return value if isinstance(value, str) else repr(number(name, value))


def _depth(value: object) -> int:
    return 1 + max(map(_depth, value), default=0) if is_axis(value) else 0


def setting_of(texts: str, name: str, value: object) -> Value:
    """A value for any of a model's names. For a spectrum, a file or an array is its eigenvalues."""
    if is_axis(value) and _native.parameter_rank(texts, name):
        return _listed(name, value)
    is_file = isinstance(value, os.PathLike) or isinstance(value, str) and value.lstrip().startswith("@")
    if not (is_file or is_axis(value)) or not _native.is_spectrum(texts, name):
        return value_of(name, value)
    if isinstance(value, str | os.PathLike):
        values = _native.read_eigenvalues(value.strip()[1:] if isinstance(value, str) else value, name)
    else:
        values = _native.check_eigenvalues(_numbers(name, value, 1, "a list of eigenvalues").tolist(), name)
    return tuple((float(row), own) for row, own in enumerate(values, 1))


def is_swept(texts: str, name: str, value: object) -> bool:
    """A flat list of numbers is one spectrum, and a list of such lists or of texts is several.

    Likewise, a list with one level for each index of a parameter is one value of that.
    """
    if is_axis(value) and (rank := _native.parameter_rank(texts, name)):
        return _depth(value) != rank
    if not is_axis(value) or not _native.is_spectrum(texts, name):
        return is_axis(value)
    return any(is_axis(item) or isinstance(item, str | os.PathLike) for item in value)
