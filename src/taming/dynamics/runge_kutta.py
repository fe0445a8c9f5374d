"""One step of the classical Runge-Kutta method, for rollouts."""

from collections.abc import Sequence

from taming.algebra.graph import Node, Term
from taming.algebra.graph.function import substitute_terms
from taming.dynamics.motion import EquationsOfMotion, Guarded
from taming.dynamics.quantities import Quantity
from taming.dynamics.stepping import advanced, nan_unless


def _rk4_step(motion: EquationsOfMotion, tau: Sequence[Node], step: Sequence[Node]) -> Guarded:
    """One step of the classical Runge-Kutta method, which takes friction explicitly."""
    (dt,), tangent, qd = step, motion.mechanism.tangent, motion.algebra.qd
    x, (qdd, first_guards, *_) = [*motion.algebra.q, *qd], motion.acceleration(tau)
    total = rate = slope = [*tangent.rates(qd), *qdd]
    guards = list(first_guards)
    for fraction, weight in ((0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
        y = advanced(x, dt * fraction, rate)
        values = substitute_terms([*slope, *first_guards], dict(zip(x, y, strict=True)))
        rate = values[: len(x)]
        total, guards = advanced(total, weight, rate), guards + values[len(x) :]
    after = advanced(x, nan_unless(guards, dt) / 6, total)
    return Guarded(
        substitute_terms(_settled(motion), dict(zip(x, after, strict=True))), first_guards
    )


def _settled(motion: EquationsOfMotion) -> list[Term]:
    """Return the state with unit quaternions, and with the loops' small errors taken out."""
    tangent, qd = motion.mechanism.tangent, motion.algebra.qd
    if not motion.mechanism.robot.loops:
        return [*tangent.moved(0.0, [0.0] * len(qd)), *qd]
    loops, _ = motion.constraints(columns=0)
    return [*tangent.moved(1.0, loops.correction()), *loops.projected(qd)]


RK4_STEP = Quantity("rk4_step", ("q", "qd", "tau", "dt"), _rk4_step)
