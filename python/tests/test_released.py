"""What users have pickled with earlier releases."""

import pickle

import numpy as np
from common import ROOT

import macrodyn


def test_pickles_of_0_1(tmp_path, monkeypatch):
    folder = ROOT / "tests" / "released" / "0.1"
    monkeypatch.chdir(tmp_path)
    stored = pickle.loads((folder / "objects.pickle").read_bytes())
    curve, ode = stored["curve"], stored["ode"]
    np.testing.assert_allclose(stored["model"].run(until=2, points=3)["slope"], curve["slope"], atol=1e-7)
    np.testing.assert_allclose(stored["model"].eval(init=curve.final).outputs["eps_g"], curve["eps_g"][-1], atol=1e-12)
    np.testing.assert_allclose(stored["rhs"](0, ode.start), stored["slopes"], atol=1e-12)
    assert stored["trained"].weights == macrodyn.load_weights(folder / "classes.json")
    assert stored["sweep"].to_pandas().shape[0] == 2 and stored["report"].passed
    assert stored["plateau"].escape_rate > 0 and stored["optimum"].schedule["eta"].min() > 0
    curve.save("curve.json")
    assert macrodyn.load("gd").run(eta=stored["optimum"].schedule, until=1).alpha[-1] == 1
