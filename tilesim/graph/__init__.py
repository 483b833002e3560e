"""Ports, buffers, kernels and links, with their access patterns and rates."""
