"""Runs one workload over a grid of values, on local cores or a cluster."""
