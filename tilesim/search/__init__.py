"""These tools evaluate many candidates: sweeps, remedies and the cure of a deadlock."""
