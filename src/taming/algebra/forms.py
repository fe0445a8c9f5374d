"""Linear forms of the coordinates, such as q2 + q3."""

from collections import defaultdict
from collections.abc import Iterable

from taming.algebra.scalars import LinearForm


def mix(*parts: tuple[float, LinearForm]) -> LinearForm:
    """Return Σ factor · form."""
    total: dict[int, float] = defaultdict(float)
    for factor, form in parts:
        for i, k in form:
            total[i] += factor * k
    return tuple((i, k) for i, k in sorted(total.items()) if abs(k) > 1e-12)


def unsigned(form: LinearForm) -> tuple[int, LinearForm]:
    """Return s = ±1 and f, where `form` is s f and f starts with a positive factor."""
    return (-1, mix((-1, form))) if form and form[0][1] < 0 else (1, form)


def groups(forms: Iterable[LinearForm]) -> dict[int, int]:
    """Label the coordinates, so that those that meet in some form have one label."""
    label: dict[int, int] = {}
    for form in forms:
        joined = {label.setdefault(i, i) for i, _ in form}
        label = {i: min(joined) if old in joined else old for i, old in label.items()}
    return label
