"""The entry points: read a log, and fit a robot to it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from taming.adapters.formats.log.reader import read_csv_log
from taming.adapters.formats.run_files import ABOUT, SAMPLES
from taming.app.control.run import Place
from taming.app.identification.corrected import write_corrected
from taming.app.workflow import WorkflowFacade
from taming.control.identification.fit import Method, fit
from taming.control.identification.recording import Recording
from taming.control.identification.result import Fit
from taming.control.record import Record
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError
from taming.model.joint import Drive
from taming.model.link import Inertial
from taming.model.robot import Robot
from taming.model.values import expressions


class Identification(Fit):
    """The corrected `robot`, its `parameters` and `payload`, and the `held_out` check."""

    def plot(self, path: Place) -> None:
        """Draw measured against predicted torque on the held-out samples."""
        from taming.adapters.plots.identification import plot_held_out

        plot_held_out(self, Path(path).expanduser())

    def write_urdf(self, path: Place, xacro_args: Mapping[str, str] | None = None) -> None:
        """Write a copy of the robot's file in which only the fitted numbers differ.

        A xacro is expanded, with `xacro_args`. A robot that has no such file is written whole.
        """
        write_corrected(self.robot, Path(path).expanduser(), xacro_args or {})


def identify(
    robot: Robot | Dynamics,
    data: Recording | Record | Place,
    *,
    payload: bool | str = False,
    drives: Iterable[str] = (),
    method: Method = "consistent",
    cutoff: float | None = None,
) -> Identification:
    """Fit a robot's masses to the torques that moved it.

    Args:
        data: A `Run`, a `Recording`, or a path for `read_log`.
        payload: Fit only a tool, at the end of the arm or on the link of this name.
        drives: Also fit any of "rotor_inertia", "viscous" and "coulomb", at each joint.
        method: "consistent" keeps to bodies that can exist, near the robot's own values.
            "least-squares" reports the base parameters with neither restraint.
        cutoff: Of the positions' filter [Hz]. By default chosen from their noise, up to 10.
    """
    if isinstance(robot, Robot) and not payload:
        robot = _without_symbolic_masses(robot)
    dynamics = robot if isinstance(robot, Dynamics) else WorkflowFacade(robot).compile()
    drives = [drives] if isinstance(drives, str) else list(drives)
    if isinstance(data, str | os.PathLike):
        data = read_log(data, dynamics.robot, drives=bool(drives))
    elif isinstance(data, Record):
        data = recording_of(data, dynamics.robot, bool(drives))
    elif not isinstance(data, Recording):
        raise InputError(f"{data!r:.60} cannot be fitted. Give a Run, a Recording or a path.")
    found = fit(dynamics, data, payload=payload, drives=drives, method=method, cutoff=cutoff)
    return Identification(**vars(found))


def read_log(
    path: Place,
    robot: Robot,
    *,
    angles: str | None = None,
    time_unit: str | None = None,
    rate: float | None = None,
    static: bool = False,
    rename: Mapping[str, str] | None = None,
    drives: bool = False,
) -> Recording:
    """Read a run's folder, or a CSV file whose header names `robot`'s joints or numbers them.

    Args:
        angles: "rad" or "deg", for the columns whose names state no unit.
        time_unit: "s", "ms", "us" or "ns", likewise.
        rate: Rows a second, in place of a column of times.
        static: Each row is a pose at rest.
        rename: Text to replace in the header, such as {"Moment": "torque"}.
        drives: Friction or rotors are to be fitted, so take a run's commands: its sensors are on
            the links' side of the drives.
    """
    path = Path(path).expanduser()
    path = path / SAMPLES if path.is_dir() else path
    if path.name == SAMPLES and not path.exists():
        inside = ", ".join(str(found.parent) for found in sorted(path.parent.glob(f"*/{SAMPLES}")))
        raise InputError(f"{path.parent} holds no run. Give {inside or 'a CSV file'} instead.")
    angles = "rad" if path.name == SAMPLES and path.with_name(ABOUT).exists() else angles
    return read_csv_log(
        path, robot, angles, time_unit, rate, static, rename or {}, drives or _has_drives(robot)
    )


def recording_of(run: Record, robot: Robot, drives: bool) -> Recording:
    if run.robot.joint_names != robot.joint_names:
        raise InputError(f"The run is of {run.robot!r}, whose joints are not those of {robot!r}.")
    sensed = run.measured is not None and not drives and not _has_drives(robot)
    tau = run.measured if sensed else run.tau
    assert tau is not None
    pushed = ("The run has pushes, which the fit takes for weight.",) if run.pushes else ()
    return Recording(run.t, run.q, tau, source="the run", notes=pushed)


def _without_symbolic_masses(robot: Robot) -> Robot:
    """A DH table leaves unknown masses as symbols. Fit those links as ones that state no mass."""
    unknown = [link for link in robot.links if any(expressions((link.inertial,)))]
    links = [x.replace(inertial=Inertial()) if x in unknown else x for x in robot.links]
    return robot.replace(links=links) if unknown else robot


def _has_drives(robot: Robot) -> bool:
    return any(joint.drive != Drive() for joint in robot.joints)
