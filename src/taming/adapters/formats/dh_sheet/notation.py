"""The notation of published DH tables: Greek letters, subscripts, units and a little LaTeX."""

import math
import re
import unicodedata
from typing import NamedTuple

from taming.algebra.expressions import (
    ExpressionTree,
    Operation,
    combine,
    substitute,
    tree_of,
)
from taming.errors import InputError, suggestion


class Unit(NamedTuple):
    """A number in this unit, times `times` and over `over`, is in SI units."""

    measure: str
    times: float = 1.0
    over: float = 1.0


DEGREE, MILLIMETRE = Unit("angle", math.pi, 180), Unit("length", 1, 1000)
UNITS = {
    **dict.fromkeys(("°", "deg", "degree", "degrees"), DEGREE),
    **dict.fromkeys(("rad", "radian", "radians"), Unit("angle")),
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), Unit("length")),
    **dict.fromkeys(("mm", "millimeters", "millimetres"), MILLIMETRE),
    **dict.fromkeys(("in", "inch", "inches"), Unit("length", 254, 10_000)),
    "cm": Unit("length", 1, 100),
    "kg": Unit("mass"),
    "g": Unit("mass", 1, 1000),
    "kgm2": Unit("inertia"),
    "kgmm2": Unit("inertia", 1, 1e6),
}
# What each column that holds numbers measures. An offset adds to theta.
MEASURES = dict.fromkeys(("alpha", "theta", "beta", "offset"), "angle")
MEASURES |= dict.fromkeys(("a", "d", "com"), "length") | {"mass": "mass", "inertia": "inertia"}

_HEADINGS = {
    "offset": r"(theta |joint |joint angle )?offset|theta ?0|(theta|q) (off|offset)",
    **{key: rf"(.* )?{key} ?[ijkn]?" for key in ("alpha", "theta", "beta", "a", "d")},
    "com": r"com|cent(er|re) of (mass|gravity)",
    "mass": r"(link )?mass",
    "inertia": r"inertia( matrix| tensor)?",
    "type": r"(joint )?type|sigma",
    "name": r"(joint )?name",
    "label": r"((joint|link|frame|axis|row) ?)?([ijkn#]|no|number|index|id)?|kinematics|dynamics",
}
_WORDS = {"twist": "alpha", "link twist": "alpha", "twist angle": "alpha", "link length": "a"}
_WORDS |= {"link offset": "d", "joint angle": "theta"}
_LETTERS = str.maketrans({"α": "alpha", "β": "beta", "θ": "theta", "Θ": "theta", "σ": "sigma"})
_SIGNS = str.maketrans({"º": "°", "˚": "°", "−": "-", "–": "-", "—": "-", "∗": "*", "⋆": "*"})
_NUMBER = r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PREVIOUS = r"[(_ ]*[ijkn] ?- ?1\)?"


class Heading(NamedTuple):
    """What a column holds, or None. `lags` is set by a subscript such as i − 1."""

    key: str | None
    unit: str = ""
    lags: bool = False


def plain(cell: str) -> str:
    """Return a cell without its markup: `$\\theta_{1} + 90^\\circ$` is `theta_1 + 90°`."""
    text = re.sub(r"\^\s*\{?\\circ\}?|\\degree|&deg;", "°", cell.translate(_SIGNS))
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).translate(_LETTERS)
    text = re.sub(r"\\[dt]?frac\s*\{([^{}]*)\}\s*\{([^{}]*)\}", r"(\1)/(\2)", text)
    text = re.sub(
        r"\\(mathrm|mathbf|text|textbf|left|right|[(),;!]|var)|</?(su[bp]|b|i)>", "", text
    )
    text = re.sub(r"&(alpha|beta|theta|pi);", r"\1", text).replace("<br>", " ")
    text = re.sub(r"[$`{}\\]", "", text.replace(r"\cdot", "*").replace(r"\ast", "*")).strip(" '\"")
    return " ".join(re.sub(r"(?<![\w)*])(\*\*?|__)(?=\S)(.+?)\1(?!\w)", r"\2", text).split())


def heading(cell: str) -> Heading:
    text, lags = re.subn(_PREVIOUS, " ", plain(cell).lower())
    text, unit = re.sub(r"\([ijkn]\)", " ", text).strip(), ""
    if match := re.fullmatch(r"(.+?)\s*(?:[(\[]\s*(?:in )?(.*?)\s*[)\]]|/\s*(\S+))", text):
        text, unit = match[1], match[2] or match[3] or ""
    elif (match := re.fullmatch(r"(.+?)(?: in |[ _,]+|(?=°))([^ _]+)", text)) and match[2] in UNITS:
        text, unit = match.groups()
    text = " ".join(re.sub(r"[_.*:]", " ", text).split())
    keys = (key for key, pattern in _HEADINGS.items() if re.fullmatch(pattern, text))
    return Heading(_WORDS.get(text) or next(keys, None), unit, bool(lags))


def unit_of(text: str, key: str) -> Unit | None:
    """Return the unit that `text` names for the column `key`. Empty text names none."""
    if not (name := re.sub(r"[\s\[\]()^*·.]", "", plain(text).lower())):
        return None
    known = [word for word, unit in UNITS.items() if unit.measure == MEASURES[key]]
    if name not in known:
        raise InputError(f"{text!r} is no unit of {key}. {suggestion(name, known)}")
    return UNITS[name]


def quantity(text: str, key: str, unit: Unit | None) -> ExpressionTree:
    """Return a cell in SI units. Its own units come before the column's, and symbols have none."""
    if text.lower() in ("", "n/a", "na", "none", "null"):
        raise InputError("it is empty. Write 0 where nothing moves or turns")
    if re.fullmatch(r"\([\d.,]+\)", text):
        raise InputError(f"the brackets in {text!r} may mean a minus sign. Write the plain number")
    if key == "theta" and re.fullmatch(rf"-?{_NUMBER}°? ?- ?\+?{_NUMBER}°?", text):
        raise InputError(f"{text!r} may be the joint's range. Write q, or q plus its offset")
    if unit is MILLIMETRE and re.search(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?!\d)", text):
        raise InputError(f"the comma in {text!r} may mark decimals or thousands. Leave it out")
    text = re.sub(r"(?<=\d),(?=\d)", ".", "0" if text == "-" else text.replace("π", "pi"))
    text = re.sub(rf"({_NUMBER}) ?(?=pi\b)", r"\1*", re.sub(r"\bP[iI]\b", "pi", text))
    if unit is DEGREE and re.search(r"\bpi\b", text):
        raise InputError(f"{text!r} is in radians, but its column in degrees. Use one unit")
    own: dict[str, ExpressionTree] = {}

    def set_aside(match: re.Match[str]) -> str:
        own[name := f"_{len(own)}"] = _scaled(float(match[1]), unit_of(match[2], key))
        return name

    with_unit = rf"({_NUMBER}) ?({'|'.join(sorted(UNITS, key=len, reverse=True))})(?!\w)"
    text = re.sub(with_unit, set_aside, re.sub(r"(?<=pi) ?rad\b|(?<=pi/\d) ?rad\b", "", text))
    return substitute(_scaled(tree_of(text), unit), own)


def _scaled(tree: ExpressionTree, unit: Unit | None) -> ExpressionTree:
    if unit and isinstance(tree, float):
        return tree * unit.times / unit.over
    if isinstance(tree, Operation) and tree.op in ("+", "-", "neg"):
        return combine(tree.op, *(_scaled(arg, unit) for arg in tree.args))
    return tree
