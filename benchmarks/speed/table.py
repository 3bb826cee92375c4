"""Timing, and the Markdown in which it is shown."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def show(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.095 else f"{seconds * 1000:.0f} ms"


def held(condition: bool) -> str:
    return "yes" if condition else "**no**"


def print_table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows)]
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)
