"""A printed model."""

import re
from typing import Protocol

from macrodyn import _native
from macrodyn._types import Path


class Printer(Protocol):
    """IPython's."""

    def text(self, text: str) -> None: ...


class Text(str):
    """A string that a notebook shows as it is, or typeset if it is LaTeX."""

    _is_latex = False

    @classmethod
    def _of(cls, text: str, notation: str = "") -> "Text":
        result = cls(text)
        result._is_latex = notation == "latex"
        return result

    def _repr_pretty_(self, printer: Printer, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_latex_(self) -> str | None:
        return for_notebook(self) if self._is_latex else None

    def save(self, path: Path) -> None:
        """Writes it to a file, as UTF-8."""
        _native.save_text(path, self)


def for_notebook(latex: str) -> str:
    """One formula, with the prose as rows of text: the only form that every notebook's renderer takes."""
    parts = re.split(r"\\(?:begin|end)\{align\*?\}", re.sub(r"(?m)^%.*$", "", latex))
    rows = []
    for prose, equations in zip(parts[::2], [*parts[1::2], ""], strict=True):
        for line in filter(None, map(str.strip, prose.splitlines())):
            pieces = line.split("$")
            rows.append(
                "&" + "".join(piece if at % 2 else rf"\text{{{piece}}}" for at, piece in enumerate(pieces) if piece)
            )
        rows.extend(filter(None, [equations.replace(r"\nonumber", "").strip()]))
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"
