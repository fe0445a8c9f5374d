"""From an expression graph to native code, C or NumPy."""
