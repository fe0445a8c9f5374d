"""Studies of the spring-mass model of running."""
