"""The protocols that adapters implement, and the records that pass through them."""
