"""C for the gravity torque of a Panda with a tool, checked by holding the arm in a simulator.

Give it your Panda's URDF. By default it takes the one in the package example-robot-data.
"""

import ctypes
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

import taming

packaged = Path(sysconfig.get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
urdf = sys.argv[1] if len(sys.argv) > 1 else packaged / "panda_description/urdf/panda.urdf"

arm = taming.load(urdf).with_locked(["panda_finger_joint1"]).replace(name="panda")
workflow = taming.WorkflowFacade(arm.with_payload("panda_hand", mass=1.2, com=(0.02, 0, 0.15)))
workflow.export("panda_gravity.c", functions=["gravity"])

subprocess.run(
    ["cc", "-O2", "-shared", "-fPIC", "panda_gravity.c", "-o", "panda.so", "-lm"], check=True
)
library = ctypes.CDLL("./panda.so")


def gravity_from_c(state, goal):
    tau = np.empty(7)
    library.panda_gravity(state.q.ctypes, tau.ctypes)
    return tau


run = workflow.run(gravity_from_c, duration=4.0, q0=[0, 0.5, 0, -1.5, 0, 2, 0.8])
drift = np.degrees(np.abs(run.q - run.q[0]).max())
print(f"In {run.simulator}, the C code holds the arm within {drift:.1e} degrees.")
sys.exit(0 if drift < 1e-4 else 1)
