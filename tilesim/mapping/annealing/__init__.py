"""Where no packing fits, simulated annealing places and routes together (after Betz and Rose's VPR).

`placer` turns the parts of a graph into `cells`, and `annealer` moves them in native code.
"""
