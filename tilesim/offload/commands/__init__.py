"""This package reads a workload of buffers, kernels and commands."""
