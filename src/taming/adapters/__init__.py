"""The ports' implementations, file formats and pictures."""
