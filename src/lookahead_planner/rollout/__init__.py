"""Cost and gradient of a batch of plans: a numba kernel, and a torch back end."""
