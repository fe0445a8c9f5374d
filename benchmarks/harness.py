"""What every benchmark uses: interleaved timing, and its own section of docs/performance.md."""

import importlib.metadata
import math
import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
_SAMPLE_SECONDS = 0.005


def race(
    contenders: Mapping[str, Callable[[], object]], *, rounds: int = 15, seconds: float = 10.0
) -> dict[str, float]:
    """Return each contender's best time for one call, in seconds.

    They take turns, so that a busy spell slows all alike. Quick calls are timed many at once. It
    ends after `rounds`, or after the round in which `seconds` have passed.
    """
    deadline = time.perf_counter() + seconds
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(rounds):
        for name, call in contenders.items():
            repeats, start = range(max(1, int(_SAMPLE_SECONDS / best[name]))), time.perf_counter()
            for _ in repeats:
                call()
            best[name] = min(best[name], max(time.perf_counter() - start, 1e-7) / len(repeats))
        if time.perf_counter() > deadline:
            break
    return best


def figure(x: float) -> str:
    """Return three significant digits, without an exponent."""
    return f"{x:,.{max(0, 2 - math.floor(math.log10(abs(x))))}f}" if x else "0"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds / 1e-9)} ns"


def ratio(x: float) -> str:
    return f"{figure(x)}×"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def verdict(x: float, target: float | None = None) -> list[str]:
    """Return the cells for a ratio and its target, with a loss or a miss in bold."""
    goal = "" if target is None else f"{target:g}×" + ("" if x >= target else ", **missed**")
    return [ratio(x) if x >= 1 else f"**{ratio(x)}, slower**", goal]


def machine(peers: Iterable[str] = ()) -> str:
    """Name the processor and the versions. `peers` are names of distributions."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    versions = [f"{name} {importlib.metadata.version(name)}" for name in peers]
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{', '.join([platform.system(), f'Python {platform.python_version()}', *versions])}"
    )


def publish(area: str, title: str, *blocks: str, peers: Iterable[str] = ()) -> None:
    """Print the paragraphs and tables in `blocks`, and make them the page's section for `area`."""
    start, end = f"<!-- begin {area} -->", f"<!-- end {area} -->"
    source = f"Written by `python -m benchmarks {area}` on {machine(peers)}."
    body = "\n\n".join([f"## {title}", *blocks, source])
    print(body)
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
    after = rest.partition(end)[2] or "\n"
    PAGE.write_text(f"{before.rstrip()}\n\n{start}\n{body}\n{end}{after}", encoding="utf-8")
