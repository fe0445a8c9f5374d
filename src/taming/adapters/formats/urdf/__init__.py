"""Reads, writes and patches URDF, and expands xacro."""
