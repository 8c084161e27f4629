"""Timing several functions in turns, so that a busy moment hits them all alike."""

import statistics
import time


def seconds(*functions, rounds=15, turn=0.03):
    """For each function, the median over the rounds of its time for one call."""
    counts = []
    for function in functions:
        function()
        counts.append(max(1, int(turn / measure(function, 1))))
    samples = [[measure(*pair) for pair in zip(functions, counts)] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def measure(function, count):
    start = time.perf_counter()
    for _ in range(count):
        function()
    return (time.perf_counter() - start) / count


def pretty(duration):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if duration >= size or unit == "µs":
            return f"{float(f'{duration / size:.2g}'):g} {unit}"


def ratio(slow, fast):
    return f"{float(f'{slow / fast:.2g}'):g}×"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")
