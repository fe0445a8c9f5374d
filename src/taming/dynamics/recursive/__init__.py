"""The recursive algorithms (RNEA, CRBA, ABA), arranged so that their traces are short.

They work on the segments of `sparse_frames`, and know nothing of coordinates, mimics or drives.
"""
