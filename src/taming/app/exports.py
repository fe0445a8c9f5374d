"""Exports a robot's dynamics as C or NumPy, or its description as URDF or a DH table."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from taming.adapters.formats.dh_file import dh_text
from taming.adapters.formats.urdf.writer import urdf_text
from taming.algebra.graph.function import Function
from taming.compiler.source.c import c_source
from taming.compiler.source.python import numpy_source
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import EXPORTED
from taming.errors import InputError, ModelWarning
from taming.kinematics.dh.tables import dh_table
from taming.model.dh_table import Convention
from taming.support.arguments import one_of
from taming.support.files import write_text

FORMATS = {".c": "c", ".py": "numpy", ".urdf": "urdf", ".toml": "dh"}
DEFAULT_FUNCTIONS = ("gravity", "mass_matrix", "coriolis_matrix", "inverse", "forward")


def export(
    formulation: Formulation,
    path: str | os.PathLike[str] | None,
    format: str | None,
    functions: Sequence[str],
    link: str | None,
    convention: str,
) -> str:
    """Return the text, and write it to `path` if given, as `WorkflowFacade.export` describes."""
    target = None if path is None else Path(path)
    format = _format(target, format)
    if formulation.forces and format in ("urdf", "dh"):
        message = "A robot's file has no place for force elements, so they are left out of it."
        warnings.warn(message, ModelWarning, stacklevel=3)
    if format == "urdf":
        text = urdf_text(formulation.robot)
    elif format == "dh":
        formulation.robot.require_motion()
        text = dh_text(
            dh_table(formulation.robot, Convention(one_of(convention, Convention, "convention")))
        )
    else:
        text = _code(formulation, format, functions or DEFAULT_FUNCTIONS, link)
    if target:
        if target.resolve() == Path(formulation.robot.source).resolve():
            raise InputError(f"{target} is the robot's own file, and stays. Choose another name.")
        write_text(target, text)
    return text


def _format(target: Path | None, format: str | None) -> str:
    if format is None and target:
        return FORMATS[one_of(target.suffix.lower(), FORMATS, "format with the ending")]
    return one_of(format or "c", FORMATS.values(), "format")


def _code(formulation: Formulation, format: str, names: Sequence[str], link: str | None) -> str:
    robot = formulation.robot
    robot.require_motion()
    names = [names] if isinstance(names, str) else names
    functions = [_function(formulation, name, link) for name in dict.fromkeys(names)]
    comments = [f"The dynamics of {robot.name}, in SI units and radians."]
    comments += [f"q[{i}]: {name}" for i, name in enumerate(robot.joint_names)]
    comments += [f"parameters[{i}]: {name}" for i, name in enumerate(robot.parameters)]
    if link:
        comments.append(f"Poses and Jacobians are those of {link}: world axes, angular rows first.")
    printer = c_source if format == "c" else numpy_source
    return printer(functions, prefix=robot.name if format == "c" else "", comments=comments)


def _function(formulation: Formulation, name: str, link: str | None) -> Function:
    quantity = EXPORTED[one_of(name, EXPORTED, "function")]
    if not quantity.of_link:
        return formulation.trace(quantity)
    if link is None:
        raise InputError(f"The {name} is that of one link. Name it with --link, or link=.")
    return formulation.trace(quantity, link)
