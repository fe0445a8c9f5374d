"""Studies: many runs of one specification, computed in chunks, stored, resumed and drawn."""
