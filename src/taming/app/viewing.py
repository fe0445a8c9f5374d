"""`taming view`: serves a robot, or the runs that a folder holds."""

from pathlib import Path
from typing import TYPE_CHECKING

from taming.algebra.expressions import natural_order
from taming.app.robots import bundled_robots
from taming.app.runs import load_run
from taming.app.workflow import WorkflowFacade
from taming.errors import InputError
from taming.model.robot import Robot
from taming.support.output_folder import ABOUT, SAMPLES

if TYPE_CHECKING:
    from taming.adapters.viewer.scene import Viewer


def run_folders(source: str) -> list[Path]:
    """Return the folders of the runs that `source` names. If it names a robot, there are none.

    That is a run's folder or one of its files, or the folder of a scene with several runs.
    """
    path = Path(source).expanduser()
    if path.name in (ABOUT, SAMPLES, "report.html") and path.is_file():
        path = path.parent
    if source in bundled_robots() or not path.is_dir():
        return []
    found = list(path.glob(ABOUT)) or list(path.glob(f"*/{ABOUT}"))
    if not found:
        raise InputError(
            f"{path} is a folder that holds no run: it has no {ABOUT}. "
            "Give the folder that a control scene wrote, or a robot's file."
        )
    return sorted((x.parent for x in found), key=lambda folder: natural_order(folder.name))


def view_robot(robot: Robot, port: int) -> "Viewer":
    """Serve the robot on a local `port`, with a slider for each joint. Close it after use."""
    from taming.adapters.viewer.joints import JointViewer

    robot.require_numbers("view")
    return JointViewer(WorkflowFacade(robot).compile(), port)


def view_runs(folders: list[Path], port: int) -> "Viewer":
    """Serve these runs of one robot on a local `port`, with a timeline. Close it after use."""
    from taming.adapters.viewer.timeline import RunViewer

    runs = [load_run(folder) for folder in folders]
    for folder, run in zip(folders, runs, strict=True):
        if run.robot != runs[0].robot:
            raise InputError(
                f"{folders[0]} and {folder} are runs of different robots. Give one of them."
            )
    return RunViewer(runs, port)
