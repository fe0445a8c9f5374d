"""Poincaré sections, Lyapunov exponents, bifurcation diagrams and flip times."""
