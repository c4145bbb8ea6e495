"""The examples that users read."""

import doctest
import re

import nbclient
import nbformat
from common import ROOT

import macrodyn


def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {"text/latex", "image/png", "text/html"} <= {kind for output in outputs for kind in output.get("data", {})}


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S), {}
    for example in examples:
        exec(example, names)
    assert names["curve"]["Q"].shape == (201, 2, 2) and (tmp_path / "equations.c").exists()


def test_the_docstring():
    assert doctest.testmod(macrodyn)[:2] == (0, 4)
