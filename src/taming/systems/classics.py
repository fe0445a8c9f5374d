"""Users' programs import these three systems from here, so this path stays for good."""

from taming.systems.catalog.classics import henon, logistic, lorenz

__all__ = ["henon", "logistic", "lorenz"]
