"""sin, cos, exp, log and atan2 as vector instructions, within 2 units in the last place.

Each reduces its argument to a short interval and evaluates a Chebyshev fit there (made with
`mpmath.chebyfit`). No lane's result depends on another lane, so every width gives the same bits.
Only the sine and the cosine have a form in single precision. The others need double precision.
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

from taming.compiler.llvm.code import Code, Operand

# Adding this rounds to an integer, and leaves that integer in the low bits of the sum.
_ROUND = 1.5 * 2.0**52
# Each constant as a sum of doubles.
_HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)
_LOG_2 = (math.log(2), 2.3190468138462996e-17)

# fmt: off
_SIN = (  # (sin r - r) / r³ in r², |r| <= π/4
    -0.16666666666666666, 0.008333333333330925, -0.00019841269836722418, 2.755731608381636e-06,
    -2.5051127944014188e-08, 1.5917848524808262e-10,
)
_COS = (  # cos r in r², |r| <= π/4
    1.0, -0.5, 0.041666666666666664, -0.0013888888888887382, 2.480158729874307e-05,
    -2.7557317260008837e-07, 2.0876143827993133e-09, -1.1382456778061306e-11,
)
_EXP = (  # exp r, |r| <= log(2)/2
    1.0, 1.0, 0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065,
    0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05, 2.7557268480310024e-06,
    2.7620075879983367e-07, 2.5100375832561234e-08,
)
_LOG = (  # (2 atanh s - 2 s) / s³ in s², |s| <= 3 - 2√2
    0.666666666666667, 0.39999999999899505, 0.28571428625975487, 0.2222221113479508,
    0.18182889125261723, 0.15331721600556042, 0.14616449685043406,
)
_ATAN = (  # (atan t - t) / t³ in t², |t| <= tan(π/8)
    -0.3333333333333333, 0.1999999999999552, -0.14285714284666542, 0.11111111015256361,
    -0.09090904578123903, 0.07692183190826087, -0.06664511447381948, 0.0585814891280221,
    -0.0508544973794026, 0.03923165829558719, -0.01917688711906226,
)
# fmt: on


class _Circle(NamedTuple):
    """The constants of the sine and the cosine in one precision.

    Past the angle `huge` the quotient by π/2 is too coarse, and the C library reduces it.
    """

    round: float
    half_pi: Sequence[float]
    sin: Sequence[float]
    cos: Sequence[float]
    huge: float


_CIRCLES = {
    64: _Circle(_ROUND, _HALF_PI, _SIN, _COS, 2.0**40),
    32: _Circle(
        1.5 * 2.0**23,
        (1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15),
        (-0.166666642, 0.00833274797, -0.000195878907),
        (1.0, -0.5, 0.0416666158, -0.0013886618, 2.43798313e-05),
        2.0**14,
    ),
}


def sincos(code: Code, angles: Sequence[Operand]) -> list[tuple[str, str]]:
    """Return the sine and cosine of each angle. Their steps alternate, to overlap in the core."""
    angles, circle = _without_huge(code, angles), _CIRCLES[code.bits]
    rounded = [code.fma(x, 2 / math.pi, circle.round) for x in angles]
    turns = [code.binary("fsub", k, circle.round) for k in rounded]
    for part in circle.half_pi:
        angles = [code.fma(k, -part, x) for k, x in zip(turns, angles, strict=True)]
    squares = [code.binary("fmul", r, r) for r in angles]
    tails = _polynomials(code, circle.sin, squares)
    cosines = _polynomials(code, circle.cos, squares)
    return [
        _in_quadrant(code, code.fma(code.binary("fmul", r, z), tail, r), cosine, _bits(code, k))
        for r, z, tail, cosine, k in zip(angles, squares, tails, cosines, rounded, strict=True)
    ]


def exp(code: Code, x: Operand) -> str:
    x = code.select(code.compare("olt", x, -746.0), -746.0, x)
    x = code.select(code.compare("ogt", x, 710.0), 710.0, x)
    k = code.binary("fsub", code.fma(x, 1 / math.log(2), _ROUND), _ROUND)
    for part in _LOG_2:
        x = code.fma(k, -part, x)
    (result,) = _polynomials(code, _EXP, [x])
    # 2^k may be no double even where the result is one, so it is applied in two halves.
    half = code.binary("fsub", code.fma(k, 0.5, _ROUND), _ROUND)
    for power in (half, code.binary("fsub", k, half)):
        exponent = _bits(code, code.binary("fadd", power, _ROUND + 1023))
        result = code.binary("fmul", result, _real(code, _integer(code, "shl", exponent, 52)))
    return result


def log(code: Code, x: Operand) -> str:
    subnormal = code.compare("olt", x, sys.float_info.min)
    bits = _bits(code, code.select(subnormal, code.binary("fmul", x, 2.0**54), x))
    # x = 2^k (1 + f), with 1 + f between √½ and √2.
    one, root_half = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
    bits = _integer(code, "add", bits, one - root_half)
    mantissa = _integer(code, "add", _integer(code, "and", bits, 2**52 - 1), root_half)
    biased = _integer(code, "or", _integer(code, "lshr", bits, 52), _bits(code, _ROUND))
    bias = code.select(subnormal, _ROUND + 1023 + 54, _ROUND + 1023)
    k = code.binary("fsub", _real(code, biased), bias)
    f = code.binary("fsub", _real(code, mantissa), 1.0)
    # log(1 + f) = 2 atanh s, where s = f / (2 + f) and 2 s = f - s f.
    s = code.binary("fdiv", f, code.binary("fadd", f, 2.0))
    z = code.binary("fmul", s, s)
    result = code.fma(s, code.fma(z, _polynomials(code, _LOG, [z])[0], code.negate(f)), f)
    for part in reversed(_LOG_2):
        result = code.fma(k, part, result)
    result = code.select(code.compare("oeq", x, math.inf), math.inf, result)
    result = code.select(code.compare("oeq", x, 0.0), -math.inf, result)
    return code.select(code.compare("ult", x, 0.0), math.nan, result)


def atan2(code: Code, y: Operand, x: Operand) -> str:
    rise, run = code.intrinsic("fabs", y), code.intrinsic("fabs", x)
    steep = code.compare("ogt", rise, run)
    t = code.binary("fdiv", code.select(steep, run, rise), code.select(steep, rise, run))
    t = code.select(code.compare("oeq", rise, run), 1.0, t)  # ∞ / ∞
    t = code.select(code.compare("oeq", code.binary("fadd", rise, run), 0.0), 0.0, t)  # 0 / 0
    # atan t = π/4 + atan((t - 1) / (t + 1))
    wide = code.compare("ogt", t, math.tan(math.pi / 8))
    turned = code.binary("fdiv", code.binary("fsub", t, 1.0), code.binary("fadd", t, 1.0))
    t = code.select(wide, turned, t)
    z = code.binary("fmul", t, t)
    angle = code.fma(code.binary("fmul", t, z), _polynomials(code, _ATAN, [z])[0], t)
    angle = code.select(wide, _plus_right_angles(code, angle, 0.5), angle)
    angle = code.select(steep, _plus_right_angles(code, code.negate(angle), 1), angle)
    backward = _integer(code, "icmp slt", _bits(code, x), 0)
    angle = code.select(backward, _plus_right_angles(code, code.negate(angle), 2), angle)
    return code.intrinsic("copysign", angle, y)


def _without_huge(code: Code, angles: Sequence[Operand]) -> list[str]:
    """Return the angles, with any that is huge replaced by its equal between -π and π."""
    huge = _CIRCLES[code.bits].huge
    masks = [code.compare("ogt", code.intrinsic("fabs", x), huge) for x in angles]
    anywhere = masks[0]
    for mask in masks[1:]:
        anywhere = code.let(f"or {code.mask} {anywhere}, {mask}")
    room, before = code.variable(f"[{len(angles)} x {code.real}]"), code.block
    with code.when(code.any(anywhere), rare=True):
        for i, x in enumerate(angles):
            code.store(x, room, i)
        with code.count(0, len(angles) * code.width) as lane:
            _reduce_in_place(code, code.address(room, lane))
        reduced, rare = [code.load(room, i) for i in range(len(angles))], code.block
    return [
        code.let(f"phi {code.real} [{code.constant(x)}, %{before}], [{r}, %{rare}]")
        for x, r in zip(angles, reduced, strict=True)
    ]


def _reduce_in_place(code: Code, address: str) -> None:
    is_single, x = code.bits == 32, code.let(f"load {code.scalar}, ptr {address}")
    if is_single:
        x = code.let(f"fpext float {x} to double")
    size = code.let(f"call double @llvm.fabs.f64(double {x})")
    with code.when(code.let(f"fcmp ogt double {size}, {_CIRCLES[code.bits].huge}")):
        s, c = (code.let(f"call double @llvm.{f}.f64(double {x})") for f in ("sin", "cos"))
        angle = code.let(f"call double @llvm.atan2.f64(double {s}, double {c})")
        if is_single:
            angle = code.let(f"fptrunc double {angle} to float")
        code.do(f"store {code.scalar} {angle}, ptr {address}")


def _in_quadrant(code: Code, sine: str, cosine: str, turns: str) -> tuple[str, str]:
    """Return the sine and cosine of an angle that is larger by `turns` right angles."""
    sign = code.bits - 1
    low, high = _integer(code, "shl", turns, sign), _integer(code, "shl", turns, sign - 1)
    odd, high = _integer(code, "icmp slt", low, 0), _integer(code, "and", high, -(2**sign))
    sine, cosine = code.select(odd, cosine, sine), code.select(odd, sine, cosine)
    return (
        _real(code, _integer(code, "xor", _bits(code, sine), high)),
        _real(code, _integer(code, "xor", _bits(code, cosine), _integer(code, "xor", high, low))),
    )


def _plus_right_angles(code: Code, angle: Operand, count: float) -> str:
    return code.binary("fadd", code.binary("fadd", angle, count * _HALF_PI[1]), count * _HALF_PI[0])


def _polynomials(code: Code, coefficients: Sequence[float], points: Sequence[str]) -> list[str]:
    """Return Σ coefficients[i] xⁱ at each of `points`, by Horner's rule."""
    sums = [code.constant(coefficients[-1])] * len(points)
    for coefficient in reversed(coefficients[:-1]):
        sums = [code.fma(total, x, coefficient) for total, x in zip(sums, points, strict=True)]
    return sums


def _integer(code: Code, operation: str, a: str, b: str | int) -> str:
    operand = b if isinstance(b, str) else f"splat (i{code.bits} {b})"
    return code.let(f"{operation} {code.integer} {a}, {operand}")


def _bits(code: Code, x: Operand) -> str:
    return code.let(f"bitcast {code.real} {code.constant(x)} to {code.integer}")


def _real(code: Code, bits: str) -> str:
    return code.let(f"bitcast {code.integer} {bits} to {code.real}")
