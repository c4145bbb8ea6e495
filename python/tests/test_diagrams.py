"""Branches, budgets, medians and heat maps."""

import pickle

import numpy as np
import pytest
from common import assert_close

import macrodyn

S_CURVE = "param p = -1; param a = 1; state x; init x = -1; d x = p + a * x - x^3;"
BURST = "param a = 1; param b = 1; const c; init c = uniform(1, 2); state x; init x = 1; d x = a * b * c * x^2;"


def test_a_branch_has_its_rows_and_its_bifurcations(tmp_path):
    model = macrodyn.parse(S_CURVE)
    branch = pickle.loads(pickle.dumps(model.fixed_point(continue_={"p": (-1, 1)})))
    assert [own.kind for own in branch.bifurcations] == ["fold", "fold"] and branch.ends == ("range", "range")
    assert_close([own.value for own in branch.bifurcations], np.array([2, -2]) / 27**0.5, 1e-12)
    assert_close(branch["x"] ** 3 - branch["x"], branch["p"], 1e-12)
    assert_close(branch.eigenvalues[:, 0], 1 - 3 * branch["x"] ** 2, 1e-12)
    assert_close(model.run(until=1, p=1, init=branch.states[-1]).final["x"], branch["x"][-1], 1e-9)
    assert [line.get_linestyle() for line in branch.plot().lines] == ["-", "--", "-", "None"]
    branch.save(tmp_path / "branch.csv", columns="x")
    assert (tmp_path / "branch.csv").read_text().startswith("p,escape_rate,unstable,fold,branch_point,hopf,x\n")

    table = model.sweep(do="fixed_point", a=[-1, 3], p=-3, init={"x": -2}, continue_={"p": (-3, 3)})
    assert_close(table["p"][table["fold"] > 0], [2, -2], 1e-12)
    with pytest.raises(macrodyn.InputError, match="one parameter"):
        model.fixed_point(continue_="p")
    with pytest.raises(macrodyn.InputError, match="no effect"):
        model.sweep(a=[1, 2], continue_={"p": (0, 1)})


def test_a_budget_has_its_closed_form():
    model = macrodyn.parse("param u = 1; param B = 1; state x; d x = u;")
    goal = {"until": 10, "minimise": "integral((1 + alpha) * u^2)"}
    for budget in (1, 2):
        best = model.optimise("u", subject_to=f"integral(u) == {budget}", **goal)
        assert_close(best.objective, budget**2 / np.log(11), 1e-4)
        assert_close(
            [best.constraints[0].value, best.constraints[0].multiplier], [budget, 2 * budget / np.log(11)], 1e-3
        )
        assert best.curve.columns == ("alpha", "x") and list(best.curve.final) == ["x"]
    table = model.sweep(do="optimise", control="u", B=[1, 2], subject_to=["x >= B"], last=True, **goal)
    assert_close(table["objective"], np.array([1, 4]) / np.log(11), 1e-4)
    with pytest.raises(macrodyn.RunError, match="meet the constraints"):
        model.optimise("u", subject_to=["x >= 2", "x <= 1"], constant=True, **goal)


def test_medians_make_a_heat_map():
    model = macrodyn.parse(BURST)
    grid = {"a": [-1, 1, 2], "b": "1..100:3:log", "seed": range(5), "stop": "x > 2", "until": 10, "last": True}
    each, table = model.sweep(**grid), model.sweep(quantiles=[0.3], **grid)
    times = each["alpha"].reshape(9, 5)[3:]
    assert_close(table["alpha"][3:], np.median(times, axis=1), 1e-14)
    assert_close(table["alpha_q30"][3:], np.quantile(times, 0.3, axis=1), 1e-14)
    assert_close(table["x_q30"], np.quantile(each["x"].reshape(9, 5), 0.3, axis=1), 1e-14)
    assert np.isnan(table["alpha"][:3]).all() and not table["stopped"][:3].any()

    ax = table.plot()
    cells = ax.collections[0].get_array().reshape(3, 3)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log") and cells.mask[:, 0].all()
    assert_close(cells[:, 1:].T.ravel().filled(), table["alpha"][3:], 1e-14)
    assert len(table.plot(x="b").lines) == 3
