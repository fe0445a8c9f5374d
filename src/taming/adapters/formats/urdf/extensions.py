"""Other programs' extensions of URDF that change the physics, and are not read."""

from collections import defaultdict
from collections.abc import Iterator

from taming.adapters.formats.urdf.xml_tree import Element
from taming.model.checks import Diagnostic

_LOOP = "It closes a kinematic loop, so these dynamics are those of the open tree."
_FORCE = "Its force is left out of the dynamics. A ForceElement can add it."
_SPRING = "The joint has no spring here. Add one with with_drives(stiffness=...)."
_ROTOR = "The joint has no rotor inertia here. Add it with with_drives(rotor_inertia=...)."
_WEIGHT = "Every link has its weight here. Change gravity with with_gravity(...)."

# What follows from each path of tags below <robot>. The last step may be an attribute.
_CONSEQUENCES = {
    "constraint": _LOOP,
    "gazebo/joint": "If it closes a kinematic loop, these dynamics are those of the open tree.",
    "mujoco/equality": _LOOP,
    "drake:ball_constraint": _LOOP,
    "drake:tendon_constraint": _LOOP,
    "drake:joint": "The joint is left out.",
    "drake:linear_bushing_rpy": _FORCE,
    "drake:linear_spring_damper": _FORCE,
    "force_element": _FORCE,
    "mujoco/tendon": _FORCE,
    "gazebo/springStiffness": _SPRING,
    "joint/dynamics/stiffness": _SPRING,
    "joint/dynamics/spring_stiffness": _SPRING,
    "joint/dynamics/springStiffness": _SPRING,
    "joint/dynamics/armature": _ROTOR,
    "joint/dynamics/rotor_inertia": _ROTOR,
    "transmission/actuator/drake:rotor_inertia": _ROTOR,
    "gazebo/gravity": _WEIGHT,
    "gazebo/turnGravityOff": _WEIGHT,
    "mujoco/option/gravity": "Gravity is 9.81 m/s² down z here. Change it with with_gravity(...).",
}
# The values that change nothing. For any other path, that is zero.
_NEUTRAL = {
    "gazebo/gravity": ("true", "1"),
    "gazebo/turnGravityOff": ("false", "0"),
    "mujoco/option/gravity": ("0 0 -9.81",),
}


def unread_physics(root: Element) -> Iterator[Diagnostic]:
    """Yield one diagnostic for each kind of such extension, at its first line."""
    found: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for path in _CONSEQUENCES:
        for line, shown, value in _matches(root, path.split("/")):
            if not _is_neutral(path, " ".join(value.lower().split())):
                found[path].append((line, shown))
    for path, places in found.items():
        (line, shown), others = places[0], len(places) - 1
        more = f", here and in {others} more place{'s' * (others > 1)}" if others else ""
        yield Diagnostic(f"{shown} is not read{more}. {_CONSEQUENCES[path]}", line=line)


def _matches(element: Element, steps: list[str]) -> Iterator[tuple[int, str, str]]:
    """Yield the line, the name and the value of everything at the end of `steps`."""
    step, *rest = steps
    if not rest and step in element.attributes:
        yield element.line, f"{step} in <{element.tag}>", element.attributes[step]
    for child in element.all(step):
        if rest:
            yield from _matches(child, rest)
        else:
            inside = "" if element.tag == "robot" else f" in <{element.tag}>"
            yield child.line, f"<{step}>{inside}", child.attributes.get("value", child.text)


def _is_neutral(path: str, value: str) -> bool:
    if path in _NEUTRAL:
        return value in _NEUTRAL[path]
    return "0" in value and set(value) <= set("+-0.")
