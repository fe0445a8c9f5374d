"""Reports, pictures and replays of control runs."""
