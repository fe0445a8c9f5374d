"""The equilibria and cycles of flows that do not depend on time, and their branches."""
