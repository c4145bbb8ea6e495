"""The compiled equations, under SciPy."""

import pickle

import numpy as np
import pytest
from common import assert_close, case_name, cases, model_of
from scipy.integrate import solve_ivp

import macrodyn


@pytest.mark.parametrize("method", ["DOP853", "BDF", "Radau", "LSODA"])
@pytest.mark.parametrize("case", cases("curves.jsonl"), ids=case_name)
def test_reference_curves(case, method):
    ode = pickle.loads(pickle.dumps(model_of(case).ode(init=case["state"])))
    options = {"t_eval": case["alpha"], "rtol": 1e-10, "atol": 1e-13} | (
        {} if method == "DOP853" else {"jac": ode.jacobian}
    )
    solution = solve_ivp(ode.rhs, (ode.start_alpha, case["alpha"][-1]), ode.start, method, **options)
    np.testing.assert_allclose(ode.curve(solution.t, solution.y)["eps_g"], case["eps_g"], rtol=1e-5)


def test_the_jacobian_is_the_slope():
    ode = macrodyn.load("mm_ngd", K=3, M=2).ode()
    steps = 1e-6 * np.eye(ode.start.size)
    slopes = [(ode.rhs(0, ode.start + step) - ode.rhs(0, ode.start - step)) / 2e-6 for step in steps]
    assert_close(ode.jacobian(0, ode.start), np.transpose(slopes), 1e-8)


def test_states_of_any_kind():
    ode = macrodyn.parse("state x; state y; d x = y * alpha; d y = -x;").ode()
    states = [
        [1, 2],
        (1.0, 2.0),
        np.array([1, 2]),
        np.float32([1, 2]),
        np.array([2.0, 0, 1])[::-2],
        np.array([1, 2], ">f8"),
    ]
    results = [pickle.loads(pickle.dumps(ode.rhs))(3, state) for state in states]
    ode.rhs(0, [0, 0])
    assert np.array(results).tolist() == [[6, -1]] * len(states)
    for wrong in ([1.0], np.zeros((2, 1)), 1.0):
        with pytest.raises(macrodyn.InputError, match="2 numbers"):
            ode.rhs(0, wrong)


def test_an_integrator_can_step_back_from_nan():
    ode = macrodyn.parse("state x; init x = 1; d x = -x * sqrt(x) * 100;").ode()
    with pytest.warns(macrodyn.ModelWarning, match="the derivative of `x` is NaN"):
        solution = solve_ivp(ode.rhs, (0, 1), ode.start, first_step=1, rtol=1e-8, atol=1e-12)
    assert solution.y[0, -1] == pytest.approx(1 / 51**2)
    with pytest.warns(macrodyn.ModelWarning, match="estimate"):
        assert np.isfinite(ode.jacobian(0, [-1])).all()
