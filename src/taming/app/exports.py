"""A robot to take away: its dynamics as C or NumPy, or its description as URDF or a DH table."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from taming.adapters.formats.dh_file import dh_text
from taming.adapters.formats.text import write_text
from taming.adapters.formats.urdf_writer import urdf_text
from taming.algebra.function import Function
from taming.compiler.c_source import c_source
from taming.compiler.numpy_source import numpy_source
from taming.dynamics.traces import Traces
from taming.errors import InputError, suggestion
from taming.kinematics.dh_tables import dh_table
from taming.model.dh_table import Convention

FORMATS = {".c": "c", ".py": "numpy", ".urdf": "urdf", ".toml": "dh"}
DEFAULT_FUNCTIONS = ("gravity", "mass_matrix", "coriolis_matrix", "inverse", "forward")
_OF_A_LINK = ("pose", "jacobian", "jacobian_rate")
_FUNCTIONS = (
    *DEFAULT_FUNCTIONS,
    *("passive", "kinetic_energy", "potential_energy", "regressor"),
    *("inverse_mass_matrix", "inverse_derivatives", "forward_derivatives"),
)


def export(
    traces: Traces,
    path: str | os.PathLike[str] | None,
    format: str | None,
    functions: Sequence[str],
    link: str | None,
    convention: str,
) -> str:
    target = None if path is None else Path(path)
    format = _format(target, format)
    if format == "urdf":
        text = urdf_text(traces.robot)
    elif format == "dh":
        traces.robot.require_motion()
        text = dh_text(
            dh_table(traces.robot, Convention(_one_of("convention", convention, Convention)))
        )
    else:
        text = _code(traces, format, functions or DEFAULT_FUNCTIONS, link)
    if target:
        if target.resolve() == Path(traces.robot.source).resolve():
            raise InputError(f"{target} is the robot's own file, and stays. Choose another name.")
        write_text(target, text)
    return text


def _one_of(what: str, name: str, known: Iterable[str]) -> str:
    names = [str(item) for item in known]
    if name not in names:
        raise InputError(f"There is no {what} {name!r}. {suggestion(name, names)}")
    return name


def _format(target: Path | None, format: str | None) -> str:
    if format is None and target:
        return FORMATS[_one_of("format with the ending", target.suffix.lower(), FORMATS)]
    return _one_of("format", format or "c", FORMATS.values())


def _code(traces: Traces, format: str, names: Sequence[str], link: str | None) -> str:
    robot = traces.robot
    robot.require_motion()
    names = [names] if isinstance(names, str) else names
    functions = [_function(traces, name, link) for name in dict.fromkeys(names)]
    comments = [f"The dynamics of {robot.name}, in SI units and radians."]
    comments += [f"q[{i}]: {name}" for i, name in enumerate(robot.joint_names)]
    comments += [f"parameters[{i}]: {name}" for i, name in enumerate(robot.parameters)]
    if link:
        comments.append(f"Poses and Jacobians are those of {link}: world axes, angular rows first.")
    printer = c_source if format == "c" else numpy_source
    return printer(functions, prefix=robot.name if format == "c" else "", comments=comments)


def _function(traces: Traces, name: str, link: str | None) -> Function:
    trace = getattr(traces, _one_of("function", name, (*_FUNCTIONS, *_OF_A_LINK)))
    if name in _OF_A_LINK and link is None:
        raise InputError(f"The {name} is that of one link. Name it with --link, or link=.")
    function: Function = trace(link) if name in _OF_A_LINK else trace()
    return function
