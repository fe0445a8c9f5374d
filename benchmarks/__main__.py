"""Run every benchmark, or those named: `python -m benchmarks [AREA ...]`."""

import os
import subprocess
import sys
import tempfile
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
        # The cache is empty, so that a time to compile is not a time to load.
        with tempfile.TemporaryDirectory() as cache:
            command, env = [sys.executable, "-m", f"benchmarks.{area}"], {"TAMING_CACHE_DIR": cache}
            if subprocess.run(command, cwd=FOLDER.parent, env=os.environ | env).returncode:
                failed.append(area)
    return f"Failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
