"""A Graph is dataflow: ports, buffers, kernels and links, with their rates."""
