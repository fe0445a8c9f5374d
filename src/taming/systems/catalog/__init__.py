"""Ready-made systems: pendulums, the classics of chaos, and the spring-mass runner."""
