"""Real SGD on the digits, with labels from a teacher, under the curve that their spectrum predicts.

Run as `python examples/digits_spectrum.py [PICTURE]`.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf

import macrodyn

Array = NDArray[np.float64]

ETA = 0.5
TIMES = [0, 1, 2, 5, 10, 20, 50, 100, 200]
START = {"Q": [[0.25]], "R": [[0.0]], "T": [[1.0]]}


def digits() -> Array:
    """The pixels, centred, and scaled to a mean variance of 1."""
    pixels = np.loadtxt(Path(__file__).parent / "data" / "digits.csv", delimiter=",", skiprows=1)[:, :-1]
    centred: Array = pixels - pixels.mean(axis=0)
    return centred / float(centred.std())


def sgd(inputs: Array, runs: int, *, gaussian: bool = False) -> Array:
    """The error of one erf unit at each time, in runs with random teachers. `gaussian` keeps only the covariance."""
    generator, dimension = np.random.default_rng(0), inputs.shape[1]
    if gaussian:
        inputs = generator.multivariate_normal(np.zeros(dimension), np.cov(inputs.T, bias=True), 10_000)
    teachers, students = (generator.normal(size=(runs, dimension)) for _ in range(2))
    teachers /= np.linalg.norm(teachers, axis=1, keepdims=True)
    students *= 0.5 / np.linalg.norm(students, axis=1, keepdims=True)
    labels, errors = erf(inputs @ teachers.T / np.sqrt(2)), []
    for step in range(TIMES[-1] * dimension + 1):
        if step / dimension in TIMES:
            errors.append(np.mean((labels - erf(inputs @ students.T / np.sqrt(2))) ** 2, axis=0) / 2)
        rows = generator.integers(len(inputs), size=runs)
        fields = np.sum(students * inputs[rows], axis=1)
        slopes = np.sqrt(2 / np.pi) * np.exp(-(fields**2) / 2)
        deltas = slopes * (labels[rows, np.arange(runs)] - erf(fields / np.sqrt(2)))
        students += ETA / dimension * deltas[:, None] * inputs[rows]
    return np.array(errors)


def prediction(inputs: Array) -> macrodyn.Model:
    return macrodyn.load("power_law", K=1, eta=ETA, Sigma=macrodyn.spectrum(inputs))


def main() -> None:
    inputs = digits()
    real, gaussian = sgd(inputs, 400), sgd(inputs, 400, gaussian=True)
    models = {"spectrum": prediction(inputs), "isotropic": macrodyn.load("gd", K=1, eta=ETA)}
    print("alpha, SGD on the digits, its standard error, SGD on Gaussians, the spectrum's curve, the isotropic one")
    curves = [model.run(at=TIMES, init=START)["eps_g"] for model in models.values()]
    errors = real.std(axis=1, ddof=1) / np.sqrt(real.shape[1])
    for row in zip(TIMES, real.mean(axis=1), errors, gaussian.mean(axis=1), *curves, strict=True):
        print(", ".join(f"{value:.4g}" for value in row))
    if sys.argv[1:]:
        from matplotlib import pyplot

        figure, axes = pyplot.subplots(figsize=(5, 3.4), layout="constrained")
        for name, model in models.items():
            curve = model.run(TIMES[-1], log=True, init=START)
            axes.loglog(curve.alpha[1:], curve["eps_g"][1:], label=f"equations, {name}")
        axes.errorbar(TIMES[1:], real.mean(axis=1)[1:], errors[1:], fmt="ko", markersize=4, label="SGD on the digits")
        axes.set(xlabel="α", ylabel=r"$\epsilon_g$", ylim=(5e-5, 0.5))
        axes.legend()
        figure.savefig(sys.argv[1], dpi=130)


if __name__ == "__main__":
    main()
