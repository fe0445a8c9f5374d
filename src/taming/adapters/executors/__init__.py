"""Places where a study's chunks are computed."""
