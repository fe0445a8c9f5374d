"""M, C and G: the Lagrange and Newton-Euler strategies, in closed form and compiled."""
