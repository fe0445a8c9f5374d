"""Reads a robot's log, or a run, as a `Recording`."""

from collections.abc import Mapping
from pathlib import Path

from taming.adapters.formats.log.bag import is_bag
from taming.adapters.formats.log.columns import ColumnSpec
from taming.adapters.formats.log.layout import Layout
from taming.adapters.formats.log.reader import read_recording
from taming.control.loop.record import RunRecord
from taming.errors import InputError
from taming.identification.recording import Recording
from taming.model.joint import Drive
from taming.model.joint_values import PerJoint
from taming.model.robot import Robot
from taming.support.files import PathLike
from taming.support.output_folder import ABOUT, SAMPLES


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
    columns: Mapping[str, ColumnSpec] | None = None,
    files: Mapping[str, PathLike] | None = None,
    topic: str | None = None,
    gains: PerJoint | None = None,
    gear_ratios: PerJoint | None = None,
    couplings: Mapping[str, Mapping[str, float]] | None = None,
    signs: PerJoint | None = None,
    zeros: PerJoint | None = None,
    lock_unlogged: bool = False,
) -> Recording:
    """Read a table of text, a ROS 1 or ROS 2 bag, an MCAP file, or a run's folder.

    With N the matrix of `gear_ratios`, `couplings` and `signs`, the logged positions are
    N (q − `zeros`), and τ is Nᵀ times the product of `gains` and the logged torques.

    Args:
        angles: "rad" or "deg", for the columns whose names state no unit.
        time_unit: "s", "ms", "us" or "ns", likewise.
        rate: The sample rate [Hz], for a file without a column of times.
        static: Each row is a pose at rest.
        rename: Text to replace in the header, such as {"Moment": "torque"}.
        drives: Friction or rotors are to be fitted, so take a run's commands: its sensors are on
            the links' side of the drives.
        columns: The columns of "t", "q", "tau", "qd" or "qdd", in place of a guess from their
            names. Each is a list of names or of numbers from 1, a range such as "2-7", a pattern
            with {joint}, {0} or {1}, or a column for each joint's name.
        files: The file of each quantity that has its own, in the folder `path` or beside the file.
        topic: A bag's topic. By default it is the only one of the type JointState.
        gains: The torque [N m] for each logged unit, such as an ampere.
        gear_ratios: The logged angle over the joint's, for a log from the motors' side.
        couplings: For a joint's motor, its ratio to other joints: {"wrist_3": {"wrist_2": 32}}.
        signs: -1 where the log counts position and torque against the joint's axis.
        zeros: Each joint's position [rad or m] where the log reads zero.
        lock_unlogged: Have the fit lock each joint that lacks a position or a torque.
    """
    path = Path(path).expanduser()
    if path.is_dir() and not (files or is_bag(path)):
        path = _samples_in(path)
    layout = Layout(
        angles="rad" if path.name == SAMPLES and path.with_name(ABOUT).exists() else angles,
        time_unit=time_unit,
        rate=rate,
        static=static,
        rename=rename or {},
        drives=drives or _has_drives(robot),
        columns=columns or {},
        files=files or {},
        topic=topic,
        gains=gains,
        gear_ratios=gear_ratios,
        couplings=couplings or {},
        signs=signs,
        zeros=zeros,
        lock_unlogged=lock_unlogged,
    )
    return read_recording(path, robot, layout)


def recording_of(run: RunRecord, robot: Robot, drives: bool) -> Recording:
    """Take a run's measured torques, or its commands if it has none or if drives are to count."""
    if run.robot.joint_names != robot.joint_names:
        raise InputError(f"The run is of {run.robot!r}, whose joints are not those of {robot!r}.")
    sensed = run.measured is not None and not drives and not _has_drives(robot)
    tau = run.by_axis.measured if sensed else run.by_axis.tau
    assert tau is not None
    pushed = ("The run has pushes, which the fit takes for weight.",) if run.pushes else ()
    return Recording(run.t, run.q, tau, source="the run", notes=pushed)


def _samples_in(folder: Path) -> Path:
    if not (folder / SAMPLES).exists():
        inside = ", ".join(str(found.parent) for found in sorted(folder.glob(f"*/{SAMPLES}")))
        raise InputError(
            f"{folder} holds no run and no bag. Give {inside or 'a file'} instead, or name the "
            "file of each quantity in it (--file q=NAME --file tau=NAME)."
        )
    return folder / SAMPLES


def _has_drives(robot: Robot) -> bool:
    return any(joint.drive.replace(gear_ratio=None) != Drive() for joint in robot.joints)
