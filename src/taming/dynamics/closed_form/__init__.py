"""The equations of motion in closed form, derived on exact polynomials and given to SymPy."""
