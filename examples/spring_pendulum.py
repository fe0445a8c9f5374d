"""A spring pendulum from its Lagrangian: its Poincaré section and its Lyapunov spectrum."""

import sympy as sp
from matplotlib.figure import Figure
from sympy.physics.mechanics import dynamicsymbols

import taming

r, theta = dynamicsymbols("r theta")
m, k, l, g = sp.symbols("m k l g")
kinetic = m * (r.diff() ** 2 + r**2 * theta.diff() ** 2) / 2
potential = k * (r - l) ** 2 / 2 - m * g * r * sp.cos(theta)

# With k = 3 m g / l it bounces twice as fast as it swings, and the two motions trade energy.
values = {m: 1, l: 1, g: 9.81, k: 3 * 9.81}
system = taming.from_lagrangian(kinetic - potential, [r, theta], parameters=values)

starts = taming.energy_starts(system, energy=-5, runs=48, bounds={"r": (0.3, 2.5), "theta": 0})
section = taming.poincare(system, starts, duration=1000, section="theta")
print(f"{len(section.t)} crossings; energy error {section.report.energy_error.max():.1e} J")

spectra = taming.lyapunov(system, starts, duration=300, tol=1e-9)
largest = spectra.exponents[:, 0]
for name, run in [("most regular", largest.argmin()), ("most chaotic", largest.argmax())]:
    print(f"{name}: {spectra.exponents[run].round(3)} ± {spectra.error[run, 0]:.3f} /s")

figure = Figure(layout="constrained")
axes = figure.subplots()
dots = axes.scatter(section["r"], section["p_r"], s=0.5, c=largest[section.run], linewidths=0)
axes.set(xlabel="$r$ [m]", ylabel="$p_r$ [kg m/s]")
figure.colorbar(dots, label="largest exponent [1/s]")
figure.savefig("spring_pendulum.png", dpi=200)
print("Wrote spring_pendulum.png")
