"""Sines and cosines as states of their own, for the length of one step.

In a mechanism's rate they cost more than all the rest. But c = cos u and s = sin u follow
c' = -s u' and s' = c u', so the stages of a step can get them as they get the other states, at the
method's full order. Only the step's result needs the real functions, and so nothing drifts.
"""

from collections.abc import Sequence

from taming.algebra.derivatives import directional
from taming.algebra.graph import APPLY, Node, Op, Term, cos, reachable, sin
from taming.systems.formula import Formula, Parameters

_SMOOTH = {Op.INPUT, Op.NEG, Op.ADD, Op.SUB, Op.MUL}


def with_rotations(rate: Formula) -> tuple[Formula, Formula]:
    """Return the formula of a cosine and a sine for each angle, and the rate of y and those."""
    size = len(rate)

    def rotations(t: Term, y: Sequence[Node], p: Parameters) -> list[Term]:
        return [f(u) for u in _angles(rate(t, y, p), [t, *y]) for f in (cos, sin)]

    def extended(t: Term, z: Sequence[Node], p: Parameters) -> list[Term]:
        y, c, s = z[:size], z[size::2], z[size + 1 :: 2]
        slope = rate(t, y, p)
        angles = _angles(slope, [t, *y])
        values: dict[Term, Term] = {}
        for u, cos_u, sin_u in zip(angles, c, s, strict=True):
            values |= {cos(u): cos_u, sin(u): sin_u}
        for node in reachable(slope):
            if node not in values and node.op is not Op.INPUT:
                values[node] = APPLY[node.op](*(values.get(x, x) for x in node.args))
        slope = [values.get(x, x) for x in slope]
        speeds = directional(angles, [t, *y], [1.0, *slope])  # type: ignore[list-item]
        return slope + [x for w, a, b in zip(speeds, c, s, strict=True) for x in (-b * w, a * w)]

    exact = Formula(rotations, size, rate.names)
    return exact, Formula(extended, size + len(exact), rate.names)


def _angles(slope: Sequence[Term], moving: Sequence[Term]) -> list[Term]:
    """Return the arguments of sines and cosines that are polynomials in time and the state."""
    varying = set(moving)
    rough: set[Term] = set()
    angles: dict[Term, None] = {}
    for node in reachable(slope):
        if varying.isdisjoint(node.args):
            continue
        varying.add(node)
        if node.op in (Op.SIN, Op.COS) and node.args[0] not in rough:
            angles[node.args[0]] = None
        if node.op not in _SMOOTH or not rough.isdisjoint(node.args):
            rough.add(node)
    return list(angles)
