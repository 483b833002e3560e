"""Mapping turns a Graph into a Design: it places kernels and buffers, and writes their locks and descriptors."""
