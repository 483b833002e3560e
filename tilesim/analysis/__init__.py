"""Reads a Run: stalls, locks, outputs, hazards and the cause of a deadlock."""
