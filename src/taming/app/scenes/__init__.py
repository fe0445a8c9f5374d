"""Scenes: TOML files that say what to run. `runner` chooses the module of each kind."""
