"""Exact polynomials over the rationals, reduced modulo cos² + sin² − 1 and |quaternion|² − 1.

That remainder is a canonical form: equal functions are equal polynomials, with no simplifying.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mpoly_ctx

from taming.errors import TooLargeError

# What a variable stands for: its kind, such as "qd" or "cos", and what it is that kind of.
Atom: TypeAlias = tuple[str, Any]
Monomial: TypeAlias = tuple[tuple[Atom, int], ...]

# What a derivation may handle, and hold at once, for each term that its result may have.
_WORK_PER_TERM, _BYTES_PER_TERM = 120, 1000


@functools.lru_cache(maxsize=4096)
def rational(x: float) -> Any:
    """Return the simple fraction, or else the decimal, that `x` was rounded from."""
    simple = Fraction(x).limit_denominator(1000)
    return fmpq(*(simple if float(simple) == x else Fraction(repr(x))).as_integer_ratio())


def to_float(number: Any) -> float:
    """Return the nearest float to a coefficient. Before 0.9, float() refuses flint's rationals."""
    return int(number.p) / int(number.q) if isinstance(number, fmpq) else float(number)


class Ring:
    """The polynomials in `atoms`, and in the sine and the cosine of each of `angles`.

    Each of `spheres` is four of the atoms, in their order, whose squares sum to 1.

    It raises `TooLargeError` rather than take more time or memory than a result of `max_terms`
    terms should need.
    """

    def __init__(
        self,
        angles: Sequence[Any],
        atoms: Sequence[Atom],
        max_terms: int,
        spheres: Sequence[Sequence[Atom]] = (),
    ) -> None:
        self.atoms = [*((kind, angle) for angle in angles for kind in ("sin", "cos")), *atoms]
        self._index = {atom: i for i, atom in enumerate(self.atoms)}
        self._context = fmpq_mpoly_ctx.get(("x", len(self.atoms)), "lex")
        self._generators = x = self._context.gens()
        units = [*((("sin", angle), ("cos", angle)) for angle in angles), *spheres]
        self._relations = [sum(x[self._index[atom]] ** 2 for atom in unit) - 1 for unit in units]
        self._bits = {unit[0]: 1 << k for k, unit in enumerate(units)}
        self._max_terms, self.held = max_terms, 0
        self.renew()

    def renew(self) -> None:
        """Allow the time for one more result."""
        self._work_left = _WORK_PER_TERM * self._max_terms

    def variable(self, atom: Atom) -> Polynomial:
        return Polynomial(self, self._generators[self._index[atom]], self._bits.get(atom, 0))

    def spend(self, raw: Any, times: int = 1) -> int:
        """Count the work on `times` copies of `raw`, and return about how many bytes they take."""
        terms = len(raw) * times
        bits = raw.leading_coefficient().height_bits() if terms > 32 else 0
        size = terms * (32 + bits // 8 + len(self.atoms))
        self._work_left -= terms + size // 128
        if self._work_left < 0 or self.held + size // 4 > _BYTES_PER_TERM * self._max_terms:
            raise TooLargeError("its derivation grew past the limit")
        return size

    def reduced(self, raw: Any, squared: int) -> Any:
        """Return `raw` without squares of the sines that the bits of `squared` name."""
        while squared:
            k = squared.bit_length() - 1
            raw %= self._relations[k]
            squared ^= 1 << k
            self.spend(raw)
        return raw

    def partial(self, f: Any, atom: Atom) -> Any:
        """Return ∂f/∂atom."""
        if not isinstance(f, Polynomial):
            return 0
        return Polynomial(self, f.raw.derivative(self._index[atom]), f.sines)

    def turned(self, f: Any, angle: Any) -> Any:
        """Return ∂f/∂angle, which is cos ∂f/∂sin − sin ∂f/∂cos."""
        sin, cos = ("sin", angle), ("cos", angle)
        return self.variable(cos) * self.partial(f, sin) - self.variable(sin) * self.partial(f, cos)

    def substituted(self, f: Any, values: Mapping[Atom, int]) -> Any:
        """Return `f` with whole numbers in place of some variables."""
        if not isinstance(f, Polynomial):
            return f
        raw = f.raw.subs({self._index[atom]: value for atom, value in values.items()})
        return Polynomial(self, raw, f.sines)

    def terms(self, f: Any) -> Iterator[tuple[Monomial, Any]]:
        """Yield each term's variables with their powers, and its coefficient."""
        if not isinstance(f, Polynomial):
            yield from [((), f)] if f else []
            return
        # Exponent vectors list every variable, used or not. The text is ten times quicker to read.
        powers = _Powers(self.atoms)
        texts = f.raw.str().replace(" - ", " + ").lstrip("-").split(" + ")
        for text, coefficient in zip(texts, f.raw.coeffs(), strict=False):
            yield tuple([powers[x] for x in text.split("*") if x[0] == "x"]), coefficient


class _Powers(dict[str, tuple[Atom, int]]):
    def __init__(self, atoms: Sequence[Atom]) -> None:
        self._atoms = atoms

    def __missing__(self, text: str) -> tuple[Atom, int]:
        index, _, power = text[1:].partition("^")
        return self.setdefault(text, (self._atoms[int(index)], int(power or 1)))


class Polynomial:
    """An element of a `Ring`. It mixes with integers and with flint's rationals.

    Bit k of `sines` is set if it may hold the sine of angle k: only there can a product need work.
    The scalar parts of quaternions follow the angles.
    """

    __slots__ = ("raw", "ring", "sines", "size")

    def __init__(self, ring: Ring, raw: Any, sines: int) -> None:
        self.ring, self.raw, self.sines, self.size = ring, raw, sines, 0
        self.size = ring.spend(raw)
        ring.held += self.size

    def __del__(self) -> None:
        self.ring.held -= self.size

    def __len__(self) -> int:
        return len(self.raw)

    def __neg__(self) -> Polynomial:
        return Polynomial(self.ring, -self.raw, self.sines)

    def __add__(self, other: Any) -> Any:
        if not other:
            return self
        if isinstance(other, Polynomial):
            return Polynomial(self.ring, self.raw + other.raw, self.sines | other.sines) or 0
        return Polynomial(self.ring, self.raw + _exact(other), self.sines)

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Polynomial):
            return Polynomial(self.ring, self.raw - other.raw, self.sines | other.sines) or 0
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        if not other or not self:
            return 0
        if not isinstance(other, Polynomial):
            return (
                self if other == 1 else Polynomial(self.ring, self.raw * _exact(other), self.sines)
            )
        self.ring.spend(self.raw, len(other))
        raw = self.ring.reduced(self.raw * other.raw, self.sines & other.sines)
        return Polynomial(self.ring, raw, self.sines | other.sines)

    def __truediv__(self, divisor: Any) -> Any:
        return self * (fmpq(1) / _exact(divisor))

    def __pow__(self, exponent: int) -> Any:
        if not isinstance(exponent, int) or exponent < 0:
            return NotImplemented
        return math.prod([self] * exponent)

    __radd__ = __add__
    __rmul__ = __mul__


def _exact(number: Any) -> Any:
    return rational(float(number)) if isinstance(number, float) else number
