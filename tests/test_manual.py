"""Runs every code block of the manual, and every example."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytestmark = [pytest.mark.manual, pytest.mark.usefixtures("coppeliasim_address")]

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^( *)```(\w*)(?: title="(.+?)")?\n(.*?)^\1```', re.MULTILINE | re.DOTALL)
WRITTEN = (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
PAGES = [page for page in WRITTEN if "```" in page.read_text()]
SHOWN_ONLY = ("text", "toml", "json", "sql", "c", "xml")


def run_python(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_blocks_run_in_order(page, tmp_path):
    """A block with a title is a file of that name. `make` is what runs this, so it is left out."""
    steps = ["import subprocess as _shell"]
    for _, language, title, indented in BLOCK.findall(page.read_text()):
        body = textwrap.dedent(indented)
        if title:
            (tmp_path / title).write_text(body)
        elif language == "python":
            steps.append(body)
        elif language == "sh":
            commands = re.sub(r"^make .*", "", body, flags=re.MULTILINE)
            steps.append(f"_shell.run(['bash', '-euc', {commands!r}], check=True)")
        else:
            assert language in SHOWN_ONLY, f"mark this block as python, sh or text:\n{body}"
    (tmp_path / "page.py").write_text("\n".join(steps))
    run_python("page.py", tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, tmp_path):
    run_python(script, tmp_path)
