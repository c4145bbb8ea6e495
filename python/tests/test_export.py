"""The exported C and Python, compiled and run."""

import ctypes
import keyword
import re
import subprocess
import sys

import numpy as np
import pytest
from common import ROOT, assert_close, case_name, cases, model_of

import macrodyn

languages = pytest.mark.parametrize("language", ["c", "python"])

DRIVER = """
#include "model.c"
void at_start(double *slopes, double *values) {
    rhs(start_alpha, start, &defaults, slopes);
    %s
}
"""


def exported(text, language, folder):
    """The right-hand side and the outputs that a file gives at its own start."""
    if language == "python":
        module = {}
        exec(text, module)
        start = module["START_ALPHA"], module["START"]
        values = [np.ravel(value) for value in module["outputs"](*start).values()]
        return module["rhs"](*start), np.concatenate([[], *values])
    slopes, values = (np.empty(int(re.search(rf"{kind}_LENGTH = (\d+)", text)[1])) for kind in ("STATE", "OUTPUT"))
    (folder / "model.c").write_text(text)
    (folder / "driver.c").write_text(DRIVER % ("outputs(start_alpha, start, &defaults, values);" * (values.size > 0)))
    strict = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "model.c"]
    # The usual dialect defines more macros, which a name could meet.
    for line in (strict, ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "driver.c", "-o", "model.so", "-lm"]):
        subprocess.run(line, check=True, cwd=folder)
    ctypes.CDLL(folder / "model.so").at_start(*(np.ctypeslib.as_ctypes(array) for array in (slopes, values)))
    return slopes, values


def assert_exports(model, language, folder, tolerance=1e-11, **start):
    slopes, values = exported(model.expand(language, **start), language, folder)
    expected = model.eval(**start)
    assert_close(slopes, [expected.rhs._column(name) for name in expected.components], tolerance)
    if expected.outputs:
        assert_close(values, [expected.outputs._column(name) for name in expected.outputs.columns], tolerance)


def reference(tensors, component):
    name, *marks = component.split("_")
    value = tensors[name]
    for mark in marks:
        value = value[int(mark) - 1 if mark.isdigit() else mark]
    return value


@languages
@pytest.mark.parametrize(
    "case", cases("rhs.jsonl") + cases("rhs_symmetric.jsonl") + cases("rhs_relu.jsonl"), ids=case_name
)
def test_reference_values(case, language, tmp_path):
    model, size = model_of(case), case["set"]["K"]
    slopes, values = exported(model.expand(language, init=case["state"]), language, tmp_path)
    components = model.ode(init=case["state"]).components
    tolerance = case.get("tolerance", 1e-10 if size <= 10 else 1e-7 if size <= 1000 else 1e-4)
    for tensor in case["rhs"]:
        own = [place for place, name in enumerate(components) if name.startswith(f"{tensor}_")]
        assert_close(slopes[own], [reference(case["rhs"], components[place]) for place in own], tolerance)
    assert_close(values[0], case["eps_g"], tolerance)


@languages
@pytest.mark.parametrize("name", sorted(set(macrodyn.models()) - {"committee", "momentum"}))
def test_built_in_models(name, language, tmp_path):
    model = macrodyn.load(name)
    assert_exports(model, language, tmp_path, init=model.run(3).final)


@languages
@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "corpus").glob("*.eq")), ids=lambda path: path.stem)
def test_random_expressions(path, language, tmp_path):
    assert_exports(macrodyn.load(path), language, tmp_path, seed=3)


@languages
@pytest.mark.parametrize("until", [0, 30, 150, 400])
@pytest.mark.filterwarnings("ignore:rounding leaves `eps_g`")
def test_relu_up_to_the_teacher(until, language, tmp_path):
    model = macrodyn.load("gd", g="relu", eta=0.5, sigma2=1e-12)
    start = model.run(until, rtol=1e-13, atol=1e-15, solver="tsit45").final
    slopes, _ = exported(model.expand(language, init=start), language, tmp_path)
    np.testing.assert_allclose(slopes, model.ode(init=start).rhs(0, model.ode(init=start).start), rtol=0, atol=1e-12)


