import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import macrodyn

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("macrodyn")


def cases(name):
    return [json.loads(line) for line in (ROOT / "tests" / "data" / name).read_text().splitlines()]


def case_name(case):
    return f"{case['model']}-{case['set']['K']}-{case['set'].get('M', '')}"


def model_of(case):
    return macrodyn.load(case["model"], symmetric=case["symmetric"], **case["set"])


def command(*words, cwd=None):
    return subprocess.run([COMMAND, *map(str, words)], check=True, capture_output=True, text=True, cwd=cwd).stdout


def assert_close(actual, expected, tolerance):
    """Relative to the largest entry."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), equal_nan=False)
