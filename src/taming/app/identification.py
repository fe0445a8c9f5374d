"""Fits a robot to logs or runs, and writes the corrected one."""

import dataclasses
import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from taming.adapters.formats.urdf.patch import patched_urdf
from taming.adapters.formats.urdf.reader import read_urdf
from taming.adapters.formats.urdf.writer import urdf_text
from taming.app.logs import read_log, recording_of
from taming.app.robots import is_dh_table, is_mjcf, is_xacro, read_robot
from taming.app.workflow import WorkflowFacade
from taming.control.loop.record import RunRecord
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, TamingError
from taming.identification.fit import FitMethod, fit
from taming.identification.recording import Recording
from taming.identification.report import error_table, findings, parameter_table, reading_tables
from taming.identification.result import Fit, Parameter
from taming.model.edits import expressions
from taming.model.link import Inertial
from taming.model.pose import Pose
from taming.model.robot import Robot
from taming.support.files import PathLike, new_folder, read_text, replacing
from taming.support.outcome import Outcome
from taming.support.output_folder import FIT_URDF, output_folder
from taming.support.tables import write_csv

Trial: TypeAlias = Recording | RunRecord | PathLike

_SAME_LOCK = 0.02  # [rad or m] between the positions of a locked joint in two trials.


class Identification(Fit):
    """The corrected `robot`, its `parameters` and `payload`, and the `held_out` check."""

    def plot(self, path: PathLike) -> None:
        """Draw measured against predicted torque on the held-out samples."""
        from taming.identification.plots import plot_held_out

        plot_held_out(self, Path(path).expanduser())

    def write_urdf(self, path: PathLike, xacro_args: Mapping[str, str] | None = None) -> None:
        """Write a copy of the robot's file in which only the fitted numbers differ.

        A xacro is expanded, with `xacro_args`. A robot that came from no URDF is written whole.
        A fit that is not `usable` is refused.
        """
        if not self.usable:
            raise InputError(f"{path} is not written. {self.notes[-1]}")
        write_corrected(self.robot, Path(path).expanduser(), xacro_args or {})


def identify(
    robot: Robot | Dynamics,
    data: Trial | Sequence[Trial],
    *,
    payload: bool | str = False,
    drives: Iterable[str] = (),
    offsets: bool = False,
    method: FitMethod = "consistent",
    cutoff: float | None = None,
) -> Identification:
    """Fit a robot's inertial parameters θ to a recorded motion, by τ = Y(q, q̇, q̈) θ.

    Args:
        data: A `Run`, a `Recording`, or a path for `read_log`; or a list of such trials.
        payload: Fit only a tool, at the end of the arm or on the link of this name.
        drives: Also fit any of "rotor_inertia", "viscous" and "coulomb", at each joint.
        offsets: Also fit a constant error in each joint's logged torque, the same in all trials.
        method: "consistent" keeps to bodies that can exist, near the robot's own values.
            "least-squares" reports the base parameters with neither restraint.
        cutoff: The low-pass cutoff frequency for the positions [Hz]. By default it is estimated
            from their noise, and is at most 10 Hz.
    """
    if isinstance(robot, Robot) and not payload:
        robot = _without_symbolic_masses(robot)
    drives = [drives] if isinstance(drives, str) else list(drives)
    model = robot.robot if isinstance(robot, Dynamics) else robot
    model.require_fixed_tree("Identification")
    trials = data if isinstance(data, list | tuple) and data else [data]
    recordings = [_recording(trial, model, bool(drives)) for trial in trials]
    dynamics = _compiled(robot, _locks(recordings, model))
    found = fit(
        dynamics,
        recordings,
        payload=payload,
        drives=drives,
        offsets=offsets,
        method=method,
        cutoff=cutoff,
    )
    return Identification(**vars(found))


def _recording(trial: object, robot: Robot, drives: bool) -> Recording:
    if isinstance(trial, str | os.PathLike):
        return read_log(trial, robot, drives=drives)
    if isinstance(trial, RunRecord):
        return recording_of(trial, robot, drives)
    if not isinstance(trial, Recording):
        raise InputError(f"{trial!r:.60} cannot be fitted. Give a Run, a Recording or a path.")
    return trial


def _locks(recordings: Sequence[Recording], robot: Robot) -> dict[str, float]:
    """Return the joints that the recordings leave out, unless `robot` has them locked already."""
    first = recordings[0]
    for other in recordings[1:]:
        for joint in first.locked.keys() | other.locked.keys():
            a, b = (x.locked.get(joint, float("nan")) for x in (first, other))
            if not abs(a - b) <= _SAME_LOCK:
                raise InputError(
                    f"Joint {joint!r} is not locked alike in {first.source} and {other.source}. "
                    "Lock it yourself (--lock JOINT=POSITION), or fit the trials one by one."
                )
    return {joint: q for joint, q in first.locked.items() if joint in robot.joint_names}


