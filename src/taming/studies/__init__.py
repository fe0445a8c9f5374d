"""Studies: numbered runs that are computed in chunks, stored, resumed and queried."""
