"""The time and the peak memory of whole processes. This one stays small, as children inherit it."""

import os
import statistics
import subprocess
import sys
import time

from .timing import header, pretty, row
from .workloads import WORKLOADS

TRAIN = """
import {library} as lib
from tests.benchmarks.workloads import WORKLOADS
step = WORKLOADS[{title!r}](lib)
for _ in range({steps}):
    step()
"""


def run(source):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", source])
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, source
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def medians(*sources, rounds):
    samples = [[run(source) for source in sources] for _ in range(rounds + 1)][1:]
    return [[statistics.median(each) for each in zip(*column)] for column in zip(*samples)]


def on_both(title, steps):
    return [
        TRAIN.format(library=name, title=title, steps=steps) for name in ("torch", "tinygrad_edu")
    ]


if __name__ == "__main__":
    sources = [*on_both("XOR 2-3-1, `nn.Linear`", 1000), "import numpy", "import tinygrad_edu"]
    titles = ["1,000 XOR steps, PyTorch", "1,000 XOR steps, tinygrad_edu", *sources[2:]]
    header("Process", "Time", "Peak memory")
    for title, (duration, peak) in zip(titles, medians(*sources, rounds=7)):
        row(title, pretty(duration), f"{peak:.0f} MB")
    print()
    header("Peak memory over 3 steps", "PyTorch", "tinygrad_edu")
    for title in WORKLOADS:
        row(title, *(f"{run(source)[1]:.0f} MB" for source in on_both(title, 3)))
