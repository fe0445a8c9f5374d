"""Helpers that know nothing of robots: argument checks, files, tables and scene keys."""
