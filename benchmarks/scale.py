"""How a depth-8 fit's time and memory grow with the rows: `python benchmarks/scale.py`.

Memory is the rise of the process's peak resident size during the fit. Needs Linux.
"""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tables

import flatcart

TABLES = {
    "signal": tables.continuous,
    "two classes": lambda n_rows: tables.continuous(n_rows, 2),
    "noise": tables.noise,
}


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(target, n_rows):
    X, y = TABLES[target](n_rows)
    Tree = (
        flatcart.DecisionTreeClassifier if y.dtype.kind == "i" else flatcart.DecisionTreeRegressor
    )
    Tree(max_depth=8).fit(X[:30_000], y[:30_000])  # loads the kernels
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, seconds = resident("VmRSS"), []
    for _ in range(3):
        start = time.perf_counter()
        Tree(max_depth=8).fit(X, y)
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[1], (resident("VmHWM") - before) / X.nbytes


if __name__ == "__main__":
    print("| target | rows x 20, float32 | seconds | ns a row | added memory / size of X |")
    print("|---" * 5 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for target in TABLES:
            for n_rows in 100_000, 1_000_000, 10_000_000:
                seconds, memory = fresh.submit(measure, target, n_rows).result()
                per_row = seconds / n_rows * 1e9
                print(f"| {target} | {n_rows:,} | {seconds:.3f} | {per_row:.0f} | {memory:.2f} |")
