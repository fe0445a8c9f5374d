"""The algebra of exact polynomials: what closed forms are derived on."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from flint import fmpq

from taming.algebra import quaternions
from taming.algebra.exact.polynomial import Atom, Polynomial, Ring, rational, to_float
from taming.algebra.expressions import (
    ARITHMETIC,
    ExpressionTree,
    Operation,
    Value,
    combine,
    to_text,
    tree_of,
)
from taming.algebra.scalars import (
    Displacement,
    LinearForm,
    antiderivative,
    groups,
    linear,
    mix,
    quarter_turn,
    unsigned,
)
from taming.algebra.spatial import Mat, Scalar, Vec

Lookup = Callable[[Atom], Scalar]


class ExactAlgebra:
    """Polynomials in the state, the symbols, and the sines and cosines of joint angles.

    Args:
        size: The number of velocities.
        values: Every expression that `scalar` will be given; `angles`, those for `cos_sin`.
        turns: For each form that `turn` will be given, the angle that it adds to. The ring holds
            that sum's sine and cosine, which keeps a run of n parallel joints at n² terms, not 2ⁿ.
        signs: Each form of the speeds that `sign` will be given.
        max_terms: See `Ring`.
        unit_quaternions: The slices of q that hold one. Each makes q longer by an entry.
    """

    def __init__(
        self,
        size: int,
        values: Iterable[Value],
        angles: Iterable[Value],
        turns: Sequence[tuple[LinearForm, LinearForm]],
        signs: Sequence[LinearForm],
        max_terms: int,
        unit_quaternions: Sequence[slice] = (),
    ) -> None:
        positions = [("q", i) for i in range(size + len(unit_quaternions))]
        self._turns = dict(reversed(turns))
        sums = (unsigned(mix((1, form), (1, carried)))[1] for form, carried in turns)
        self._sums = [form for form in dict.fromkeys(sums) if form]
        self.runs = groups([*self._sums, *self._turns])
        found = _atoms(values, angles)
        self.ring = Ring(
            [*self._sums, *(of for kind, of in found if kind == "sin")],
            [
                *(atom for atom in found if atom[0] == "value"),
                *positions,
                *((kind, i) for kind in ("qd", "qdd") for i in range(size)),
                *(("sign", form) for form in dict.fromkeys(signs)),
            ],
            max_terms,
            [positions[part] for part in unit_quaternions],
        )
        self.q: Sequence[Scalar] = [self.ring.variable(atom) for atom in positions]
        self.qd: Sequence[Scalar] = [self.ring.variable(("qd", i)) for i in range(size)]
        self.qdd: Sequence[Scalar] = [self.ring.variable(("qdd", i)) for i in range(size)]
        self._atom_of = {x: self._only_atom(x) for x in (*self.q, *self.qd, *self.qdd)}

    def _only_atom(self, variable: Polynomial) -> Atom:
        return next(self.ring.terms(variable))[0][0][0]

    def scalar(self, value: Value) -> Scalar:
        return _polynomial(tree_of(value), self.ring.variable)

    def cos_sin(self, angle: Value) -> tuple[Scalar, Scalar]:
        return _cos_sin(tree_of(angle), self.ring.variable)

    def unit(self, axis: Sequence[float]) -> Vec:
        return on_sphere(axis)

    def turn(self, form: LinearForm, offset: Value) -> Displacement:
        carried = self._turns[form]
        own = _add_angles(self._of(mix((1, form), (1, carried))), self._of(mix((-1, carried))))
        angle = linear(self, form, self.q) + self.scalar(offset)
        return Displacement(angle, *_add_angles(own, self.cos_sin(offset)))

    def rotation(self, quaternion: Sequence[Scalar]) -> Mat:
        return quaternions.to_rotation(quaternion)

    def _of(self, form: LinearForm) -> tuple[Scalar, Scalar]:
        sign, form = unsigned(form)
        if not form:
            return 1, 0
        return self.ring.variable(("cos", form)), sign * self.ring.variable(("sin", form))

    def sign(self, speed: Scalar) -> Scalar:
        """Return the sign of a linear form of q̇."""
        form = sorted((powers[0][0][1], to_float(k)) for powers, k in self.ring.terms(speed))
        return self.ring.variable(("sign", tuple(form))) if form else 0

    def potential(self, force: Sequence[Scalar]) -> Scalar | None:
        """Integrate what is left of each entry in turn, then check the result exactly."""
        energy: Scalar = 0
        for entry, q in zip(force, self.q, strict=True):
            energy += antiderivative(self, entry - self.gradient(energy, [q])[0], q)
        if any(a - b for a, b in zip(self.gradient(energy, self.q), force, strict=True)):
            return None
        at_zero = {("q", i): 0 for i in range(len(self.q))}
        for angle in self._sums:
            at_zero |= {("sin", angle): 0, ("cos", angle): 1}  # type: ignore[dict-item]
        return energy - self.ring.substituted(energy, at_zero)

    def gradient(self, output: Scalar, variables: Sequence[Scalar]) -> list[Scalar]:
        turned = functools.cache(functools.partial(self.ring.turned, output))

        def derivative(atom: Atom) -> Scalar:
            total = self.ring.partial(output, atom)
            for form in self._sums if atom[0] == "q" else ():
                total += sum(rational(k) * turned(form) for i, k in form if i == atom[1])
            return total

        return [derivative(self._atom_of[variable]) for variable in variables]

    def jacobian(
        self, outputs: Sequence[Scalar], variables: Sequence[Scalar]
    ) -> list[list[Scalar]]:
        return [self.gradient(output, variables) for output in outputs]

    def directional(
        self, outputs: Sequence[Scalar], variables: Sequence[Scalar], rates: Sequence[Scalar]
    ) -> list[Scalar]:
        return [sum(map(operator.mul, row, rates)) for row in self.jacobian(outputs, variables)]


def _atoms(values: Iterable[Value], angles: Iterable[Value]) -> list[Atom]:
    """Return the variables that these need, by a dry run in which each is 1."""
    found: dict[Atom, int] = {}
    for convert, texts in ((_polynomial, values), (_cos_sin, angles)):
        for text in texts:
            convert(tree_of(text), lambda atom: found.setdefault(atom, 1))
    return sorted(found)


def _polynomial(tree: ExpressionTree, variable: Lookup) -> Scalar:
    """What is no polynomial of the symbols, such as a square root, is a variable of its own."""
    match tree:
        case float():
            return rational(tree)
        case Operation("+" | "-" | "*" | "neg" as op, args):
            return ARITHMETIC[op](*(_polynomial(arg, variable) for arg in args))
        case Operation("/", (a, float() as b)):
            return _polynomial(a, variable) * (1 / rational(b))
        case Operation("/", (a, b)):
            return _polynomial(a, variable) * variable(("value", to_text(combine("/", 1.0, b))))
        case Operation("^", (a, float() as n)) if n.is_integer() and n >= 0:
            return functools.reduce(operator.mul, [_polynomial(a, variable)] * int(n), 1)
        case Operation("cos" | "sin" as op, (angle,)):
            return _cos_sin(angle, variable)[op == "sin"]
    return variable(("value", to_text(tree)))


def _cos_sin(angle: ExpressionTree, variable: Lookup) -> tuple[Any, Any]:
    match angle:
        case float():
            return on_circle(angle)
        case Operation("neg", (a,)):
            cos, sin = _cos_sin(a, variable)
            return cos, -sin
        case Operation("+" | "-" as op, (a, b)):
            added = b if op == "+" else combine("neg", b)
            return _add_angles(_cos_sin(a, variable), _cos_sin(added, variable))
    return variable(("cos", to_text(angle))), variable(("sin", to_text(angle)))


def _add_angles(a: tuple[Scalar, Scalar], b: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
    return a[0] * b[0] - a[1] * b[1], a[1] * b[0] + a[0] * b[1]


def _near(x: float) -> Any:
    """Return a fraction within rounding of `x`, with about half the digits of its decimal."""
    for digits in (9, 17):
        fraction = Fraction(x).limit_denominator(10**digits)
        if abs(fraction - Fraction(x)) < 3e-16:
            break
    return fmpq(*fraction.as_integer_ratio())


def on_circle(angle: float) -> tuple[Any, Any]:
    """Return a cosine and a sine whose squares sum to 1, through the tangent of half the angle."""
    if exact := quarter_turn(angle):
        return exact
    quarters = round(angle / (math.pi / 2))
    t = _near(math.tan((angle - quarters * math.pi / 2) / 2))
    cos, sin = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)
    return ((cos, sin), (-sin, cos), (-cos, -sin), (sin, -cos))[quarters % 4]


def on_sphere(axis: Sequence[float]) -> tuple[Any, ...]:
    """Return a unit vector, through the stereographic projection from the farthest pole."""
    k = max(range(3), key=lambda i: abs(axis[i]))
    flat = [0 if i == k else _near(x / (1 + abs(axis[k]))) for i, x in enumerate(axis)]
    r = sum(x * x for x in flat)
    height = (1 - r) / (1 + r) * (1 if axis[k] > 0 else -1)
    return tuple(height if i == k else 2 * x / (1 + r) for i, x in enumerate(flat))
