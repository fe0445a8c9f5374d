"""Denavit-Hartenberg kinematics, and the calculation of a DH table for any robot."""
