"""Reads a robot's log from CSV, as loggers and spreadsheets write it."""
