"""Size a shoulder motor: 10,000 variants of the UR5 along one motion, with one compilation."""

import time

import numpy as np
from matplotlib.figure import Figure

import taming

DESIGNS, SAMPLES = 10_000, 200
UPPER, FORE = 0.425, 0.39225  # The UR5's own link lengths [m].

ur5 = taming.load("ur5")
symbols = {}
# A link is a tube: its mass, and the distance to its centre of mass, grow with its length.
for link, joint, name, length in [
    ("upper_arm_link", "elbow_joint", "upper", UPPER),
    ("forearm_link", "wrist_1_joint", "fore", FORE),
]:
    inertial, origin = ur5.link(link).inertial, ur5.joint(joint).origin.xyz
    along = int(np.argmax(np.abs(origin)))
    symbols[f"{joint}.{'xyz'[along]}"] = f"{origin[along] / length} * {name}"
    symbols[f"{link}.c{'xyz'[along]}"] = f"{inertial.com[along] / length} * {name}"
    symbols[f"{link}.mass"] = f"{inertial.mass / length} * {name}"
dyn = ur5.with_symbols(symbols).with_payload("tool0", "payload").compile()

poses = np.radians([[0, -90, 90, -90, -90, 0], [60, -10, 10, -90, -90, 0]])
motion = taming.joint_trajectory(ur5, poses, duration=1.2)
_, q, qd, qdd = motion.at(np.linspace(0, motion.duration, SAMPLES))

# The shape (designs, 1) broadcasts against the motion's (samples,).
upper, fore, payload = (
    np.random.default_rng(0)
    .uniform([0.25, 0.2, 0], [0.8, 0.7, 10], (DESIGNS, 1, 3))
    .transpose(2, 0, 1)
)
start = time.perf_counter()
tau = dyn.inverse(q, qd, qdd, parameters={"upper": upper, "fore": fore, "payload": payload})
print(f"{DESIGNS:,} designs at {SAMPLES} times took {time.perf_counter() - start:.2f} s.")

peak, reach = np.abs(tau[..., 1]).max(axis=1), (upper + fore).ravel()
limit = ur5.joint("shoulder_lift_joint").limits.effort
print(f"{np.mean(peak <= limit):.0%} of them stay within the UR5's {limit:g} N m.")

figure = Figure(layout="constrained")
axes = figure.subplots()
points = axes.scatter(reach, peak, 4, payload.ravel(), linewidths=0)
axes.axhline(limit, color="black", linestyle="--", label="the UR5's limit")
axes.set(xlabel="reach of the two long links [m]", ylabel="peak shoulder torque [N m]")
axes.legend()
figure.colorbar(points, label="payload [kg]")
figure.savefig("design_sweep.png", dpi=150)
print("Wrote design_sweep.png")
