"""The exceptions and the warning."""

import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from macrodyn._results import Optimum, Report
    from macrodyn._table import Table


class Error(Exception):
    """The base of the package's errors."""


class InputError(Error, ValueError):
    """A setting, an option, a state or a file is wrong."""


class ModelError(InputError):
    """A model's text or a setting has faults. The message points at each."""


class RunError(Error, RuntimeError):
    """A run or a search has failed. `partial` is the result so far, or None."""

    def __init__(self, message: str, partial: "Table | Optimum | None" = None) -> None:
        super().__init__(message)
        self.partial = partial


class VerificationError(Error):
    """A check of `verify` has failed or could not be made, or there was nothing to check. `report` has them all."""

    def __init__(self, report: "Report") -> None:
        super().__init__(report)
        self.report = report


class Interrupted(KeyboardInterrupt):
    """Ctrl-C has ended a call. `partial` is the result so far, or None."""

    def __init__(self, partial: "Table | Optimum | None" = None) -> None:
        super().__init__()
        self.partial = partial


class ModelWarning(UserWarning):
    """Something is doubtful, but not wrong enough to refuse."""


def warn(messages: Iterable[str]) -> None:
    """Warns at the line that called into the package."""
    frame, level, package = inspect.currentframe(), 1, str(Path(__file__).parent / "_")
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=level)
