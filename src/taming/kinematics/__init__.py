"""Forward kinematics by DH or product of exponentials, Jacobians, and inverse kinematics."""
