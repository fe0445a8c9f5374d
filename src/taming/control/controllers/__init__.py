"""Control laws, which turn a state and a goal into a torque."""