def _compiled(robot: Robot | Dynamics, locks: Mapping[str, float]) -> Dynamics:
    if isinstance(robot, Robot):
        return WorkflowFacade(robot.with_locked(locks) if locks else robot).compile()
    if not locks:
        return robot
    if robot.formulation.forces:  # They may count the joints.
        raise InputError(
            f"The log leaves out {', '.join(locks)}. Compile robot.with_locked(recording.locked) "
            "with your force elements, and give that."
        )
    return Dynamics(dataclasses.replace(robot.formulation, robot=robot.robot.with_locked(locks)))


def _without_symbolic_masses(robot: Robot) -> Robot:
    """A DH table leaves unknown masses as symbols. Fit those links as ones that state no mass."""
    unknown = [link for link in robot.links if any(expressions((link.inertial,)))]
    links = [x.replace(inertial=Inertial()) if x in unknown else x for x in robot.links]
    return robot.replace(links=links) if unknown else robot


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
    """Return the URDF at `source` and its robot, or None if no URDF is there."""
    try:
        if is_xacro(source):
            from taming.adapters.formats.urdf.xacro import expand_xacro

            text = expand_xacro(source, xacro_args)
            return text.encode(), read_urdf(text, str(source)).robot
        if not (is_dh_table(source) or is_mjcf(read_text(source))):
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


def save_fit(fit: Identification, out: Path | None, xacro_args: Mapping[str, str]) -> Outcome:
    """Write to the URDF that `out` names, or replace the earlier fit in that folder, whole."""
    out = out.expanduser() if out else new_folder(None, "identify")
    if out.suffix.lower() == ".urdf":
        return write_fit(fit, out, xacro_args)
    with output_folder(out, "fit", [fit.robot.source]) as folder, folder.staging() as draft:
        _write_files(fit, draft / FIT_URDF, xacro_args)
    return _outcome(fit, out / FIT_URDF)


def write_fit(fit: Identification, urdf: Path, xacro_args: Mapping[str, str]) -> Outcome:
    """Write the picture and the parameters beside `urdf`, and a usable robot to it."""
    _write_files(fit, urdf, xacro_args)
    return _outcome(fit, urdf)


def _beside(urdf: Path) -> tuple[Path, Path]:
    """Return the paths of the picture and of the table."""
    picture, table = f"{urdf.stem}-held-out.png", f"{urdf.stem}-parameters.csv"
    return urdf.with_name(picture), urdf.with_name(table)


def _write_files(fit: Identification, urdf: Path, xacro_args: Mapping[str, str]) -> None:
    picture, table = _beside(urdf)
    if fit.usable:
        fit.write_urdf(urdf, xacro_args)
    write_csv(table, dict(zip(Parameter._fields, zip(*fit.parameters, strict=True), strict=True)))
    fit.plot(picture)


def _outcome(fit: Identification, urdf: Path) -> Outcome:
    picture, table = _beside(urdf)
    files = {
        "urdf": str(urdf) if fit.usable else None,
        "picture": str(picture),
        "table": str(table),
    }
    lines = [*findings(fit), *fit.notes, *_conclusion(fit, urdf, picture)]
    wrapped = [
        textwrap.fill(
            x, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for x in lines
    ]
    tables = [*reading_tables(fit), parameter_table(fit), error_table(fit)]
    return Outcome(fit.summary() | files, tables, wrapped, fit.usable)


def _conclusion(fit: Identification, urdf: Path, picture: Path) -> Iterator[str]:
    if not fit.usable:
        earlier = f", and {urdf} is not from this fit" if urdf.exists() else ""
        yield f"FAILED: no robot is written{earlier}. The torques are drawn in {picture}"
        return
    yield from _meshes(fit, urdf)
    yield {
        "better": f"The corrected robot is {urdf}",
        "no better": f"The fitted robot, which is no better than your file, is {urdf}",
        "doubtful": f"Settle the doubt above before you use the fitted robot, which is {urdf}",
    }[fit.verdict]


def _meshes(fit: Identification, urdf: Path) -> Iterator[str]:
    shapes = (shape for link in fit.robot.links for shape in (*link.visuals, *link.collisions))
    moved = urdf.parent.resolve() != Path(fit.robot.source).parent.resolve()
    if moved and any(shape.uri and not Path(shape.uri).is_absolute() for shape in shapes):
        yield "Meshes are named as in the original file: move the corrected one beside it."
