"""LaTeX equations of a cart with a double pendulum, with both angles measured from upright."""

from pathlib import Path

import taming

cart = taming.Robot.from_dh(
    [
        {"name": "cart", "d": "q", "alpha": "pi/2", "mass": "M"},
        {"name": "lower", "a": "l_1", "theta": "q", "mass": "m_1"},
        {"name": "upper", "a": "l_2", "theta": "q", "mass": "m_2"},
    ],
    gravity=("-g", 0, 0),  # The cart slides along z, and x is up.
    name="A cart with a double pendulum",
)
eq = taming.WorkflowFacade(cart).equations().in_coordinates(x="q1", theta1="q2", theta2="q2 + q3")

print(eq)
Path("cart.tex").write_text(eq.latex(), encoding="utf-8")
print("Wrote cart.tex")
