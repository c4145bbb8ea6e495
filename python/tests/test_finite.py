import numpy as np
import pytest

import macrodyn

RANDOM = "use gd; param eta = 1; init J[i] = random(0.25);"


@pytest.mark.parametrize("by", ["overlaps", "diffusion"])
def test_the_band_is_the_spread_of_a_simulation(by):
    model = macrodyn.load("gd", K=2, M=1, eta=1, N=1000)
    curve, means = model.run(at=[1, 2]), model.simulate(at=[1, 2], runs=800, by=by)
    assert curve["Q_sd"].shape == means["Q_sd"].shape == (2, 2, 2) and means.record["by"] == by
    np.testing.assert_allclose(means["R_sd"], curve["R_sd"], rtol=0.12)
    np.testing.assert_allclose(means["R_se"], means["R_sd"] / np.sqrt(800))
    assert len(curve.plot("eps_g").collections) == 1


def test_stopping_times_and_their_sweep():
    model, options = macrodyn.parse(RANDOM), {"stop": "eps_g < 1e-3", "runs": 10, "last": True}
    ends = model.simulate(N=100, **options)
    assert ends["R"].shape == (10, 2, 2) and list(ends["run"]) == list(range(1, 11))
    assert ends.record["stopping_times"]["quantiles"]["0.5"] == pytest.approx(np.median(ends.alpha))
    table = model.sweep(do="simulate", N=[50, 100], **options)
    assert table.alpha[1] == pytest.approx(ends.alpha.mean()) and table["Q_se"].shape == (2, 2, 2)
    np.testing.assert_allclose(table["R"][1], ends["R"].mean(axis=0))


def test_the_noise_is_derived():
    noise = macrodyn.parse(macrodyn.load("gd", g="linear").derive(noise=True))
    assert noise.eval(init={"Q": [[0]], "R": [[0]]}, eta=0.5).outputs["D_R_R"].item() == pytest.approx(0.5)