@languages
@pytest.mark.parametrize(
    "text",
    [
        "state x; init x = 2; d x = 1 / 3;",
        "size K = 3; size M = 2; state x; d x = K / M + M^-2 + (K - 1)^x; output z = 1 / K;",
        "param a = 0; param b = 2 * a + alpha; state x; d x = if(alpha > 0 and not (a < 1 or x > 1), 1 / b, b - 1);",
        "size K = 1; index i, k: K; state S[i,k] symmetric; const c[i]; init c[i] = 2; d S[i,k] = c[i] * c[k];",
        """size K = 2; index i, j, k, l: K; vector J[i,j]; state S[i,j,k,l] = dot(J[i,j], J[k,l]);
           init S[i,j,k,l] = kron(i,k) * kron(j,l) + uniform(0, 0.1); d S[i,j,k,l] = S[i,j,k,l]^2;
           output z[i,j] = S[i,j,1,2];""",
        """size K = 3; index i, j: K; state v[i]; init v[i] = uniform(1, 2); let shared = sum(j, v[j] * u[j]);
           solve u[i]: v[i] * u[i] + shared + v[i]^2 * shared = pos(i); d v[i] = u[i] * shared;""",
        """size K = 3; index i, j: K; state v[i]; init v[i] = uniform(1, 2);
           solve w[i]: v[i] * w[i] + sum(j, w[j]) = u[i]; solve u[i]: u[i] * v[i] = pos(i); d v[i] = u[i] + w[i];""",
        "param a = x^2; state x; init x = 3; d x = diff(a * x, x) + diff(a, x);",
        "state s; const a; const b; init a = 1e9; init b = 1e9; d s = 1e8 * (1e-8 - (a - b));",
        """state x; state y; init x = 800; d x = ln(1 + exp(x)) + expm1(y - 1) + ln1p(x) + times(y, ln(y));
           d y = diff(y * (1 + sqrt(y^2)) + tanh(y + 1), y);""",
        """state c; init c = 0.5; d c = diff(diff(rectified(0, 0, 0, 0, 1, c, c - 1, 1 + 2 * c, 1, 1 - c, c + 2,
           2 - 2 * c, 1 - c, 5 + 4 * c), c), c);""",
        "state x; init x = 0.5; d x = " + " + ".join(f"sin({number} * x)" for number in range(1, 4000)) + ";",
    ],
    ids=range(12),
)
def test_corners(text, language, tmp_path):
    assert_exports(macrodyn.parse(text), language, tmp_path)


@languages
@pytest.mark.parametrize("settings", [{"K": 1, "symmetric": True}, {"K": 24}], ids=["one site", "off the stack"])
def test_sizes(settings, language, tmp_path):
    assert_exports(macrodyn.load("ngd", **settings), language, tmp_path, 1e-9)


@languages
@pytest.mark.filterwarnings("ignore:a keyword `log`")
def test_names_stay_valid_and_distinct(language, tmp_path):
    names = """double int restrict lambda lambda_ class None np y state_ result matrix row sum1 image tensor total pow
        log fabs gamma y0 j1 NAN M_PI own_M_PI linux _X __debug__ η eta ϵ ε u03F5 ж dv dv_ start rhs parameters
        given changes clamp unit i Array dict list float defaults START"""
    names = names.split()
    assert any(map(keyword.iskeyword, names))
    text = "size range = 2; index i, while, k: range; state v[i]; init v[i] = pos(i) / 3;"
    text += "".join(f"param {name} = {place + 2};" for place, name in enumerate(names))
    terms = " + ".join(f"sin({name} * v[i]^{place + 1})" for place, name in enumerate(names))
    text += f"solve return[i]: return[i] + sum(while, v[while] * return[while]) = {terms};"
    text += "d v[i] = return[i] + ln(abs(v[i])) * asin(v[i]); output σ[k] = v[k] * i;"
    assert_exports(macrodyn.parse(text), language, tmp_path)


@languages
def test_a_title_stays_a_comment(language, tmp_path):
    path = tmp_path / 'a\n#error """ \\\n.eq'
    path.write_text("use gd;")
    assert_exports(macrodyn.load(path, eta="0.2 // */ \n + 0.1"), language, tmp_path)


@languages
@pytest.mark.parametrize("alpha", [-1, 0, 0.5, 2, 2.5, 9])
def test_a_schedule_is_written_out(alpha, language, tmp_path):
    model = macrodyn.parse("param p = 1; state x; d x = p;", p={"alpha": [0, 2, 2, 3], "p": [1, -2, 5, 1e-9]})
    assert_exports(model, language, tmp_path, 1e-15, init={"alpha": alpha})


