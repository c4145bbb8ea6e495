"""What a right-hand side costs from Python, beside what `macrodyn eval --time` measures inside Rust."""

import json
import os
import subprocess
import sys
import timeit

import macrodyn

CASES = [("gd", 1), ("gd", 2), ("gd", 4), ("ngd", 2), ("mm_ngd", 2), ("gd", 8), ("gd", 16)]
ROUNDS = 15


def from_rust(model: str, size: int) -> float:
    command = [sys.executable, "-m", "macrodyn", "eval", model, f"K={size}", "--time", "--threads", "1"]
    return float(json.loads(subprocess.check_output(command))["ns_per_call"]) / 1000


def from_python(model: str, size: int) -> float:
    ode = macrodyn.load(model, K=size).ode()
    timer = timeit.Timer("rhs(0.0, y)", globals={"rhs": ode.rhs, "y": ode.start})
    calls = int(0.02 / (timer.timeit(100) / 100)) + 1
    return min(timer.repeat(9, calls)) / calls * 1e6


def main() -> None:
    if sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Model | K | From Rust, µs | From Python, µs | More, µs | Ratio |\n|---|---|---|---|---|---|")
    for model, size in CASES:
        rounds = [(from_rust(model, size), from_python(model, size)) for _ in range(ROUNDS)]
        rust, python = map(min, zip(*rounds, strict=True))
        print(f"| `{model}` | {size} | {rust:.2f} | {python:.2f} | {python - rust:.2f} | {python / rust:.2f} |")


if __name__ == "__main__":
    main()
