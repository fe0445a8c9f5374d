"""What the robot's links run into during a run."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.api import Kind
from taming.adapters.simulators.coppeliasim.client import RefusedError
from taming.adapters.simulators.coppeliasim.exchange import Contact
from taming.adapters.simulators.coppeliasim.objects import SceneObject
from taming.adapters.simulators.coppeliasim.reader import SceneRobot
from taming.adapters.simulators.coppeliasim.session import Session
from taming.control.loop.record import Collision

_LEAST_FORCE = 1e-6  # [N] Engines also list points that are only near each other.


def respondable(session: Session, placed: SceneRobot) -> list[SceneObject]:
    """Return the robot's shapes that can collide."""
    shapes = (each for each in placed.objects if each.kind == Kind.SHAPE)
    return [x for x in shapes if session.call("getObjectInt32Param", x.handle, api.RESPONDABLE)]


class Contacts:
    """Sums each step's contact points into one `Collision` for each pair of shapes.

    Attributes:
        watched: The shapes whose contacts act on the joints.
        found: The collisions so far, in the order in which they began.
    """

    def __init__(self, session: Session, placed: SceneRobot) -> None:
        self._session, joints = session, placed.joints
        self._names = {each.handle: each.name for each in placed.objects}
        self._joint_above = {
            each.handle: next((o.handle for o in each.lineage() if o.handle in joints), None)
            for each in placed.objects
        }
        shapes = [each.handle for each in respondable(session, placed) if each.has_mass]
        self.watched = [handle for handle in shapes if self._joint_above[handle] is not None]
        self.found: dict[tuple[int, int], Collision] = {}

    def add(self, t: float, contacts: Sequence[Contact]) -> None:
        """Count the contacts of the step that began at `t`."""
        forces: dict[tuple[int, int], list[Sequence[float]]] = defaultdict(list)
        for shape, other, force in contacts:
            # Fingers that press on each other move no joint. Two links list their contact twice.
            internal = self._joint_above.get(other) == self._joint_above[shape]
            if not internal and not (other in self.watched and other > shape):
                forces[shape, other].append(force)
        for pair, each in forces.items():
            if (total := float(np.linalg.norm(np.sum(each, axis=0)))) > _LEAST_FORCE:
                shape, other = pair
                first = self.found.get(pair) or Collision(
                    self._name(shape), self._name(other), t, 0
                )
                self.found[pair] = first._replace(force=max(first.force, total))

    def _name(self, handle: int) -> str:
        try:
            return self._names.get(handle) or self._session.call("getObjectAlias", handle, api.PATH)
        except RefusedError:
            return "a particle or a removed object"
