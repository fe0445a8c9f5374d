"""The native integrator: DOP853 with events, with one initial condition in each SIMD lane."""
