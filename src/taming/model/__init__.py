"""Immutable descriptions of robots: links, joints, the kinematic tree, and edits of them."""
