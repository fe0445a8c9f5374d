"""The corrected URDF: the user's own file with new numbers, wherever there is such a file."""

from collections.abc import Mapping
from pathlib import Path

from taming.adapters.formats.tabular import replacing
from taming.adapters.formats.urdf_patch import patched_urdf
from taming.adapters.formats.urdf_reader import read_urdf
from taming.adapters.formats.urdf_writer import urdf_text
from taming.app.robots import read_robot
from taming.errors import InputError, TamingError
from taming.model.pose import Pose
from taming.model.robot import Robot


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
            from taming.adapters.formats.xacro import expand_xacro

            text = expand_xacro(source, xacro_args)
            return text.encode(), read_urdf(text, str(source)).robot
        if source.suffix.lower() != ".toml":
            return source.read_bytes(), read_robot(source).robot
    except (OSError, TamingError):
        pass  # The robot was built in code or read from a simulator, or its file has gone.
    return None


def _carried_over(fitted: Robot, file: Robot) -> Robot | None:
    """Return the file's robot with what was fitted, unless edits other than locks part the two."""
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
