"""Lines and heat maps on matplotlib's axes."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from macrodyn._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from macrodyn._native import Drawing, HeatMap, Line

# The most lines that have a legend.
LEGEND = 24
# For a fold, a branch point and a Hopf point.
MARKERS = "os^"


def set_scales(ax: "Axes", logarithmic: Sequence[bool | None]) -> None:
    for is_logarithmic, set_scale in zip(logarithmic, [ax.set_xscale, ax.set_yscale], strict=True):
        if is_logarithmic:
            set_scale("log", nonpositive="mask")
        elif is_logarithmic is not None:
            set_scale("linear")


def draw_lines(ax: "Axes", drawing: "Drawing", log_x: bool | None, log_y: bool | None, style: dict[str, Any]) -> None:
    if not ax.has_data():
        log_x = log_x if log_x is not None else drawing["suits_log_x"] or None
        log_y = log_y if log_y is not None else drawing["suits_log_y"] or None
    for line in drawing["lines"]:
        _draw_line(ax, line, style)
    for (label, points), marker in zip(drawing["marks"], MARKERS, strict=False):
        if points:
            xs, ys = np.transpose(points)
            ax.plot(xs, ys, marker, color="black", label=label)
    set_scales(ax, [log_x, log_y])
    ax.set(xlabel=ax.get_xlabel() or drawing["x"], ylabel=ax.get_ylabel() or drawing["y"])
    if 1 < len(ax.get_legend_handles_labels()[1]) <= LEGEND or "label" in style:
        ax.legend()


def _draw_line(ax: "Axes", line: "Line", style: dict[str, Any]) -> None:
    xs, ys = np.reshape(line["points"], (-1, 2)).T
    # matplotlib reads what is between two dollars as TeX, and leaves out a label that starts with `_`.
    options = {"label": line["label"].replace("$", r"\$").replace("_", " _", line["label"].startswith("_")), **style}
    if line["errors"] is not None:
        ax.errorbar(xs, ys, line["errors"], **{"fmt": ".", **options})
    elif line["unstable"]:
        last = 0
        for is_unstable, pieces in itertools.groupby(line["unstable"]):
            first, last = last, last + len(list(pieces))
            (drawn,) = ax.plot(xs[first : last + 1], ys[first : last + 1], **options)
            options |= {"label": None} | ({} if "c" in options else {"color": drawn.get_color()})
            if is_unstable:
                drawn.set_linestyle("--")
    else:
        (drawn,) = ax.plot(xs, ys, **options)
        if line["band"] is not None:
            low, high = np.reshape(line["band"], (-1, 2)).T
            # A censored quantile is above all that is known.
            high = np.where(np.isnan(high), np.fmax.reduce([*high, *ys]), high)
            ax.fill_between(xs, low, high, color=drawn.get_color(), alpha=0.25, linewidth=0)


def _edges(centres: Array, is_logarithmic: bool) -> Array:
    """Halfway between the centres, on the axis's own scale."""
    if is_logarithmic:
        return np.exp(_edges(np.log(centres), False))
    gaps = np.diff(centres) if len(centres) > 1 else 0.2 * np.abs(centres) + (centres == 0)
    return np.append(centres - np.append(gaps[0], gaps)[: len(centres)] / 2, centres[-1] + gaps[-1] / 2)


def draw_heat_map(ax: "Axes", cells: "HeatMap", asked: Sequence[bool | None], style: dict[str, Any]) -> None:
    log_x, log_y, log_z = (
        own if given is None else given for own, given in zip(cells["logarithmic"], asked, strict=True)
    )
    points = np.reshape(cells["points"], (-1, 3))
    x, y, z = points[~(log_x & (points[:, 0] <= 0) | log_y & (points[:, 1] <= 0))].T
    (xs, columns), (ys, rows) = np.unique(x, return_inverse=True), np.unique(y, return_inverse=True)
    log_z = log_z and bool(np.any(z > 0))
    grid = np.full((len(ys), len(xs)), np.nan)
    # A value that has fallen to zero has the lowest colour, since a blank stands for a failure.
    grid[rows, columns] = np.maximum(z, z[z > 0].min()) if log_z else z
    mesh = ax.pcolormesh(_edges(xs, log_x), _edges(ys, log_y), grid, **{"norm": "log" if log_z else None, **style})
    ax.figure.colorbar(mesh, ax=ax, label=cells["labels"][2])
    set_scales(ax, [log_x, log_y])
    ax.set(xlabel=ax.get_xlabel() or cells["labels"][0], ylabel=ax.get_ylabel() or cells["labels"][1])
