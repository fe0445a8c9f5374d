"""The kinds of study by name, and the validation of a scene's keys as one of them."""

from collections.abc import Mapping
from typing import Any

from taming.errors import InputError, suggestion
from taming.studies.kinds.chaos.bifurcation import BifurcationStudy
from taming.studies.kinds.chaos.ensemble import FlipsStudy, StoppingStudy
from taming.studies.kinds.chaos.lyapunov import LyapunovStudy
from taming.studies.kinds.chaos.poincare import PoincareStudy
from taming.studies.kinds.chaos.trajectory import TrajectoryStudy
from taming.studies.kinds.maps.basins import BasinsStudy
from taming.studies.kinds.maps.cascade import CascadeStudy
from taming.studies.kinds.maps.continuation import ContinuationStudy
from taming.studies.kinds.slip.basins import SlipBasins
from taming.studies.kinds.slip.cascade import SlipCascade
from taming.studies.kinds.slip.gaits import SlipGaits
from taming.studies.kinds.slip.run import SlipRun
from taming.studies.study import USER_KINDS, Study
from taming.support.validation import Context, validate

_BUNDLED: tuple[type[Study], ...] = (
    TrajectoryStudy,
    PoincareStudy,
    LyapunovStudy,
    BifurcationStudy,
    StoppingStudy,
    FlipsStudy,
    ContinuationStudy,
    CascadeStudy,
    BasinsStudy,
    SlipRun,
    SlipGaits,
    SlipCascade,
    SlipBasins,
)


def study_kinds() -> dict[str, type[Study]]:
    """Return the bundled kinds and those that this process defines, which win a shared name."""
    return {kind.model_fields["kind"].default: kind for kind in _BUNDLED} | USER_KINDS


def parse_study(keys: Mapping[str, Any], source: str, context: Context) -> Study:
    """Validate a scene's keys as their `kind`. Messages begin with `source`."""
    kind, kinds = str(keys.get("kind", "")).lower(), study_kinds()
    if kind not in kinds:
        cure = suggestion(kind, sorted(kinds))
        raise InputError(f"{source}: no kind of study is called {kind!r}. {cure}")
    return validate(kinds[kind], dict(keys), source, context=context)
