"""Interleaved timing, and Markdown tables written into the docs."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

DOCS = Path(__file__).parent.parent / "docs"
# Rounds go on for about this long, within these counts. A side this slow is run only once.
SECONDS, ROUNDS, SLOW = 2.0, (3, 101), 15.0


def race(sides: Mapping[str, Callable[[], Any]]) -> tuple[dict[str, float], dict[str, Any]]:
    """The median seconds of each side over interleaved rounds, and its answer."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    answers, begun = {}, time.perf_counter()
    for done in range(ROUNDS[1]):
        if done >= ROUNDS[0] and time.perf_counter() - begun > SECONDS:
            break
        for name, side in sides.items():
            if not times[name] or times[name][0] < SLOW:
                start = time.perf_counter()
                answers[name] = side()
                times[name].append(time.perf_counter() - start)
    return {name: median(seconds) for name, seconds in times.items()}, answers


def rounded(value: float) -> str:
    """Three digits, with no exponent."""
    return f"{float(f'{value:.3g}'):g}"


def duration(seconds: float) -> str:
    """Three digits and a unit."""
    unit, name = next(pair for pair in ((1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= pair[0])
    return f"{rounded(seconds / (unit or 1e-6))} {name}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Rows are printed as they come, since some take minutes."""
    lines = []
    for cells in (header, ["---"] * len(header)):
        lines.append("| " + " | ".join(cells) + " |")
    print(*lines, sep="\n")
    for row in rows:
        lines.append("| " + " | ".join(map(str, row)) + " |")
        print(lines[-1], flush=True)
    return "\n".join(lines)


def publish(page: str, section: str, text: str) -> None:
    """Replace what stands between a section's two markers in a page of the docs."""
    path = DOCS / page
    pattern = rf"(<!-- {section} -->\n).*?(<!-- end -->)"
    content = path.read_text(encoding="utf-8")
    content, count = re.subn(pattern, lambda m: f"{m[1]}\n{text}\n\n{m[2]}", content, flags=re.S)
    if count != 1:
        raise ValueError(f"{path} must mark the section {section} once")
    path.write_text(content, encoding="utf-8")
