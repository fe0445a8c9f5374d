"""What acts on a compiled MuJoCo model's joints, and which of its forces are not modelled."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from taming.adapters.formats.mjcf.compiled import is_off, mujoco
from taming.adapters.formats.mjcf.shapes import is_obstacle, is_static
from taming.model.joint import Drive


class Actuation(NamedTuple):
    """What a joint's actuators add to it, on the joint's side of their gears."""

    effort: float = math.inf
    rotor_inertia: float = 0.0
    viscous: float = 0.0


def actuations(model: Any) -> dict[int, Actuation] | None:
    """Return each joint that an actuator drives directly, or None if the file has no actuator."""
    if not len(model.actuator_trntype):
        return None
    found: dict[int, Actuation] = {}
    squared = model.actuator_gear[:, 0] ** 2
    for a in np.flatnonzero(_is_direct(model)).tolist():
        j, out = int(model.actuator_trnid[a, 0]), _first(model, "outadr", a)
        own = [squared[out] * _field(model, f"actuator_{x}", a) for x in ("armature", "damping")]
        effort = math.sqrt(squared[out]) * _largest_force(model, a)
        total = Actuation(*np.add(found.get(j, (0.0, 0.0, 0.0)), [effort, *own]).tolist())
        if model.jnt_actfrclimited[j]:
            total = total._replace(effort=min(total.effort, np.abs(model.jnt_actfrcrange[j]).max()))
        found[j] = total
    return found


def drive_of(model: Any, j: int, motor: Actuation) -> Drive:
    """Return the joint's armature, damping, dry friction and spring, less those switched off."""
    dof, has_one_axis = model.jnt_dofadr[j], _has_one_axis(model)[j]
    stiffness = model.jnt_stiffness[j] * (has_one_axis and not is_off(model, "SPRING"))
    rubs = not (is_off(model, "FRICTIONLOSS") or is_off(model, "CONSTRAINT"))
    return Drive(
        rotor_inertia=model.dof_armature[dof] + motor.rotor_inertia,
        viscous=(model.dof_damping[dof] + motor.viscous) * (not is_off(model, "DAMPER")),
        coulomb=model.dof_frictionloss[dof] * rubs,
        stiffness=stiffness,
        rest=model.qpos_spring[model.jnt_qposadr[j]] if stiffness else 0.0,
    )


def unmodelled(model: Any) -> Iterator[str]:
    """Yield a message for each kind of thing in the file that is left out."""
    equalities, several = mujoco.mjtEq, ~_has_one_axis(model)
    tendon_fields = ("stiffness", "damping", "frictionloss", "armature", "limited")
    tendons = sum(_field(model, f"tendon_{x}") for x in tendon_fields) != 0
    muscles = model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE
    read = np.isin(
        model.eq_type, [equalities.mjEQ_CONNECT, equalities.mjEQ_WELD, equalities.mjEQ_JOINT]
    )
    terrain = is_static(model) & ~is_obstacle(model)
    nonlinear = np.zeros(model.njnt, bool)
    for name, owners in (
        ("jnt_stiffnesspoly", np.arange(model.njnt)),
        ("dof_dampingpoly", model.dof_jntid),
        ("jnt_springyield", np.arange(model.njnt)),
    ):
        nonlinear[owners[np.nonzero(getattr(model, name, []))[0]]] = True
    kinds = [
        ("Tendon forces and limits are", "tendon", tendons),
        ("Muscles are", "actuator", muscles),
        (
            "Actuators that act through a tendon or a site, or on several axes, are",
            "actuator",
            ~_is_direct(model) & ~muscles,
        ),
        ("Equalities of tendons and flexes are", "equality", ~read),
        ("Equalities that start inactive are", "equality", read & ~model.eq_active0),
        (
            "Springs and limits of ball and free joints are",
            "joint",
            several & ((model.jnt_stiffness != 0) | model.jnt_limited),
        ),
        ("Nonlinear springs and dampers are", "joint", nonlinear),
        ("Gravity compensation (gravcomp) is", "body", model.body_gravcomp != 0),
        ("Static shapes other than planes, boxes, spheres and capsules are", "geom", terrain),
    ]
    for what, kind, chosen in kinds:
        if names := [getattr(model, kind)(i).name or f"{kind}_{i}" for i in np.flatnonzero(chosen)]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            yield f"{what} left out: {', '.join(names[:5])}{more}."
    if model.opt.density or model.opt.viscosity:
        yield "Fluid forces are left out: <option> states a density or a viscosity."
    if model.nflex or model.nplugin:
        yield "The forces of flexes and plugins are left out."


def _has_one_axis(model: Any) -> Any:
    return np.isin(model.jnt_type, [mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE])


def _is_direct(model: Any) -> Any:
    """Return, for each actuator, whether it drives a hinge or a slider itself."""
    kinds = mujoco.mjtTrn
    direct = np.isin(model.actuator_trntype, [kinds.mjTRN_JOINT, kinds.mjTRN_JOINTINPARENT])
    direct[direct] = _has_one_axis(model)[model.actuator_trnid[direct, 0]]
    return direct


def _largest_force(model: Any, a: int) -> float:
    """Return an actuator's bound: its force range, and for a plain motor its control range."""
    ctrl, bounds = _first(model, "ctrladr", a), [math.inf]
    if model.actuator_forcelimited[a]:
        bounds.append(np.abs(model.actuator_forcerange[a]).max())
    is_motor = not (
        model.actuator_gaintype[a] or model.actuator_biastype[a] or model.actuator_dyntype[a]
    )
    if is_motor and model.actuator_ctrllimited[ctrl]:
        bounds.append(np.abs(model.actuator_gainprm[a, 0] * model.actuator_ctrlrange[ctrl]).max())
    return min(bounds)


def _first(model: Any, address: str, a: int) -> int:
    """Return an actuator's first input or output. In older versions of MuJoCo it has just one."""
    return int(getattr(model, f"actuator_{address}", range(a + 1))[a])


def _field(model: Any, name: str, index: Any = slice(None)) -> Any:
    """Return entries of an array of the model, or zero if this version of MuJoCo lacks it."""
    return getattr(model, name)[index] if hasattr(model, name) else 0.0
