"""Read the UR5 out of CoppeliaSim's open scene, derive G(q), and hold the arm by torque alone.

Start CoppeliaSim first. If it is not at localhost:23000, set TAMING_COPPELIASIM=HOST:PORT.
"""

import numpy as np

import taming

robot = taming.load("coppeliasim:/UR5")
dyn = taming.WorkflowFacade(robot, kinematics="dh", dynamics="lagrangian").compile()
q0 = np.array([0.3, 0.9, -0.7, 0.4, 0.5, -0.2])  # At zero the arm points straight up, and G = 0.
print("G(q0) =", dyn.gravity(q0).round(4), "N m")

with taming.open_simulator("coppeliasim", robot, dt=0.005) as simulator:
    simulator.reset(taming.JointState(q0, np.zeros(6)))
    for second in range(1, 5):
        for _ in range(200):
            simulator.step(dyn.gravity(simulator.read().q))
        drift = np.degrees(abs(simulator.read().q - q0).max())
        print(f"{second} s: drift {drift:.1e}°, measured", simulator.measured_torque().round(4))
