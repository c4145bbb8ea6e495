"""A compiler for the order-parameter equations of on-line learning.

>>> import macrodyn
>>> model = macrodyn.load("mm_ngd", K=2)
>>> curve = model.run(until=100, eta=0.15, k=10)
>>> curve["Q"].shape
(201, 2, 2)
"""

from macrodyn._errors import Error, InputError, Interrupted, ModelError, ModelWarning, RunError, VerificationError
from macrodyn._model import Model, load, models, parse
from macrodyn._native import VERSION as _VERSION
from macrodyn._ode import Ode
from macrodyn._results import Check, Evaluation, FixedPoint, Optimum, Report
from macrodyn._table import Curve, Table
from macrodyn._tensors import State, Tensors
from macrodyn._text import Text

__version__: str = _VERSION
__all__ = [
    "Check",
    "Curve",
    "Error",
    "Evaluation",
    "FixedPoint",
    "InputError",
    "Interrupted",
    "Model",
    "ModelError",
    "ModelWarning",
    "Ode",
    "Optimum",
    "Report",
    "RunError",
    "State",
    "Table",
    "Tensors",
    "Text",
    "VerificationError",
    "load",
    "models",
    "parse",
]

# A pickle then names the package, and outlives a change of its private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
