"""Finds the parts of a scene's model that a kinematic tree cannot express, such as loops."""

from collections.abc import Iterator, Set

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.api import JointKind, Kind
from taming.adapters.simulators.coppeliasim.objects import Locator, SceneObject
from taming.adapters.simulators.coppeliasim.session import Session
from taming.errors import ModelError

_HOLDERS = (Kind.JOINT, Kind.FORCE_SENSOR)


def carries_mass(each: SceneObject) -> bool:
    return any(below.has_mass for below in each.tree())


def is_held(shape: SceneObject) -> bool:
    """Say whether the engine ties this shape to the shape above it. Otherwise it falls off."""
    holder = shape.parent
    if not holder or holder.kind not in _HOLDERS or not holder.parent:
        return False
    alone = sum(child.kind in (Kind.SHAPE, *_HOLDERS) for child in holder.children) == 1
    anchored = holder.parent.has_mass or not any(o.has_mass for o in _below_base(holder.parent))
    return alone and anchored and holder.parent.kind == Kind.SHAPE


def _below_base(each: SceneObject) -> list[SceneObject]:
    return list(each.lineage())[:-1]


def refuse_obstacles(
    session: Session, base: SceneObject, locator: Locator, rigid: Set[SceneObject]
) -> None:
    """Name all that cannot be modelled outside the `rigid` parts, and how to carry it instead."""
    found = [
        (cause, _part_around(base, inside))
        for cause, inside in _obstacles(session, base)
        if rigid.isdisjoint(inside.lineage())
    ]
    if not found:
        return
    parts = {part for _, part in found}
    outer = [o.name for o in base.tree() if o in parts and parts.isdisjoint([*o.lineage()][1:])]
    carried = Locator(locator.path, (*locator.payloads, *outer))
    cure = f"To carry {', '.join(outer)} as a rigid payload, name the robot '{carried}'."
    causes = "; ".join(cause for cause, _ in found)
    raise ModelError(
        f"{locator}: {causes}. Only trees of revolute and prismatic joints are modelled. "
        + ("Change the model in the scene, or name a part of it." if base in parts else cure)
    )


def _obstacles(session: Session, base: SceneObject) -> Iterator[tuple[str, SceneObject]]:
    """Yield each obstacle, with the lowest object that would hide it by being rigid."""
    by_handle = {each.handle: each for each in base.tree()}
    for each in by_handle.values():
        if not each.parent or not each.simulated:
            continue
        if each.kind == Kind.JOINT and carries_mass(each):
            if session.call("getJointType", each.handle) == JointKind.SPHERICAL:
                yield f"the joint {each.name} is spherical", each.parent
            elif session.call("getJointMode", each.handle)[0] == api.DEPENDENT_MODE:
                yield f"the joint {each.name} depends on another", each.parent
        elif each.has_mass and not is_held(each) and _is_more_than_loose(each):
            cause = "is not the one child of a joint or force sensor on a simulated shape"
            yield f"the dynamic shape {each.name} {cause}", each.parent
        elif each.kind == Kind.DUMMY:
            yield from _loop(session, each, by_handle)


def _is_more_than_loose(shape: SceneObject) -> bool:
    """A shape that just lies on the robot is left out with a warning, and is no obstacle."""
    in_holder = shape.parent is not None and shape.parent.kind in _HOLDERS
    return in_holder or any(each.kind == Kind.JOINT for each in shape.tree())


def _loop(
    session: Session, dummy: SceneObject, by_handle: dict[int, SceneObject]
) -> Iterator[tuple[str, SceneObject]]:
    linked = session.call("getLinkDummy", dummy.handle)
    if linked < 0 or session.call("getObjectInt32Param", dummy.handle, api.LINK_TYPE) not in (
        api.LOOP_LINKS
    ):
        return
    if linked not in by_handle:
        yield f"the dummy {dummy.name} ties it to an object outside", [*dummy.lineage()][-1]
    elif dummy.handle < linked:
        other = by_handle[linked]
        fork = next(each for each in dummy.lineage() if each in set(other.lineage()))
        yield f"the dummies {dummy.name} and {other.name} close a loop", fork


def _part_around(base: SceneObject, inside: SceneObject) -> SceneObject:
    """Return the tool that holds `inside`: a model of its own, or what a force sensor carries."""
    joints = [each for each in base.tree() if each.kind == Kind.JOINT]
    # A part that held every joint would leave no robot.
    parts = [o for o in _below_base(inside) if any(o not in j.lineage() for j in joints)]
    parts = [o for o in parts if o not in joints]
    models = [o for o in parts if o.is_model]
    mounted = [o for o in parts if o.parent and o.parent.kind == Kind.FORCE_SENSOR]
    return (models or mounted or parts or [base])[0]