@languages
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_bound_hides_no_nan(language, tmp_path):
    model = macrodyn.parse("state x; state y; init x = 1; d x = min(sqrt(-x), 1); d y = max(1, ln(-x));")
    assert np.isnan(exported(model.expand(language), language, tmp_path)[0]).all()


@languages
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("if(bad < 1, 2, 3)", np.nan),
        ("if(1 >= bad, 2, 3)", np.nan),
        ("if(not bad < 1, 2, 3)", np.nan),
        ("if(bad < 1 or x > 0, 2, 3)", np.nan),
        ("if(bad < 1 and x < 0, 2, 3)", np.nan),
        ("if(x > 0 and bad < 1, 2, 3)", np.nan),
        ("sum(i, if(pos(i) * bad < 1, 1, 0))", np.nan),
        ("sign(bad)", np.nan),
        ("step(bad)", np.nan),
        ("min(x, bad, 2)", np.nan),
        ("x^bad", np.nan),
        ("bad^(x - 1)", np.nan),
        ("(3 - pi)^0.3", np.nan),
        ("if(x > 0 or bad < 1, 2, 3)", 2),
        ("if(x < 0 and bad < 1, 2, 3)", 3),
        ("if(not x <= 1, bad, 3)", 3),
        ("if(x < 1, bad, x^x)", 1),
    ],
)
def test_nan_goes_where_it_does_in_macrodyn(formula, expected, language, tmp_path):
    model = macrodyn.parse(f"size K = 2; index i: K; state x; init x = 1; let bad = sqrt(-x); d x = {formula};")
    np.testing.assert_equal(exported(model.expand(language), language, tmp_path)[0], [expected])
    if np.isnan(expected):
        with pytest.raises(macrodyn.Error, match="NaN"):
            model.eval()
    else:
        assert_exports(model, language, tmp_path)


@languages
@pytest.mark.filterwarnings("ignore:a keyword")
def test_every_word_of_a_file_and_its_headers_may_be_a_name(language, tmp_path):
    functions = re.search(r"`(sqrt exp [\w ]+)`", (ROOT / "docs" / "language.md").read_text())[1].split()
    calls = " + ".join(f"{name}(v[i]{', 0.4' * (name in ('min', 'max'))})" for name in functions)
    text = f"""size K = 2; index i, j: K; state v[i]; init v[i] = pos(i) / 3;
        solve u[i]: u[i] + sum(j, v[j] * u[j]) = {calls} + rectified(1, 0, 1, v[i], 2);
        d v[i] = u[i] + if(v[i] < 0.5 or not alpha <= 1, v[i]^v[1], pi * v[i]^0.3) + kron(i, 1) + all_names;"""
    code = macrodyn.parse(text + "let all_names = 0;").expand(language)
    if language == "c":
        for flags in (["-std=c99"], ["-std=gnu2x", "-D_GNU_SOURCE"]):
            seen = subprocess.check_output(["cc", *flags, "-E", "-dD", "-P", "-"], input=str(code), text=True)
            code += "".join(f"\n// {word}" for word in set(re.findall(r"\b[A-Za-z]\w*", seen)))
    taken = {"K", "v", "u", "alpha", "N", "xi", "pi", "identity", "and", "or", "not"}
    names = sorted(set(re.findall(r"\b[A-Za-z]\w*", code)) - taken)
    text += "".join(f"param {name} = {place + 2};" for place, name in enumerate(names))
    text += f"let all_names = {' + '.join(f'v[2] / {name}' for name in names)};"
    assert_exports(macrodyn.parse(text), language, tmp_path)


def test_a_name_that_a_component_has_is_refused():
    model = macrodyn.parse("use gd; param Q_diag = 1; output z = Q_diag;", symmetric=True)
    with pytest.raises(macrodyn.ModelError, match="`Q_diag` is also"):
        model.expand("c")


def test_the_python_file_integrates_without_macrodyn(tmp_path):
    model = macrodyn.load("gd", K=3, M=2)
    model.expand("python", seed=5).save(tmp_path / "paper.py")
    script = """if True:
        import functools, sys, scipy.integrate, paper
        slope = functools.partial(paper.rhs, eta=0.7)
        end = scipy.integrate.solve_ivp(slope, (0, 9), paper.START, rtol=1e-9, atol=1e-12).y[:, -1]
        assert "macrodyn" not in sys.modules and (paper.pack(paper.unpack(end)) == end).all()
        print(paper.outputs(9, end)["eps_g"])
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert_close(float(printed), model.run(9, eta=0.7, seed=5)["eps_g"][-1], 1e-7)
