"""Parameters with indices and events, in Python and in exported files."""

import ctypes
import subprocess

import numpy as np
import pytest
from common import assert_close

import macrodyn

RATES = "size K = 2; index i: K; param rate[i] = 1; state x[i]; d x[i] = rate[i];"
SHRUNK = "use gd; state n[i]; at Q[i,i] > 0.2 { J[i] = 0.5 * J[i]; n[i] += 1; }"


def test_a_list_gives_the_components_of_a_parameter():
    model = macrodyn.parse(RATES)
    for settings in ({"rate": [2, 3]}, {"rate": np.array([2.0, 3.0])}, {"rate": 2, "rate_2": 3}, {"rate": "1+pos(i)"}):
        assert_close(model.run(until=1, **settings).final["x"], [2, 3], 1e-12)
    assert_close(model.sweep(rate=[[1, 2], [3, 4]], until=1, last=True)["x_2"], [2, 4], 1e-12)
    assert_close(model.sweep(rate_1=[5, 6], until=1, last=True)["x_1"], [5, 6], 1e-12)
    with pytest.raises(macrodyn.ModelError, match="has 3 values, but K is 2"):
        model.run(rate=[1, 2, 3])


def test_a_run_lists_its_events():
    model = macrodyn.parse(RATES + "at x[i] > 1 { x[i] = 0; }", rate=[1, 0.8])
    events = model.run(until=1.5).record["events"]
    assert [(event["condition"], event["sites"]) for event in events] == [("x[i] > 1", [[1]]), ("x[i] > 1", [[2]])]
    assert_close([event["alpha"] for event in events], [1, 1.25], 1e-12)
    with pytest.raises(macrodyn.InputError, match="would miss the event"):
        model.ode()


@pytest.mark.parametrize("language", ["c", "python"])
def test_an_exported_file_has_the_conditions_and_the_jump(language, tmp_path):
    start = {"Q": [[0.4, 0.1], [0.1, 0.15]], "R": [[0.2, 0.1], [0.05, 0.15]]}
    text = macrodyn.parse(SHRUNK).expand(language, init=start)
    if language == "python":
        module = {}
        exec(text, module)
        holds = module["conditions"](0, module["START"])["condition1"]
        state = module["jump"](0, module["START"], event1=holds)
    else:
        driver = """
        void at_start(double *holds, double *state) {
            struct parameters own = defaults;
            conditions(0, start, &own, holds);
            own.event1[0] = holds[0], own.event1[1] = holds[1];
            jump(0, start, &own, state);
        }"""
        (tmp_path / "model.c").write_text(text + driver)
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "model.c", "-o", "model.so", "-lm"], check=True, cwd=tmp_path)
        holds, state = np.empty(2), np.empty(9)
        ctypes.CDLL(tmp_path / "model.so").at_start(*map(np.ctypeslib.as_ctypes, (holds, state)))
    assert list(holds) == [1, 0]
    assert_close(state, [0.1, 0.05, 0.15, 0.1, 0.05, 0.05, 0.15, 1, 0], 1e-15)
