"""Values from Taylor integration in 80- and 128-bit floats. The file states its conventions."""

import json
from pathlib import Path

import numpy as np

VALUES = json.loads(Path(__file__).with_name("pendulums.json").read_text())
DOUBLE = VALUES["double_pendulum"]
MODELS = ["simple", "compound"]


def at_rest(degrees):
    return np.radians([*degrees, 0, 0])
