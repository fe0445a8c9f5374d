"""Identification from files, runs and scenes."""
