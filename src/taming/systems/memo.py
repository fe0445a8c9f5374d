"""Memory of what was traced or compiled, keyed by arithmetic and not by identity."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_KEPT = 32


def by_structure(build: Callable[P, T]) -> Callable[P, T]:
    """Remember the latest results under the arguments' repr, which for a formula is its digest.

    So a system that was pickled, or built again, finds its code; and threads share one build.
    """
    known: OrderedDict[str, T] = OrderedDict()
    lock = threading.RLock()

    @functools.wraps(build)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> T:
        key = repr((args, kwargs))
        with lock:
            if key not in known:
                known[key] = build(*args, **kwargs)
                if len(known) > _KEPT:
                    known.popitem(last=False)
            known.move_to_end(key)
            return known[key]

    return remembered
