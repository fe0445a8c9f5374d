"""Let CoppeliaSim's UR5 fall under zero torque, which shows that its motors are really off.

Start CoppeliaSim first. If it is not at localhost:23000, set TAMING_COPPELIASIM=HOST:PORT.
"""

import numpy as np

import taming

robot = taming.load("coppeliasim:/UR5")
q0 = np.array([0.3, 0.9, -0.7, 0.4, 0.5, -0.2])  # At zero the arm points straight up.

with taming.open_simulator("coppeliasim", robot, dt=0.005) as simulator:
    simulator.reset(taming.JointState(q0, np.zeros(6)))
    for tenth in range(1, 11):
        for _ in range(20):
            simulator.step(np.zeros(6))
        print(f"{tenth / 10:.1f} s: moved by", np.degrees(simulator.read().q - q0).round(1), "°")
