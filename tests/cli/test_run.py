"""What `taming run` and `taming list` print."""

from taming.app.robots import bundled_scenes
from tests.cli.test_robot_commands import taming_says


def test_every_scene_is_listed_once_under_its_subject():
    *groups, robots = taming_says("list").split("\n\n")
    rows = [(x.splitlines()[0], row.split()[0]) for x in groups for row in x.splitlines()[3:]]
    assert sorted(name for _, name in rows) == sorted(bundled_scenes()) and "ur5" in robots
    assert ("Contact", "quadruped-stand") in rows and ("Walking and running", "slip-run") in rows


def test_a_brief_run_prints_its_verdict_and_its_report_and_no_table(tmp_path):
    command = "run", "ur5-gravity-hold", "--set", "duration=0.1", "--out", tmp_path
    brief, whole = taming_says(*command, "--brief"), taming_says(*command)
    assert brief.startswith("PASS") and f"Open {tmp_path / 'report.html'}" in brief
    assert whole.endswith(brief) and "commanded torque" in whole.removesuffix(brief)
