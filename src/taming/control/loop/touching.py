"""Checks a run in a world: its start, and the collisions that no simulator looked for."""

import math

from taming.control.loop.record import Collision, RunSamples
from taming.control.loop.stepping import RunPlan
from taming.dynamics.compiled import Dynamics
from taming.dynamics.contact import DEEPEST, touching_links
from taming.dynamics.formulation import Formulation
from taming.errors import InputError, ModelError
from taming.model.collision_shapes import in_world

_MOST_SAMPLES, _OVERLAP = 5000, 0.002  # The fitted shapes are no closer than this [m].


def refuse_deep_start(plan: RunPlan) -> None:
    """Refuse a start deep inside the world, which an engine would answer with an explosion."""
    if plan.world is None or not plan.world.shapes:
        return
    placed = in_world(plan.simulated.robot, plan.world)
    placed.require_numbers("simulate")
    distances = Dynamics(Formulation(placed)).distances(plan.world, between_links=False)
    if (gaps := distances.each(plan.start.q)).min() < -DEEPEST:
        raise InputError(
            f"At the start, link {distances.pairs[gaps.argmin()][0]!r} is "
            f"{-100 * gaps.min():.3g} cm inside the world. Start clear of its shapes."
        )


def unsimulated_collisions(plan: RunPlan, samples: RunSamples) -> list[Collision]:
    """Return the links that passed through each other, or through a world they do not touch."""
    assert plan.world
    try:
        placed = in_world(plan.simulated.robot, plan.world, every_link=True)
    except ModelError:  # A mesh is missing, on a link that does not touch.
        return []
    distances = plan.simulated.distances(plan.world)
    rows = slice(None, None, math.ceil(len(samples.t) / _MOST_SAMPLES))
    overlaps, found = distances.each(samples.q[rows]) < -_OVERLAP, []
    for (link, other), when in zip(distances.pairs, overlaps.T, strict=True):
        if when.any() and not (isinstance(other, int) and link in touching_links(placed)):
            name = (
                other if isinstance(other, str) else f"the world's {plan.world.shapes[other].type}"
            )
            found.append(Collision(link, name, float(samples.t[rows][when.argmax()]), 0.0))
    return sorted(found, key=lambda collision: collision.t)
