"""A fold, a cascade into chaos and a fractal basin, for one runner: only its angle varies."""

import matplotlib.pyplot as plt
import numpy as np

import taming

slip = taming.Slip(
    mass=80, leg_length=1, stiffness=3e3, angle=np.radians(37.1), energy=1100, mirror=True
)
span = np.radians([36.9, 37.5])
plt.rcParams.update({"font.family": "STIXGeneral", "mathtext.fontset": "stix"})
figure, axes = plt.subplot_mosaic(
    "AB;AB;AB;AB;AB;CC;DD;EE", figsize=(7.4, 6.2), layout="constrained"
)

# A fold gives birth to two families of gaits.
lower, upper, hop = taming.fixed_points(slip)
branch = taming.continue_orbit(lower, "angle", span)
(fold,), (doubling,) = branch.folds, branch.doublings
print(f"Fold at {np.degrees(fold.value):.6f}°")
angles, heights = np.degrees(branch.values), branch.states[:, 0]
stable = abs(branch.multipliers[:, 0]) < 1 + 1e-6
axes["A"].plot(angles, heights, "--", color="#d55e00", label="unstable")
axes["A"].plot(angles[stable], heights[stable], color="#0072b2", lw=2, label="stable")
for point, marker in (fold, "o"), (doubling, "D"):
    axes["A"].plot(np.degrees(point.value), point.state, "k" + marker, mfc="w", label=point.kind)
axes["A"].legend(frameon=False)

# The lower family doubles its period again and again, into chaos.
cascade = taming.doubling_cascade(doubling, span, count=5)
print("Doublings at", np.degrees(cascade.values), "with ratios", cascade.ratios)
angles = np.linspace(37.2, 37.3118, 600)
diagram = taming.bifurcation(slip, "angle", np.radians(angles), doubling.state + 1e-4, keep=200)
axes["B"].plot(angles.repeat(200), diagram.states.ravel(), "k.", ms=0.7, mew=0, alpha=0.5)
chaotic = slip.with_parameters(angle=np.radians(37.31))
exponent = taming.lyapunov(chaotic, doubling.state, 20_000, transient=100).exponents[0]
print(f"Lyapunov exponent at 37.31°: {exponent:.2f} per step")

# Around the hop back and forth, the stable gait's basin repeats, smaller by the hop's multiplier.
print(taming.uncertainty_exponent(slip, (slip.bounds[0, 0], 0.72)))
for zoom, name in enumerate("CDE"):
    offsets = np.linspace(-0.1085, 0.012, 20_000) / hop.multipliers[0] ** zoom
    basin = taming.basins(slip, {"apex_height": hop.state + offsets})
    axes[name].fill_between(1000 * offsets, basin.steps, color="#f2b45c", lw=0.4)
    axes[name].vlines(1000 * offsets[basin.survives], 0, 50, color="#0b3c66", lw=0.4)
    axes[name].set(xlim=1000 * offsets[[0, -1]], ylim=(0, 10), ylabel="steps")

titles = "Fold", "Cascade", "Basin at 37.1°: dark starts keep running, and the others fail"
for name, title in zip("ABC", titles, strict=True):
    axes[name].set_title(f"({name.lower()})  {title}", loc="left")
for name in "AB":
    axes[name].set(xlabel="touch-down angle [°]", ylabel="apex height [m]")
axes["E"].set_xlabel(f"apex height − {hop.state[0]:.6f} m  [mm]")
figure.savefig("running.png", dpi=150)
print("Wrote running.png")
