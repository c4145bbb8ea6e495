"""Results that have rows: curves, schedules and sweeps."""

import importlib.util
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from macrodyn import _native
from macrodyn._errors import InputError, RunError, warn
from macrodyn._plot import draw_heat_map, draw_lines
from macrodyn._tensors import State, Tensors
from macrodyn._types import Array, Path

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from macrodyn._native import Rows

# The most lines that are drawn unless they are named.
SHOWN = 7


def require(package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ModuleNotFoundError(f"this needs {package}, which is optional: pip install {package}", name=package)


class Table(Tensors):
    """Rows of results. `table["Q"]` has the shape (rows, K, K), and `table["Q_1_2"]` is one column.

    A number that a row lacks, as at a point of a sweep that failed, is NaN.
    """

    title: str
    """The model's name and its settings."""

    def __init__(self, rows: "Rows") -> None:
        super().__init__(rows["data"])
        self._numbers = self._numbers.reshape(-1, len(self.columns))
        self.title, self._cells, self._shown, self._record = rows["title"], rows["cells"], rows["shown"], rows["record"]

    @classmethod
    def _checked(cls, rows: "Rows") -> Self:
        return cls(rows)._unless_failed(rows)

    def _unless_failed(self, rows: "Rows") -> Self:
        warn(rows["warnings"])
        if rows["failure"] is not None:
            raise RunError(rows["failure"], self)
        return self

    @property
    def alpha(self) -> Array:
        """The time of each row."""
        return self["alpha"]

    @property
    def record(self) -> dict[str, Any]:
        """How it was made: the model's text, the settings, the seed, the tolerances and the solver's counts."""
        return dict(json.loads(self._record))

    def _column(self, name: str) -> Array:
        if name not in self._cells:
            return super()._column(name)
        cells = json.loads(self._cells[name])
        return np.array(cells, dtype=None if all(isinstance(cell, int | float) for cell in cells) else object)

    def __iter__(self) -> Iterator[str]:
        before = min((first for _, _, first in self._tensors.values()), default=len(self.columns))
        return iter(dict.fromkeys([*self.columns[:before], *self._tensors, *self._cells]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __eq__(self, other: object) -> bool:
        return self._cells == other._cells and super().__eq__(other) if isinstance(other, Table) else NotImplemented

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.title}: {len(self._numbers)} rows of {', '.join(self)}>"

    def to_pandas(self) -> "pandas.DataFrame":
        """A data frame with the columns of the CSV file."""
        require("pandas")
        import pandas

        frame = pandas.DataFrame(self._numbers, columns=list(self.columns), copy=True)
        for name in self._cells:
            frame[name] = self._column(name)
        return frame

    def save(self, path: Path, columns: str | Sequence[str] = ()) -> None:
        """Writes a `.csv` file, or a `.json` one with the record too, as the command line's `-o` does.

        `columns` names the only results or tensors to write, beside what says which row is which.
        """
        names = [columns] if isinstance(columns, str) else list(columns)
        _native.save_table(path, (self.columns, self._numbers, self._cells), self._record, names)

    def plot(
        self,
        y: str | Sequence[str] | None = None,
        *,
        x: str | None = None,
        z: str | None = None,
        ax: "Axes | None" = None,
        log_x: bool | None = None,
        log_y: bool | None = None,
        log_z: bool | None = None,
        **style: Any,
    ) -> "Axes":
        """Draws some columns or tensors on matplotlib's axes, and returns those.

        By default it draws the outputs against `alpha`, with a line for each point of a sweep, or against what was
        swept if each point has one row. Means have error bars, and a run at finite N or a median a band. A branch is
        dashed where it is unstable. A sweep over two settings with one row for each point is a heat map, whose
        colours `z` chooses; `x` or `y` alone gives lines.
        Axes that are empty get a logarithmic vertical scale if the values suit one.
        Other keywords, such as `label` and `color`, go to matplotlib.
        """
        require("matplotlib")
        from matplotlib import pyplot

        names = self._shown[:SHOWN] if y is None else [y] if isinstance(y, str) else list(y)
        cells = (self.columns, self._numbers, self._cells)
        may_be_map = z is not None or (x is None and not names)
        heat_map = _native.heat_map(cells, x, [] if y is None else names, z) if may_be_map else None
        if heat_map is not None:
            ax = pyplot.subplots()[1] if ax is None else ax
            draw_heat_map(ax, heat_map, [log_x, log_y, log_z], style)
            return ax
        if log_z is not None:
            raise InputError("`log_z` is for a heat map, which `z` asks for")
        drawing = _native.drawing(cells, x, names)
        ax = pyplot.subplots()[1] if ax is None else ax
        draw_lines(ax, drawing, log_x, log_y, style)
        return ax


class Curve(Table):
    """A model's outputs and states along a run."""

    final: State
    """The state where the run ended."""
    stopped: bool
    """Whether the stop condition ended it."""

    def __init__(self, rows: "Rows") -> None:
        super().__init__(rows)
        assert rows["last"] is not None
        self.final, self.stopped = State(rows["last"]), rows["stopped"]
