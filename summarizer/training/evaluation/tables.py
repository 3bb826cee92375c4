"""Results as Markdown, which reads well in a terminal and pastes into the docs."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells) + "\n"


def _cell(value: object) -> str:
    return (f"{value:.2f}" if isinstance(value, float) else str(value)).replace("nan", "–")
