"""Workloads for a machine that a host drives: buffers, kernels, and the commands that use them."""
