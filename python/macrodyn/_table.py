"""Results that have rows: curves, schedules and sweeps."""

import importlib.util
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from macrodyn import _native
from macrodyn._errors import RunError, warn
from macrodyn._tensors import State, Tensors
from macrodyn._types import Array, Path

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from macrodyn._native import Rows

# The most lines that are drawn unless they are named, and that have a legend.
SHOWN = 7
LEGEND = 24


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

    def save(self, path: Path) -> None:
        """Writes a `.csv` file, or a `.json` one with the record too, as the command line's `-o` does."""
        _native.save_table(path, (self.columns, self._numbers, self._cells), self._record)

    def plot(
        self,
        y: str | Sequence[str] | None = None,
        *,
        x: str | None = None,
        ax: "Axes | None" = None,
        log_x: bool | None = None,
        log_y: bool | None = None,
        **style: Any,
    ) -> "Axes":
        """Draws some columns or tensors on matplotlib's axes, and returns those.

        By default it draws the outputs against `alpha`, with a line for each point of a sweep, or against what was
        swept if each point has one row. Means have error bars, and a run at finite N a band.
        Axes that are empty get a logarithmic vertical scale if the values suit one.
        Other keywords, such as `label` and `color`, go to matplotlib.
        """
        require("matplotlib")
        from matplotlib import pyplot

        names = self._shown[:SHOWN] if y is None else [y] if isinstance(y, str) else list(y)
        x_label, y_label, suits_log_scale, lines = _native.drawing((self.columns, self._numbers, self._cells), x, names)
        ax = pyplot.subplots()[1] if ax is None else ax
        if log_y is None and suits_log_scale and not ax.has_data():
            log_y = True
        for label, points, errors, spreads in lines:
            xs, ys = np.reshape(points, (-1, 2)).T
            # matplotlib reads what is between two dollars as TeX, and leaves out a label that starts with `_`.
            options = {"label": label.replace("$", r"\$").replace("_", " _", label.startswith("_")), **style}
            if errors is None:
                (line,) = ax.plot(xs, ys, **options)
                if spreads is not None:
                    ax.fill_between(xs, ys - spreads, ys + spreads, color=line.get_color(), alpha=0.25, linewidth=0)
            else:
                ax.errorbar(xs, ys, errors, **{"fmt": ".", **options})
        for is_logarithmic, set_scale in [(log_x, ax.set_xscale), (log_y, ax.set_yscale)]:
            if is_logarithmic:
                set_scale("log", nonpositive="mask")
            elif is_logarithmic is not None:
                set_scale("linear")
        ax.set(xlabel=ax.get_xlabel() or x_label, ylabel=ax.get_ylabel() or y_label)
        if 1 < len(ax.get_legend_handles_labels()[1]) <= LEGEND or "label" in style:
            ax.legend()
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
