"""The textbook examples of chaos, whose exponents and bifurcations are well known."""

from taming.systems.system import Flow, Jump, Map


def lorenz(sigma: float = 10.0, rho: float = 28.0, beta: float = 8 / 3) -> Flow:
    """Return the Lorenz flow: x' = σ (y - x), y' = x (ρ - z) - y, z' = x y - β z."""
    return Flow(
        ["x", "y", "z"],
        lambda t, y, p: [
            p["sigma"] * (y[1] - y[0]),
            y[0] * (p["rho"] - y[2]) - y[1],
            y[0] * y[1] - p["beta"] * y[2],
        ],
        parameters={"sigma": sigma, "rho": rho, "beta": beta},
    )


def henon(a: float = 1.4, b: float = 0.3) -> Map:
    """Return the Hénon map: x → 1 - a x² + y, y → b x."""
    step = Jump(lambda t, y, p: [1 - p["a"] * y[0] ** 2 + y[1], p["b"] * y[0]])
    return Map(["x", "y"], step, parameters={"a": a, "b": b})


def logistic(r: float = 4.0) -> Map:
    """Return the logistic map: x → r x (1 - x)."""
    return Map(["x"], Jump(lambda t, y, p: [p["r"] * y[0] * (1 - y[0])]), parameters={"r": r})
