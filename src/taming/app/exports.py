"""Exports a robot's dynamics as C, NumPy or JAX, or its description as URDF or a DH table."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from taming.adapters.formats.dh_file import dh_text
from taming.adapters.formats.urdf.writer import urdf_text
from taming.algebra.graph.function import Function
from taming.compiler.source.c import HEADER_MARK, c_header, c_source
from taming.compiler.source.python import jax_source, numpy_source
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import EXPORTED, MAIN
from taming.errors import InputError, ModelWarning
from taming.kinematics.dh.tables import dh_table
from taming.model.dh_table import Convention
from taming.support.arguments import one_of
from taming.support.files import read_text, write_text

FORMATS = {".c": "c", ".h": "h", ".py": "numpy", ".urdf": "urdf", ".toml": "dh"}


def export(
    formulation: Formulation,
    path: str | os.PathLike[str] | None,
    format: str | None,
    functions: Sequence[str],
    link: str | Sequence[str] | None,
    convention: str,
) -> str:
    """Return the text, and write it to `path` if given, as `WorkflowFacade.export` describes."""
    target = None if path is None else Path(path).expanduser()
    format = _format(target, format)
    _warn_if_unused(format, functions, link, convention)
    if formulation.forces and format in ("urdf", "dh"):
        message = "A robot's file has no place for force elements, so they are left out of it."
        warnings.warn(message, ModelWarning, stacklevel=3)
    if formulation.robot.world and format in ("urdf", "dh"):
        warnings.warn("A robot's file has no place for its world.", ModelWarning, stacklevel=3)
    if format == "urdf":
        text = urdf_text(formulation.robot)
    elif format == "dh":
        formulation.robot.require_motion()
        if any(joint.actuated is False for joint in formulation.robot.joints):
            message = "A DH table cannot say that a joint is passive, so it reads back as actuated."
            warnings.warn(message, ModelWarning, stacklevel=3)
        text = dh_text(
            dh_table(formulation.robot, Convention(one_of(convention, Convention, "convention")))
        )
    else:
        print_code = _printer(
            formulation, functions, [link] if isinstance(link, str) else link or []
        )
        text = print_code(format)
    if target:
        if target.resolve() == Path(formulation.robot.source).resolve():
            raise InputError(f"{target} is the robot's own file, and stays. Choose another name.")
        write_text(target, text)
        if format == "c" and target.suffix.lower() == ".c":
            _write_header(target.with_suffix(".h"), print_code("h"))
    return text


def _warn_if_unused(
    format: str, functions: Sequence[str], link: str | Sequence[str] | None, convention: str
) -> None:
    is_code = format not in ("urdf", "dh")
    if (functions or link) and not is_code:
        message = f"Functions and links are chosen for code. They change nothing in {format}."
        warnings.warn(message, stacklevel=4)
    if convention != "standard" and format != "dh":
        message = f"The convention is that of a DH table. It changes nothing in {format}."
        warnings.warn(message, stacklevel=4)


def _format(target: Path | None, format: str | None) -> str:
    if format is None and target:
        return FORMATS[one_of(target.suffix.lower(), FORMATS, "format with the ending")]
    return one_of(format or "c", [*FORMATS.values(), "jax"], "format")


def _printer(
    formulation: Formulation, names: Sequence[str], links: Sequence[str]
) -> Callable[[str], str]:
    """Trace the functions, and return what prints them in a format."""
    robot = formulation.robot
    robot.require_motion()
    links = [robot.link(link).name for link in links]
    chosen = [names] if isinstance(names, str) else names or [*MAIN, *(["pose"] if links else [])]
    functions = [f for name in dict.fromkeys(chosen) for f in _functions(formulation, name, links)]
    comments = [f"The dynamics of {robot.name}, in SI units and radians."]
    comments += [f"q[{i}]: {name}" for i, name in enumerate(robot.space.position_names)]
    if robot.space.quaternion_joints:
        comments += [f"qd[{i}]: {name}" for i, name in enumerate(robot.space.velocity_names)]
        comments.append("A function fails if a quaternion is zero or not finite.")
    comments += [f"parameters[{i}]: {name}" for i, name in enumerate(robot.parameters)]
    if links:
        comments.append(
            f"Poses and Jacobians are those of {', '.join(links)}: world axes, angular rows first."
        )

    def print_code(format: str) -> str:
        if format == "numpy":
            return numpy_source(functions, comments=comments)
        if format == "jax":
            return jax_source(functions, comments=comments)
        printer = c_source if format == "c" else c_header
        return printer(functions, prefix=robot.name, comments=comments)

    return print_code


def _functions(formulation: Formulation, name: str, links: Sequence[str]) -> list[Function]:
    quantity, distinct = EXPORTED[one_of(name, EXPORTED, "function")], list(dict.fromkeys(links))
    if not quantity.of_link or len(distinct) < 2:
        return [formulation.trace(quantity, *quantity.link_settings(next(iter(links), None)))]
    return [replace(formulation.trace(quantity, x), name=f"{name}_{x}") for x in distinct]


def _write_header(path: Path, text: str) -> None:
    """Write the header, unless a file of that name is the user's own."""
    if path.exists() and not read_text(path).startswith(HEADER_MARK):
        message = f"{path} was not written by taming, so it stays, and no header is written."
        warnings.warn(message, stacklevel=4)
    else:
        write_text(path, text)
