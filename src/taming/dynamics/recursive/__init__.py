"""The Newton-Euler recursions, arranged so that their traces have few operations.

They work on the segments of a `skeleton`, and know nothing of coordinates, mimics or drives.
"""
