"""The scalars that every algorithm runs on, spatial algebra, and users' expressions."""
