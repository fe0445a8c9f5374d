"""Identification: which motions to record, and the masses and friction that a record implies."""
