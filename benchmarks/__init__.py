"""Speed and memory beside the peers, one module to an area."""
