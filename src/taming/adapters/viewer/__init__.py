"""`taming view`, on viser: a robot with sliders, or a stored run with a timeline."""
