"""The entry points: read a log, and fit a robot to it."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from taming.adapters.formats.log.reader import read_csv_log
from taming.adapters.formats.run_folder import ABOUT, SAMPLES
from taming.adapters.formats.urdf.patch import patched_urdf
from taming.adapters.formats.urdf.reader import read_urdf
from taming.adapters.formats.urdf.writer import urdf_text
from taming.app.robots import is_dh_table, read_robot
from taming.app.workflow import WorkflowFacade
from taming.control.loop.record import RunRecord
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, TamingError
from taming.identification.fit import FitMethod, fit
from taming.identification.recording import Recording
from taming.identification.report import error_table, findings, parameter_table
from taming.identification.result import Fit, Parameter
from taming.model.edits import expressions
from taming.model.joint import Drive
from taming.model.link import Inertial
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.support.files import PathLike, new_folder, replacing
from taming.support.outcome import Outcome
from taming.support.tables import write_csv


class Identification(Fit):
    """The corrected `robot`, its `parameters` and `payload`, and the `held_out` check."""

    def plot(self, path: PathLike) -> None:
        """Draw measured against predicted torque on the held-out samples."""
        from taming.identification.plots import plot_held_out

        plot_held_out(self, Path(path).expanduser())

    def write_urdf(self, path: PathLike, xacro_args: Mapping[str, str] | None = None) -> None:
        """Write a copy of the robot's file in which only the fitted numbers differ.

        A xacro is expanded, with `xacro_args`. A robot that has no such file is written whole.
        """
        write_corrected(self.robot, Path(path).expanduser(), xacro_args or {})


def identify(
    robot: Robot | Dynamics,
    data: Recording | RunRecord | PathLike,
    *,
    payload: bool | str = False,
    drives: Iterable[str] = (),
    method: FitMethod = "consistent",
    cutoff: float | None = None,
) -> Identification:
    """Fit a robot's inertial parameters θ to a recorded motion, by τ = Y(q, q̇, q̈) θ.

    Args:
        data: A `Run`, a `Recording`, or a path for `read_log`.
        payload: Fit only a tool, at the end of the arm or on the link of this name.
        drives: Also fit any of "rotor_inertia", "viscous" and "coulomb", at each joint.
        method: "consistent" keeps to bodies that can exist, near the robot's own values.
            "least-squares" reports the base parameters with neither restraint.
        cutoff: The low-pass cutoff frequency for the positions [Hz]. By default it is estimated
            from their noise, and is at most 10 Hz.
    """
    if isinstance(robot, Robot) and not payload:
        robot = _without_symbolic_masses(robot)
    dynamics = robot if isinstance(robot, Dynamics) else WorkflowFacade(robot).compile()
    drives = [drives] if isinstance(drives, str) else list(drives)
    if isinstance(data, str | os.PathLike):
        data = read_log(data, dynamics.robot, drives=bool(drives))
    elif isinstance(data, RunRecord):
        data = recording_of(data, dynamics.robot, bool(drives))
    elif not isinstance(data, Recording):
        raise InputError(f"{data!r:.60} cannot be fitted. Give a Run, a Recording or a path.")
    found = fit(dynamics, data, payload=payload, drives=drives, method=method, cutoff=cutoff)
    return Identification(**vars(found))


def read_log(
    path: PathLike,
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
        rate: The sample rate [Hz], for a file without a column of times.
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


def recording_of(run: RunRecord, robot: Robot, drives: bool) -> Recording:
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
    return any(joint.drive.replace(gear_ratio=None) != Drive() for joint in robot.joints)


def write_corrected(robot: Robot, path: Path, xacro_args: Mapping[str, str]) -> None:
    """Patch the file that `robot` came from. Without one that still fits, write a whole URDF."""
    _refuse_overwriting(robot, path)
    data = urdf_text(robot).encode()
    if original := _original(Path(robot.source), xacro_args):
        text, before = original
        if after := _carried_over(robot, before):
            data = patched_urdf(text, before, after)
    with replacing(path) as draft:
        draft.write_bytes(data)


def _refuse_overwriting(robot: Robot, path: Path) -> None:
    if path.is_file() and Path(robot.source).is_file() and path.samefile(robot.source):
        raise InputError(f"{path} is the robot's own file, which is kept. Choose another name.")


def _original(source: Path, xacro_args: Mapping[str, str]) -> tuple[bytes, Robot] | None:
    try:
        if ".xacro" in (suffix.lower() for suffix in source.suffixes):
            from taming.adapters.formats.urdf.xacro import expand_xacro

            text = expand_xacro(source, xacro_args)
            return text.encode(), read_urdf(text, str(source)).robot
        if not is_dh_table(source):
            return source.read_bytes(), read_robot(source).robot
    except (OSError, TamingError):
        pass  # The robot was built in code or read from a simulator, or its file has gone.
    return None


def _carried_over(fitted: Robot, file: Robot) -> Robot | None:
    """Return the file's robot with the fitted values, unless it was edited other than by locks."""
    count = len(file.joints)
    own, added = fitted.joints[:count], fitted.joints[count:]
    names = [link.name for link in file.links] + [joint.child for joint in added]
    if [link.name for link in fitted.links] != names or fitted.gravity != file.gravity:
        return None
    if any(joint.moves or joint.origin != Pose() for joint in added):
        return None
    joints = []
    for old, new in zip(file.joints, own, strict=True):
        locked = old.moves and not new.moves and old.name == new.name
        if not locked and old.replace(drive=new.drive) != new:
            return None
        joints.append(old if locked else new)
    return file.replace(links=fitted.links, joints=(*joints, *added))


URDF = "identified.urdf"


def urdf_path(out: Path | None) -> Path:
    """Return `out` if it names a URDF, or else a file in that folder or in a new one."""
    if out and out.suffix.lower() == ".urdf":
        return out
    return (out or new_folder(None, "identify")) / URDF


def write_fit(fit: Identification, urdf: Path, xacro_args: Mapping[str, str]) -> Outcome:
    """Write the corrected robot to `urdf`, with the picture and the parameters beside it."""
    picture, table = (
        urdf.with_name(f"{urdf.stem}-{x}") for x in ("held-out.png", "parameters.csv")
    )
    fit.write_urdf(urdf, xacro_args)
    write_csv(table, dict(zip(Parameter._fields, zip(*fit.parameters, strict=True), strict=True)))
    fit.plot(picture)
    files = {"urdf": str(urdf), "picture": str(picture), "table": str(table)}
    lines = [*findings(fit), *fit.notes, *_meshes(fit, urdf), f"The corrected robot is {urdf}"]
    wrapped = [
        textwrap.fill(
            x, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for x in lines
    ]
    return Outcome(fit.summary() | files, [parameter_table(fit), error_table(fit)], wrapped)


def _meshes(fit: Identification, urdf: Path) -> Iterator[str]:
    shapes = (shape for link in fit.robot.links for shape in (*link.visuals, *link.collisions))
    moved = urdf.parent.resolve() != Path(fit.robot.source).parent.resolve()
    if moved and any(shape.uri and not Path(shape.uri).is_absolute() for shape in shapes):
        yield "Meshes are named as in the original file: move the corrected one beside it."
