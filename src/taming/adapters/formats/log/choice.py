"""Which of the columns that were understood stand for each joint."""

import difflib
from collections.abc import Sequence
from typing import TypeAlias

from taming.adapters.formats.log.names import Column, words_of
from taming.errors import InputError

Chosen: TypeAlias = dict[str, list[Column]]
"""For each quantity that the log has, its columns in joint order. Those of "t" are to be added."""

_LABELS = {"q": "position", "tau": "torque"}


def choose(
    columns: Sequence[Column], joints: Sequence[str], header: Sequence[str], drives: bool, at: str
) -> Chosen:
    """Prefer what was measured to what was commanded. With `drives`, a link's sensor comes last."""
    columns = _numbered(columns, joints, at)
    kinds = (
        ["measured", "", "commanded", "sensor"]
        if drives
        else ["sensor", "measured", "", "commanded"]
    )
    chosen = {"t": _clock([column for column in columns if column.quantity == "t"])}
    for quantity in ("q", "tau", "qd", "qdd"):
        order = kinds if quantity == "tau" else ["measured", ""]
        own = [c for c in columns if c.quantity == quantity and c.kind in order]
        best = [_best([c for c in own if c.joint == joint], order, at) for joint in joints]
        missing = [joint for joint, column in zip(joints, best, strict=True) if not column]
        if missing and quantity in _LABELS:
            understood = {column.name for column in own}
            others = [name.strip() for name in header if name.strip() not in understood]
            raise InputError(f"{at}: {_absent(quantity, missing, len(joints), others)}")
        chosen[quantity] = [] if missing else [column for column in best if column]
    return {quantity: found for quantity, found in chosen.items() if found}


def _numbered(columns: Sequence[Column], joints: Sequence[str], at: str) -> list[Column]:
    """Give a joint to each column that has only a number: its own, or its place from 0 or 1."""
    loose = [column for column in columns if isinstance(column.joint, int)]
    ends = {int(w[-1]): j for j in joints if (w := words_of(j)) and w[-1].isdecimal()}
    result = [column for column in columns if column not in loose]
    for quantity in dict.fromkeys(column.quantity for column in loose):
        own = [column for column in loose if column.quantity == quantity]
        numbers = sorted({int(column.joint or 0) for column in own})
        if len(numbers) > len(joints) and not any(c.quantity == quantity for c in result):
            raise InputError(
                f"{at}: {own[0].name!r} to {own[-1].name!r} count {len(numbers)} joints, but the "
                f"robot has {len(joints)}: {', '.join(joints)}. Name the columns after these."
            )
        by_place = dict(enumerate(joints, min(numbers[0], 1)))
        joint_of = ends if sorted(ends) == numbers and len(ends) == len(joints) else by_place
        named = {column.joint for column in result if column.quantity == quantity}
        renamed = (c._replace(joint=joint_of.get(int(c.joint or 0))) for c in own)
        result += [column for column in renamed if column.joint not in named]
    return result


def _best(columns: Sequence[Column], order: Sequence[str], at: str) -> Column | None:
    ranked = sorted(columns, key=lambda column: order.index(column.kind))
    if len(ranked) > 1 and ranked[0].kind == ranked[1].kind:
        first, second = (f"{c.name!r} (column {c.place + 1})" for c in ranked[:2])
        raise InputError(
            f"{at}: both {first} and {second} could be {ranked[0].quantity} of joint "
            f"{ranked[0].joint!r}. Remove or rename one (--rename OLD=NEW)."
        )
    return ranked[0] if ranked else None


def _clock(columns: Sequence[Column]) -> list[Column]:
    """Prefer a sensor's own stamp. ROS splits it into seconds and nanoseconds."""
    stamps = [column for column in columns if "stamp" in words_of(column.name)]
    if [column.unit for column in stamps] == [1, 1e-9]:
        return stamps
    return (stamps or sorted(columns, key=lambda column: "date" in words_of(column.name)))[:1]


def _absent(quantity: str, missing: Sequence[str], count: int, others: Sequence[str]) -> str:
    wanted = f"{quantity}_{missing[0]}"
    close = difflib.get_close_matches(wanted, others, n=3, cutoff=0.2)
    lock = " A joint that stayed still can be left out (--lock JOINT=POSITION)."
    return (
        f"no column holds the {_LABELS[quantity]} of {', '.join(missing[:8])}. Name one like "
        f"{wanted!r} or '{quantity}1', with any unit in brackets, or pass --rename OLD=NEW."
        + (f" The nearest names are {', '.join(map(repr, close))}." if close else "")
        + (lock if len(missing) < count and quantity == "q" else "")
    )
