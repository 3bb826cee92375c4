"""Timing, and the Markdown in which it is shown."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from timeit import repeat


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    return median(repeat(work, repeat=repeats, number=1))


def show(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.095 else f"{seconds * 1000:.0f} ms"


def held(condition: bool) -> str:
    return "yes" if condition else "**no**"


def print_table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows)]
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)
