"""Run every benchmark, or those named: `python -m benchmarks [AREA ...]`."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def areas() -> list[str]:
    """Return the modules that can be run. The others are their helpers."""
    modules = sorted(FOLDER.glob("[!_]*.py"))
    return [x.stem for x in modules if '__name__ == "__main__"' in x.read_text(encoding="utf-8")]


def main(chosen: list[str]) -> str | None:
    if unknown := set(chosen) - set(areas()):
        return f"No benchmark is called {', '.join(unknown)}. Choose from: {', '.join(areas())}."
    failed = []
    for area in chosen or areas():
        print(f"\n== {area}", flush=True)
        # A process each, so that none inherits another's threads, heap or warm caches.
        if subprocess.run(
            [sys.executable, "-m", f"benchmarks.{area}"], cwd=FOLDER.parent
        ).returncode:
            failed.append(area)
    return f"Failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
