"""The package's modules import each other in no circle."""

import ast
import graphlib

import pytest
from common import ROOT


def imports(source, modules):
    """The modules that a source imports anywhere: also in a function, or only for a type checker."""
    paths = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = ".".join(filter(None, ["macrodyn" if node.level else None, node.module]))
            paths += [f"{parent}.{alias.name}" for alias in node.names]
    inside = [path.split(".")[1:2] for path in paths if path.split(".")[0] == "macrodyn"]
    return {name[0] if name and name[0] in modules else "__init__" for name in inside}


def order(sources):
    graph = {name: imports(source, sources) for name, source in sources.items()}
    return list(graphlib.TopologicalSorter(graph).static_order())


def test_no_circle():
    files = [path for path in (ROOT / "python" / "macrodyn").iterdir() if path.suffix in (".py", ".pyi")]
    modules = order({path.stem: path.read_text(encoding="utf-8") for path in files})
    assert modules.index("_native") < modules.index("_model") < modules.index("__init__")


@pytest.mark.parametrize(
    "upward",
    [
        "import macrodyn._high",
        "from macrodyn import _high",
        "from macrodyn import Name",
        "from . import _high",
        "def late():\n    from ._high import Name",
        "if TYPE_CHECKING:\n    from macrodyn._high import Name",
    ],
)
def test_a_circle_is_found(upward):
    with pytest.raises(graphlib.CycleError):
        order({"__init__": "from macrodyn._high import Name", "_high": "from macrodyn import _low", "_low": upward})
