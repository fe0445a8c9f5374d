"""Control runs: from a controller or a scene to a record, a verdict and a report."""
